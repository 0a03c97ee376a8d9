package threads

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"genie/internal/fault"
	"genie/quotas"
	"genie/quotas/statedb"
)

// Receipt says where an event went.
type Receipt struct {
	Seq    int64  `json:"seq"`
	Thread Thread `json:"thread"`
}

// ErrFull means that a transcript is at its limit.
var ErrFull = errors.New("the thread's transcript is full; go on in a new thread")

// Append records an event. Any event creates the thread; only a message resumes a closed one.
func (s *Store) Append(ctx context.Context, id string, n Note) (Receipt, error) {
	return s.appendAfter(ctx, id, n, func(*sql.Tx) error { return nil })
}

func (s *Store) appendAfter(ctx context.Context, id string, n Note, first func(*sql.Tx) error) (r Receipt, err error) {
	if n.Kind == Message {
		n.Role = cmp.Or(n.Role, Asker)
	}
	if err := n.Check(id); err != nil {
		return r, err
	}
	durability := statedb.Record
	if n.Kind == Evaluation {
		durability = statedb.Cache
	}
	if n.blocks() {
		if err := s.erase(ctx, id, n); err != nil {
			return r, err
		}
	}
	err = s.update(ctx, durability, func(tx *sql.Tx) (err error) {
		if r.Seq, err = firstTry(ctx, tx, id, n); errors.Is(err, sql.ErrNoRows) {
			if err = first(tx); err == nil {
				r.Seq, err = s.insert(ctx, tx, id, Event{Time: s.opts.Now().UTC(), Note: n})
			}
		}
		if err == nil {
			r.Thread, err = get(ctx, tx, id)
		}
		return err
	})
	return r, err
}

// ErrReused means that an id came again with another event, which is no retry.
var ErrReused = errors.New("another event has that id; give each its own")

func firstTry(ctx context.Context, tx *sql.Tx, id string, n Note) (int64, error) {
	var data []byte
	var e Event
	if err := tx.QueryRowContext(ctx, "SELECT event FROM events WHERE thread = ? AND id = ?", id, n.key()).Scan(&data); err != nil {
		return 0, err
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return 0, err
	}
	if e.Action != n.Action || e.Verdict != n.Verdict || e.Text != n.Text && !e.Blocked && e.Direction != Out {
		return 0, fault.BadRequest.Wrap(ErrReused)
	}
	return e.Seq, nil
}

func (s *Store) insert(ctx context.Context, tx *sql.Tx, id string, e Event) (seq int64, err error) {
	t, err := get(ctx, tx, id)
	if errors.Is(err, ErrNotFound) || err == nil && (t.Reason == "" || e.Kind == Message) {
		t, err = s.enter(ctx, tx, id, e.tier())
	}
	if err == nil {
		e.Note, err = withhold(ctx, tx, id, e.Note)
	}
	if err != nil {
		return 0, err
	}
	e.Seq = t.Events + 1
	data, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	if e.Seq > MaxEvents || t.bytes+int64(len(data)) > MaxTranscriptBytes {
		return 0, fault.Limit.Wrap(ErrFull)
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO events VALUES (?, ?, nullif(?, ''), ?);
		UPDATE threads SET events = events + 1, bytes = bytes + ?, revision = revision + 1, tier = iif(? = 'trusted', tier, 'public') WHERE id = ?`,
		id, e.Seq, e.key(), string(data), len(data), e.tier(), id)
	return e.Seq, err
}

// Grant is leave for the broker to publish once.
type Grant struct {
	Receipt
	// Remaining is how many more the thread may have in the same day. A retry is told 0.
	Remaining int `json:"remaining"`
}

// Propose counts a gist or pull request against the thread's daily cap, and records it.
// The count outlives the thread.
func (s *Store) Propose(ctx context.Context, id string, n Note) (g Grant, err error) {
	n.Kind = Broker
	g.Receipt, err = s.appendAfter(ctx, id, n, func(tx *sql.Tx) (err error) {
		g.Remaining, err = quotas.Cap{Max: s.opts.BrokerPerDay, Window: 24 * time.Hour}.Take(ctx, tx, id, s.opts.Now())
		return err
	})
	if _, spent := errors.AsType[*quotas.SpentError](err); spent {
		err = fault.Limit.Errorf("this thread has had its %d gists and pull requests (broker.maxProposalsPerThreadPerDay): %w", s.opts.BrokerPerDay, err)
	}
	return g, err
}

// ArchiveFormat is the version of a [Transcript] in the bucket.
const ArchiveFormat = 1

// Transcript is a thread with all its events.
type Transcript struct {
	Format int     `json:"format"`
	Thread Thread  `json:"thread"`
	Events []Event `json:"events"`
}

// Transcript reads a thread at one moment.
func (s *Store) Transcript(ctx context.Context, id string) (Transcript, error) {
	t := Transcript{Format: ArchiveFormat, Events: []Event{}}
	var stored []string
	err := s.update(ctx, statedb.Cache, func(tx *sql.Tx) (err error) {
		if t.Thread, err = get(ctx, tx, id); err == nil {
			stored, err = statedb.Column[string](ctx, tx, "SELECT event FROM events WHERE thread = ? ORDER BY seq", id)
		}
		return err
	})
	for _, data := range stored {
		var e Event
		err = errors.Join(err, json.Unmarshal([]byte(data), &e))
		t.Events = append(t.Events, e)
	}
	return t, err
}
