package threads

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"

	"genie/internal/fault"
	"genie/quotas/statedb"
)

// batchBytes is about how much of a transcript a stream holds at once.
const batchBytes = 256 << 10

// Stream is [Store.Transcript] for a reader that need not hold it all: head has no events, and they follow
// in order. They are those that the thread had at the call, less any text that has been erased since.
// A slow reader holds up nobody. If the thread is collected meanwhile, the events end with [ErrNotFound].
func (s *Store) Stream(ctx context.Context, id string) (head Transcript, events iter.Seq2[Event, error], err error) {
	head = Transcript{Format: archiveFormat, Events: []Event{}}
	var first, last int64
	err = s.update(ctx, statedb.Cache, func(tx *sql.Tx) (err error) {
		head.Thread, err = get(ctx, tx, id)
		if err != nil {
			return err
		}
		const ends = "SELECT coalesce(min(seq), 1), coalesce(max(seq), 0) FROM events WHERE thread = ?"
		return tx.QueryRowContext(ctx, ends, id).Scan(&first, &last)
	})
	if err != nil {
		return Transcript{}, nil, err
	}
	thread := head.Thread
	return head, func(yield func(Event, error) bool) {
		for next := first; next <= last; {
			batch, err := s.batch(ctx, thread, next, last)
			if err != nil {
				yield(Event{}, err)
				return
			}
			for _, e := range batch {
				if !yield(e, nil) {
					return
				}
				next = e.Seq + 1
			}
		}
	}, nil
}

// batch returns the first few of a range of events, and at least one.
func (s *Store) batch(ctx context.Context, t Thread, first, last int64) (batch []Event, err error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx, `SELECT seq, event FROM events WHERE thread = ?1 AND seq BETWEEN ?2 AND ?3
		AND EXISTS (SELECT 1 FROM threads WHERE id = ?1 AND created = ?4) ORDER BY seq`,
		t.ID, first, last, t.Created.UnixMilli())
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for size := 0; size < batchBytes && rows.Next(); {
		var seq int64
		var data sql.RawBytes
		if err := rows.Scan(&seq, &data); err != nil {
			return nil, err
		}
		var e Event
		if err := json.Unmarshal(data, &e); err != nil {
			return nil, err
		}
		e.Seq = seq // the stream goes on from it, so it is the row's own
		batch = append(batch, e)
		size += len(data)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	if len(batch) == 0 {
		return nil, fault.BadRequest.Errorf("%.255q: %w; it was collected while it was read", t.ID, ErrNotFound)
	}
	return batch, nil
}
