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

// appendAfter runs first in the event's own transaction, unless the event is a retry.
func (s *Store) appendAfter(ctx context.Context, id string, n Note, first func(*sql.Tx) error) (Receipt, error) {
	if n.Kind == Message {
		n.Role = cmp.Or(n.Role, Asker)
	}
	if err := n.Check(id); err != nil {
		return Receipt{}, err
	}
	if n.blocks() {
		if err := s.erase(ctx, id, n); err != nil {
			return Receipt{}, err
		}
	}
	durability := statedb.Record
	if n.Kind == Evaluation {
		durability = statedb.Cache
	}
	var r Receipt
	err := s.update(ctx, durability, func(tx *sql.Tx) error {
		seq, isRetry, err := findEarlier(ctx, tx, id, n)
		if err != nil {
			return err
		}
		if !isRetry {
			if err := first(tx); err != nil {
				return err
			}
			seq, err = s.insert(ctx, tx, id, n)
			if err != nil {
				return err
			}
		}
		r.Seq = seq
		r.Thread, err = get(ctx, tx, id)
		return err
	})
	return r, err
}

// ErrReused means that an id came again with another event, which is no retry.
var ErrReused = errors.New("another event has that id; give each its own")

// findEarlier looks for the event of which n is a retry.
func findEarlier(ctx context.Context, tx *sql.Tx, id string, n Note) (seq int64, found bool, err error) {
	var data []byte
	err = tx.QueryRowContext(ctx, "SELECT event FROM events WHERE thread = ? AND id = ?", id, n.key()).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	var e Event
	if err := json.Unmarshal(data, &e); err != nil {
		return 0, false, err
	}
	// A blocked text or a draft may not have been kept, so it cannot be compared.
	textKept := !e.Blocked && e.Direction != Out
	if e.Action != n.Action || e.Verdict != n.Verdict || (textKept && e.Text != n.Text) {
		return 0, false, fault.BadRequest.Wrap(ErrReused)
	}
	return e.Seq, true, nil
}

func (s *Store) insert(ctx context.Context, tx *sql.Tx, id string, n Note) (seq int64, err error) {
	return s.insertWith(ctx, tx, id, n, nil)
}

func (s *Store) insertWith(ctx context.Context, tx *sql.Tx, id string, n Note, o *Outcome) (seq int64, err error) {
	t, err := s.enterFor(ctx, tx, id, n)
	if err != nil {
		return 0, err
	}
	n, err = withhold(ctx, tx, id, n)
	if err != nil {
		return 0, err
	}
	e := Event{Seq: t.Events + 1, Time: s.opts.Now().UTC(), Note: n, Outcome: o}
	data, err := json.Marshal(e)
	if err != nil {
		return 0, err
	}
	if e.Seq > maxEvents || t.bytes+int64(len(data)) > maxTranscriptBytes {
		return 0, fault.Limit.Wrap(ErrFull)
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO events VALUES (?, ?, nullif(?, ''), ?);
		UPDATE threads SET events = events + 1, bytes = bytes + ?, revision = revision + 1,
			tier = iif(? = 'trusted', tier, 'public') WHERE id = ?`,
		id, e.Seq, e.key(), string(data), len(data), e.tier(), id)
	return e.Seq, err
}

// enterFor counts a note as activity, unless it is only a late record in a closed thread.
func (s *Store) enterFor(ctx context.Context, tx *sql.Tx, id string, n Note) (Thread, error) {
	t, err := get(ctx, tx, id)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Thread{}, err
	}
	if t.closed() && n.Kind != Message {
		return t, nil
	}
	return s.enter(ctx, tx, id, n.tier())
}

// Grant permits the broker to publish one gist or pull request.
type Grant struct {
	Receipt
	// Remaining is how many more the thread may have in the same day. A retry is told 0.
	Remaining int `json:"remaining"`
}

// Grant counts a gist or pull request against the thread's daily cap, and records it.
// The count outlives the thread.
func (s *Store) Grant(ctx context.Context, id string, n Note) (g Grant, err error) {
	n.Kind = Broker
	daily := quotas.Cap{Max: s.opts.BrokerPerDay, Window: 24 * time.Hour}
	g.Receipt, err = s.appendAfter(ctx, id, n, func(tx *sql.Tx) (err error) {
		g.Remaining, err = daily.Take(ctx, tx, id, s.opts.Now())
		return err
	})
	if _, spent := errors.AsType[*quotas.SpentError](err); spent {
		err = fault.Limit.Errorf(
			"this thread has had its %d gists and pull requests (broker.maxProposalsPerThreadPerDay): %w",
			daily.Max, err)
	}
	return g, err
}

// archiveFormat is the version of a [Transcript] in the bucket.
const archiveFormat = 1

// Transcript is a thread with all its events.
type Transcript struct {
	Format int     `json:"format"`
	Thread Thread  `json:"thread"`
	Events []Event `json:"events"`
}

// Transcript reads a thread at one moment.
func (s *Store) Transcript(ctx context.Context, id string) (Transcript, error) {
	t := Transcript{Format: archiveFormat, Events: []Event{}}
	var stored []string
	err := s.update(ctx, statedb.Cache, func(tx *sql.Tx) (err error) {
		t.Thread, err = get(ctx, tx, id)
		if err != nil {
			return err
		}
		stored, err = statedb.Column[string](ctx, tx, "SELECT event FROM events WHERE thread = ? ORDER BY seq", id)
		return err
	})
	if err != nil {
		return Transcript{}, err
	}
	for _, data := range stored {
		var e Event
		if err := json.Unmarshal([]byte(data), &e); err != nil {
			return Transcript{}, err
		}
		t.Events = append(t.Events, e)
	}
	return t, nil
}
