package quotas

import (
	"context"
	"database/sql"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"genie/internal/dbfile"
	"genie/quotas/statedb"
)

// Budget is a set of folders whose sizes add up to no more than a maximum.
//
// A folder is written as a [Draft], which counts from its first byte, and
// appears under its key by one rename. Room is made by evicting the least
// recently used entries that nobody holds. After a crash the index may
// overstate the disk, never understate it, and the next Open clears the drafts.
// A file that several folders have, by [Draft.Share], counts once.
type Budget struct {
	// Evicting, if set before the budget is used, is called just before an entry's folder goes.
	Evicting func(ctx context.Context, key string)

	dir string
	max int64
	db  *sql.DB

	// order is this process's copy of the index's recency, brought up to date before each eviction.
	mu    sync.Mutex
	order *simplelru.LRU[string, struct{}]
	seen  int64 // the latest tick in order
}

// Entry is one folder in a Budget.
type Entry struct {
	Key      string
	Bytes    int64 // without the files that it took over from another by [Draft.Share]
	LastUsed time.Time
}

// Use is how much of a Budget is taken.
type Use struct {
	Bytes    int64 // drafts included
	InFlight int64 // drafts alone
	Max      int64
}

// A row's tick orders it by recency; a clock could tie or step back.
const budgetFormat1 = `
CREATE TABLE entries (
	key       TEXT PRIMARY KEY,
	bytes     INTEGER NOT NULL,
	tick      INTEGER NOT NULL,
	last_used INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX entries_by_tick ON entries (tick);
CREATE TABLE drafts (name TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE clock (tick INTEGER NOT NULL);
INSERT INTO clock VALUES (0);
CREATE TABLE notes (
	name    TEXT PRIMARY KEY,
	value   TEXT NOT NULL,
	entry   TEXT REFERENCES entries ON DELETE CASCADE,
	expires INTEGER
) WITHOUT ROWID;
CREATE INDEX notes_by_entry ON notes (entry);
`

// OpenBudget opens or creates the budget kept in dir.
func OpenBudget(ctx context.Context, dir string, maxBytes int64) (*Budget, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	db, err := statedb.Open(ctx, indexPath(dir), statedb.Cache, budgetFormat1, budgetFormat2)
	if err != nil {
		return nil, err
	}
	b := &Budget{dir: dir, max: maxBytes, db: db}
	if err := b.prepare(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return b, nil
}

// prepare makes what a new budget lacks, and clears what a crash left.
func (b *Budget) prepare(ctx context.Context) error {
	order, err := simplelru.NewLRU[string, struct{}](math.MaxInt, nil)
	if err != nil {
		return err
	}
	b.order = order
	dataErr := os.MkdirAll(b.Path(""), 0o700)
	draftsErr := os.MkdirAll(b.draftPath(""), 0o700)
	if err := errors.Join(dataErr, draftsErr); err != nil {
		return err
	}
	return b.sweep(ctx)
}

// Close closes the index.
func (b *Budget) Close() error {
	err := b.db.Close()
	// Closing frees what opening may have taken from the reserve.
	dbfile.Reserve(indexPath(b.dir), dbfile.MinReserve)
	return err
}

func indexPath(dir string) string { return filepath.Join(dir, "index.db") }

// evenIfFull is for the steps of a removal, each of which may be run twice.
func (b *Budget) evenIfFull(ctx context.Context, step func() error) error {
	return dbfile.EvenIfFull(ctx, b.db, indexPath(b.dir), step)
}

// Path is where the entry is, or would be. A key is a single file name.
func (b *Budget) Path(key string) string { return filepath.Join(b.dir, "data", key) }

func (b *Budget) draftPath(name string) string { return filepath.Join(b.dir, "drafts", name) }

func (b *Budget) exists(key string) bool {
	_, err := os.Lstat(b.Path(key))
	return err == nil
}

// Touch makes the entries the most recently used. Unknown keys are ignored.
func (b *Budget) Touch(ctx context.Context, keys ...string) error {
	return statedb.Update(ctx, b.db, func(tx *sql.Tx) error {
		for _, key := range keys {
			if err := touch(ctx, tx, key); err != nil {
				return err
			}
		}
		return nil
	})
}

func touch(ctx context.Context, tx *sql.Tx, key string) error {
	_, err := tx.ExecContext(ctx, `UPDATE clock SET tick = tick + 1;
		UPDATE entries SET tick = (SELECT tick FROM clock), last_used = ? WHERE key = ?`,
		time.Now().UnixMilli(), key)
	return err
}

// Get returns one entry, or [ErrNotFound].
func (b *Budget) Get(ctx context.Context, key string) (Entry, error) {
	entries, err := b.entries(ctx, "SELECT key, bytes, last_used FROM entries WHERE key = ?", key)
	if err != nil {
		return Entry{}, err
	}
	if len(entries) == 0 {
		return Entry{}, ErrNotFound
	}
	return entries[0], nil
}

// List returns the entries, the most recently used first.
func (b *Budget) List(ctx context.Context) ([]Entry, error) {
	return b.entries(ctx, "SELECT key, bytes, last_used FROM entries WHERE key >= ? ORDER BY tick DESC", "")
}

func (b *Budget) entries(ctx context.Context, query, key string) (entries []Entry, err error) {
	rows, err := b.db.QueryContext(ctx, query, key)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var e Entry
		var used int64
		if err := rows.Scan(&e.Key, &e.Bytes, &used); err != nil {
			return nil, err
		}
		e.LastUsed = time.UnixMilli(used).UTC()
		entries = append(entries, e)
	}
	return entries, rows.Err()
}

// Use adds up the index.
func (b *Budget) Use(ctx context.Context) (Use, error) {
	u := Use{Max: b.max}
	err := b.db.QueryRowContext(ctx, `SELECT
		(SELECT coalesce(sum(bytes), 0) FROM entries) + (SELECT coalesce(sum(bytes), 0) FROM families),
		(SELECT coalesce(sum(bytes), 0) FROM drafts)`).Scan(&u.Bytes, &u.InFlight)
	u.Bytes += u.InFlight
	return u, err
}
