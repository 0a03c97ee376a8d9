package threads

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"genie/internal/fault"
	"genie/quotas/statedb"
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

// Reason is why a thread closed.
type Reason string

// The reasons.
const (
	Accepted Reason = "accepted"
	Idle     Reason = "idle"
	Asked    Reason = "asked" // by root or the owner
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
	// Fate is the distiller's last word on the accepted answer, in its own terms. It is not archived.
	Fate string `json:"-"`

	closings, bytes, revision, distill int64
}

// ErrNotFound means that a thread never was, or has been collected.
var ErrNotFound = errors.New("there is no such thread")

const columns = `id, tier, closed, created, active, events, archived = revision, answer, replay,
	closings, bytes, revision, distill, fate`

func scan(from func(...any) error) (Thread, error) {
	var t Thread
	var created, active int64
	err := from(&t.ID, &t.Tier, &t.Reason, &created, &active, &t.Events, &t.Archived, &t.Answer, &t.Replay,
		&t.closings, &t.bytes, &t.revision, &t.distill, &t.Fate)
	if err != nil {
		return Thread{}, err
	}
	t.Created = time.UnixMilli(created).UTC()
	t.Active = time.UnixMilli(active).UTC()
	t.State = "open"
	if t.closed() {
		t.State = "closed"
	}
	return t, nil
}

func (t Thread) closed() bool { return t.Reason != "" }

// Undistilled reports whether the thread has an [Acceptance].
func (t Thread) Undistilled() bool { return t.distill != 0 }

func get(ctx context.Context, q statedb.Querier, id string) (Thread, error) {
	t, err := scan(q.QueryRowContext(ctx, "SELECT "+columns+" FROM threads WHERE id = ?", id).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return Thread{}, fault.BadRequest.Errorf("%.255q: %w; it may have been collected", id, ErrNotFound)
	}
	return t, err
}

// Get returns one thread.
func (s *Store) Get(ctx context.Context, id string) (Thread, error) {
	db, err := s.reader()
	if err != nil {
		return Thread{}, err
	}
	return get(ctx, db, id)
}

// List returns up to limit threads whose ids sort after the given one.
func (s *Store) List(ctx context.Context, after string, limit int) ([]Thread, error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, "SELECT "+columns+" FROM threads WHERE id > ? ORDER BY id LIMIT ?", after, limit)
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
}

// Counts are for monitoring.
type Counts struct {
	Open, Closed, Unarchived, CheckoutBytes int64
}

// Count counts the threads.
func (s *Store) Count(ctx context.Context) (Counts, error) {
	db, err := s.reader()
	if err != nil {
		return Counts{}, err
	}
	const query = `SELECT
		(SELECT count(*) FROM threads WHERE closed = ''),
		(SELECT count(*) FROM threads WHERE closed != ''),
		(SELECT count(*) FROM threads WHERE closed != '' AND archived < revision AND ?),
		(SELECT coalesce(sum(checkouts), 0) FROM threads WHERE checkouts > 0)`
	var c Counts
	hasArchive := s.opts.Archive != nil
	err = db.QueryRowContext(ctx, query, hasArchive).Scan(&c.Open, &c.Closed, &c.Unarchived, &c.CheckoutBytes)
	return c, err
}

// enter counts as activity by a sender: it creates or resumes the thread, and may lower its tier.
func (s *Store) enter(ctx context.Context, tx *sql.Tx, id string, sender Tier) (Thread, error) {
	const statement = `INSERT INTO threads (id, tier, created, active) VALUES (?1, ?2, ?3, ?3)
		ON CONFLICT DO UPDATE SET
			tier = iif(?2 = 'trusted', tier, 'public'), active = ?3, closed = '', revision = revision + 1
		RETURNING ` + columns
	t, err := scan(tx.QueryRowContext(ctx, statement, id, sender, s.now()).Scan)
	if err != nil {
		return Thread{}, fmt.Errorf("enter the thread: %w", err)
	}
	return t, nil
}
