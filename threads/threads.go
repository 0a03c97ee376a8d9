// Package threads keeps each chat thread's transcript, tier, cached results and checkouts.
//
// A thread's tier falls to public when a public sender's text enters it, and never
// rises. What a call has acknowledged is on the disk. With an archive, nothing is
// collected before the archive has it.
package threads

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/threadid"
	"genie/quotas"
	"genie/quotas/statedb"
	"genie/threads/archive"
)

// Tier is how far a sender or thread is trusted.
type Tier string

// The tiers.
const (
	Public  Tier = "public"
	Trusted Tier = "trusted"
)

// UnmarshalText takes a tier in any letter case.
func (t *Tier) UnmarshalText(text []byte) error {
	*t = Tier(strings.ToLower(string(text)))
	return nil
}

// Check refuses what is not a tier. None is left to the caller's default.
func (t Tier) Check() error {
	if t != "" && t != Public && t != Trusted {
		return fault.BadRequest.Errorf(`the tier is %.40q; it must be "public" or "trusted"`, t)
	}
	return nil
}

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

// Options configure a [Store].
type Options struct {
	Dir                      string
	CloseAfter, CollectAfter time.Duration
	CheckoutsMax             int64 // for one thread
	CheckoutsTotalMax        int64
	BrokerPerDay             int
	Archive                  *archive.Bucket // nil keeps everything on this host
	Audit                    *audit.Log
	Now                      func() time.Time
}

// Store is the threads. Any number of goroutines and processes may share one folder.
type Store struct {
	opts Options
	open func() (connections, error)
	// opened is set by open, for Close.
	opened connections
}

// connections lead to one file. What goes through quick survives kill -9, and may be lost to a power cut.
type connections struct{ durable, quick *sql.DB }

// New returns the store in a folder. It is opened on first use, which most runs of the command line never make.
func New(o Options) *Store {
	s := &Store{opts: o}
	s.open = sync.OnceValues(func() (c connections, err error) {
		path := filepath.Join(o.Dir, "threads.db")
		if c.durable, err = statedb.Open(context.Background(), path, statedb.Record, format1); err == nil {
			c.quick, err = statedb.Open(context.Background(), path, statedb.Cache, format1)
		}
		s.opened = c
		return c, err
	})
	return s
}

// Close closes the store.
func (s *Store) Close() (err error) {
	for _, db := range []*sql.DB{s.opened.quick, s.opened.durable} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

func (s *Store) update(ctx context.Context, d statedb.Durability, f func(*sql.Tx) error) error {
	c, err := s.open()
	if err != nil {
		return err
	}
	if d == statedb.Cache {
		return statedb.Update(ctx, c.quick, f)
	}
	return statedb.Update(ctx, c.durable, f)
}

func read[T any](s *Store, f func(statedb.Querier) (T, error)) (result T, err error) {
	c, err := s.open()
	if err != nil {
		return result, err
	}
	return f(c.quick)
}

func (s *Store) now() int64 { return s.opts.Now().UnixMilli() }

// Reason is why a thread closed.
type Reason string

// The reasons.
const (
	Accepted Reason = "accepted"
	Idle     Reason = "idle"
	Asked    Reason = "asked" // by root or the operator
)

// Thread is a thread's state, without its transcript.
type Thread struct {
	ID      string    `json:"id"`
	Tier    Tier      `json:"tier"`
	State   string    `json:"state"` // open or closed
	Reason  Reason    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	Active  time.Time `json:"active"`
	Events  int64     `json:"events"`
	// Archived means that the bucket has the transcript as it is now.
	Archived bool `json:"archived"`
	// Answer is the accepted reply's Seq.
	Answer int64  `json:"answer,omitempty"`
	Replay Replay `json:"replay,omitempty"`

	closings, bytes, revision, distill int64
}

// ErrNotFound means that a thread never was, or has been collected.
var ErrNotFound = errors.New("there is no such thread")

const columns = "id, tier, closed, created, active, events, archived = revision, answer, replay, closings, bytes, revision, distill"

func scan(from func(...any) error) (t Thread, err error) {
	var created, active int64
	err = from(&t.ID, &t.Tier, &t.Reason, &created, &active, &t.Events, &t.Archived, &t.Answer, &t.Replay, &t.closings, &t.bytes, &t.revision, &t.distill)
	t.Created, t.Active, t.State = time.UnixMilli(created).UTC(), time.UnixMilli(active).UTC(), "open"
	if t.Reason != "" {
		t.State = "closed"
	}
	return t, err
}

func get(ctx context.Context, q statedb.Querier, id string) (Thread, error) {
	t, err := scan(q.QueryRowContext(ctx, "SELECT "+columns+" FROM threads WHERE id = ?", id).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return Thread{}, fault.BadRequest.Errorf("%.255q: %w; it may have been collected", id, ErrNotFound)
	}
	return t, err
}

// Get returns one thread.
func (s *Store) Get(ctx context.Context, id string) (Thread, error) {
	return read(s, func(q statedb.Querier) (Thread, error) { return get(ctx, q, id) })
}

// List returns up to limit threads whose ids sort after the given one.
func (s *Store) List(ctx context.Context, after string, limit int) ([]Thread, error) {
	return read(s, func(q statedb.Querier) ([]Thread, error) {
		rows, err := q.QueryContext(ctx, "SELECT "+columns+" FROM threads WHERE id > ? ORDER BY id LIMIT ?", after, limit)
		if err != nil {
			return nil, err
		}
		defer rows.Close()
		list := []Thread{}
		for rows.Next() {
			t, err := scan(rows.Scan)
			if err != nil {
				return nil, err
			}
			list = append(list, t)
		}
		return list, rows.Err()
	})
}

// Counts are for monitoring.
type Counts struct {
	Open, Closed, Unarchived, CheckoutBytes int64
}

// Count counts the threads.
func (s *Store) Count(ctx context.Context) (Counts, error) {
	return read(s, func(q statedb.Querier) (c Counts, err error) {
		err = q.QueryRowContext(ctx, `SELECT (SELECT count(*) FROM threads WHERE closed = ''), (SELECT count(*) FROM threads WHERE closed != ''),
			(SELECT count(*) FROM threads WHERE closed != '' AND archived < revision AND ?),
			(SELECT coalesce(sum(checkouts), 0) FROM threads WHERE checkouts > 0)`, s.opts.Archive != nil).Scan(&c.Open, &c.Closed, &c.Unarchived, &c.CheckoutBytes)
		return c, err
	})
}

// Enter counts as activity by a sender: it creates or resumes the thread, and may lower its tier.
func (s *Store) Enter(ctx context.Context, id string, sender Tier) (t Thread, err error) {
	if err := threadid.Check(id); err != nil {
		return t, err
	}
	// Most calls change only the time, which is not worth a sync.
	durability := statedb.Record
	if t, err = s.Get(ctx, id); err == nil && t.Reason == "" && (t.Tier == Public || sender == Trusted) {
		durability = statedb.Cache
	}
	err = s.update(ctx, durability, func(tx *sql.Tx) (err error) {
		t, err = s.enter(ctx, tx, id, sender)
		return err
	})
	return t, err
}

func (s *Store) enter(ctx context.Context, tx *sql.Tx, id string, sender Tier) (Thread, error) {
	t, err := scan(tx.QueryRowContext(ctx, `INSERT INTO threads (id, tier, created, active) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT DO UPDATE SET tier = iif(?2 = 'trusted', tier, 'public'), active = ?3, closed = '', revision = revision + 1
		RETURNING `+columns, id, sender, s.now()).Scan)
	if err != nil {
		return t, fmt.Errorf("enter the thread: %w", err)
	}
	return t, nil
}
