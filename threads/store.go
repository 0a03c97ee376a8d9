// Package threads keeps each chat thread's transcript, tier, turn, cached results and checkouts.
//
// A thread's tier falls to public when a public sender's text enters it, and never
// rises. One evaluation or change to its files has its turn at a time, across all
// processes. What a call has acknowledged is on the disk. With an archive, nothing
// is collected before the archive has it.
package threads

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"genie/internal/audit"
	"genie/internal/dbfile"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/quotas"
	"genie/quotas/statedb"
	"genie/threads/archive"
)

// Times are Unix milliseconds. revision counts the changes that the archive should have.
// answer is the accepted reply; distill is the same until it has been proposed, and draft is its summary.
const format1 = `
CREATE TABLE threads (
	id        TEXT PRIMARY KEY,
	tier      TEXT NOT NULL CHECK (tier IN ('public', 'trusted')),
	created   INTEGER NOT NULL,
	active    INTEGER NOT NULL,
	closed    TEXT NOT NULL DEFAULT '',
	closings  INTEGER NOT NULL DEFAULT 0,
	events    INTEGER NOT NULL DEFAULT 0,
	bytes     INTEGER NOT NULL DEFAULT 0,
	revision  INTEGER NOT NULL DEFAULT 1,
	archived  INTEGER NOT NULL DEFAULT 0,
	tried     INTEGER NOT NULL DEFAULT 0,
	answer    INTEGER NOT NULL DEFAULT 0,
	distill   INTEGER NOT NULL DEFAULT 0,
	draft     TEXT NOT NULL DEFAULT '',
	replay    TEXT NOT NULL DEFAULT '',
	checkouts INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;
CREATE INDEX open_threads ON threads (active) WHERE closed = '';
CREATE INDEX closed_threads ON threads (active) WHERE closed != '';
CREATE INDEX unarchived_threads ON threads (tried) WHERE closed != '' AND archived < revision;
CREATE INDEX undistilled_threads ON threads (distill) WHERE distill > 0;
CREATE INDEX threads_with_checkouts ON threads (checkouts) WHERE checkouts > 0;
CREATE TABLE events (
	thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
	seq    INTEGER NOT NULL,
	id     TEXT,
	event  TEXT NOT NULL,
	PRIMARY KEY (thread, seq),
	UNIQUE (thread, id)
);
CREATE TABLE blocked (
	thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
	hash   TEXT NOT NULL,
	PRIMARY KEY (thread, hash)
) WITHOUT ROWID;
CREATE TABLE results (
	thread TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
	key    TEXT NOT NULL,
	result BLOB NOT NULL,
	UNIQUE (thread, key)
);` + quotas.CapSchema

// fate is the distiller's record of what became of the summary.
// failing has the questions whose last evaluation failed, so that a cached result need not search the transcript.
const format2 = `
ALTER TABLE threads ADD COLUMN fate TEXT NOT NULL DEFAULT '';
CREATE TABLE failing (
	thread   TEXT NOT NULL REFERENCES threads ON DELETE CASCADE,
	question TEXT NOT NULL,
	PRIMARY KEY (thread, question)
) WITHOUT ROWID;`

// Options configure a [Store]. Only Dir is needed: a time or size of zero is that of the setting's default.
type Options struct {
	Dir string
	// CloseAfter and CollectAfter are how long a thread may be idle before [Store.Sweep] closes it, and removes it.
	CloseAfter, CollectAfter time.Duration
	CheckoutsMax             int64           // bytes, for one thread
	CheckoutsTotalMax        int64           // bytes, for all
	BrokerPerDay             int             // gists and pull requests; zero allows none
	TurnsFile                string          // the lock file for turns, whose folder must exist; in Dir if empty
	Archive                  *archive.Bucket // nil keeps everything on this host
	Audit                    *audit.Log      // nil records nothing
	Now                      func() time.Time
}

func (o Options) check() error {
	if o.Dir == "" {
		return fault.BadRequest.Errorf("threads.Options.Dir is empty; name a folder for the threads")
	}
	for name, negative := range map[string]bool{
		"CloseAfter":        o.CloseAfter < 0,
		"CollectAfter":      o.CollectAfter < 0,
		"CheckoutsMax":      o.CheckoutsMax < 0,
		"CheckoutsTotalMax": o.CheckoutsTotalMax < 0,
		"BrokerPerDay":      o.BrokerPerDay < 0,
	} {
		if negative {
			return fault.BadRequest.Errorf("threads.Options.%s is negative; leave it zero for the default", name)
		}
	}
	return nil
}

// Store is the threads. Any number of goroutines and processes may share one folder.
type Store struct {
	opts    Options
	connect func() (connections, error)
	// opened is set by connect, for Close.
	opened connections
	// reserve is how much of the disk was last asked to be held back.
	reserve atomic.Int64
	watcher watcher
}

// connections lead to one file. What goes through quick survives kill -9, and may be lost to a power cut.
type connections struct{ durable, quick *sql.DB }

// Open returns the store in a folder. Its database is opened on first use, which
// most runs of the command line never make.
func Open(o Options) (*Store, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o.CloseAfter = cmp.Or(o.CloseAfter, defaults.CloseAfter)
	o.CollectAfter = cmp.Or(o.CollectAfter, defaults.CollectAfter)
	o.CheckoutsMax = cmp.Or(o.CheckoutsMax, defaults.CheckoutsMax)
	o.CheckoutsTotalMax = cmp.Or(o.CheckoutsTotalMax, defaults.CheckoutsTotalMax)
	o.TurnsFile = cmp.Or(o.TurnsFile, filepath.Join(o.Dir, "turns.lock"))
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Store{opts: o}
	s.connect = sync.OnceValues(s.openDatabase)
	return s, nil
}

func (s *Store) databasePath() string { return filepath.Join(s.opts.Dir, "threads.db") }

// Absent reports whether the database has yet to be made. Any other call makes it.
func (s *Store) Absent() bool {
	_, err := os.Lstat(s.databasePath())
	return errors.Is(err, fs.ErrNotExist)
}

func (s *Store) openDatabase() (_ connections, err error) {
	path := s.databasePath()
	s.opened.durable, err = statedb.Open(context.Background(), path, statedb.Record, format1, format2)
	if err != nil {
		return connections{}, err
	}
	s.opened.quick, err = statedb.Open(context.Background(), path, statedb.Cache, format1, format2)
	return s.opened, err
}

// Close closes the store.
func (s *Store) Close() (err error) {
	for _, db := range []*sql.DB{s.opened.quick, s.opened.durable} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	if s.opened.durable != nil {
		// Closing frees what opening may have taken from the reserve.
		dbfile.Reserve(s.databasePath(), max(s.reserve.Load(), dbfile.MinReserve))
	}
	return err
}

func (c connections) with(d statedb.Durability) *sql.DB {
	if d == statedb.Cache {
		return c.quick
	}
	return c.durable
}

// updater runs f in a write transaction.
type updater func(ctx context.Context, d statedb.Durability, f func(*sql.Tx) error) error

// maxReserve is room to delete the largest thread: a full transcript, and its cached results.
const maxReserve = 2 * maxTranscriptBytes

func (s *Store) update(ctx context.Context, d statedb.Durability, f func(*sql.Tx) error) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	var size int64
	err = statedb.Update(ctx, c.with(d), func(tx *sql.Tx) error {
		if err := f(tx); err != nil {
			return err
		}
		const query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
		return tx.QueryRowContext(ctx, query).Scan(&size)
	})
	if err != nil {
		return err
	}
	// What is deleted is overwritten by way of the log, so collecting a thread first takes as much room as it has.
	reserve := dbfile.MinReserve + min(size, maxReserve)
	s.reserve.Store(reserve)
	dbfile.Reserve(s.databasePath(), reserve)
	return nil
}

// updateEvenIfFull is update for the steps that lead to space being freed. f may be run twice.
func (s *Store) updateEvenIfFull(ctx context.Context, d statedb.Durability, f func(*sql.Tx) error) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	return dbfile.EvenIfFull(ctx, c.with(d), s.databasePath(), func() error { return s.update(ctx, d, f) })
}

// exec is an update of one statement.
func (s *Store) exec(ctx context.Context, d statedb.Durability, statement string, args ...any) error {
	return s.update(ctx, d, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	})
}

// reader is the connection for queries outside a transaction.
func (s *Store) reader() (*sql.DB, error) {
	c, err := s.connect()
	return c.quick, err
}

// ids returns the threads that a constant condition picks.
func (s *Store) ids(ctx context.Context, condition string, args ...any) ([]string, error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	return statedb.Column[string](ctx, db, "SELECT id FROM threads WHERE "+condition, args...)
}

// exclude shuts other goroutines and processes out of one kind of work on a thread.
func (s *Store) exclude(ctx context.Context, work, id string) (leave func(), err error) {
	if _, err := s.connect(); err != nil { // which makes the folder
		return nil, err
	}
	return quotas.Queue{Path: filepath.Join(s.opts.Dir, work+".lock"), Slots: 1}.Take(ctx, id)
}

func (s *Store) now() int64 { return s.opts.Now().UnixMilli() }
