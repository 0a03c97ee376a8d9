package threads

import (
	"context"
	"database/sql"

	"genie/internal/fault"
	"genie/quotas/statedb"
)

// Acceptance is an accepted answer that has not been proposed as a memory yet.
// Its thread is not collected until it is [Store.Distilled].
type Acceptance struct {
	Thread Thread
	Events []Event // as [Store.Passed] gives them
	// Draft is what [Store.KeepDraft] was given before a crash or a failure.
	Draft string
}

// accept marks a reply for the distiller. Once a thread has an answer, only naming another one does so again.
// If named is zero, the reply is the last one.
func accept(ctx context.Context, tx *sql.Tx, id string, named int64) error {
	const findReply = `SELECT coalesce(max(seq), 0) FROM events WHERE thread = ?1 AND seq > 0 AND ?2 IN (0, seq)
		AND event ->> 'role' IN ('genie', 'expert') AND event ->> 'text' IS NOT NULL`
	var answer int64
	if err := tx.QueryRowContext(ctx, findReply, id, named).Scan(&answer); err != nil {
		return err
	}
	if answer == 0 && named != 0 {
		return fault.BadRequest.Errorf(
			"the thread has no reply with text at %d; give the seq of the accepted one as the answer", named)
	}
	_, err := tx.ExecContext(ctx, `UPDATE threads
		SET answer = ?1, distill = ?1, draft = '', fate = '', revision = revision + 1
		WHERE id = ?2 AND answer != ?1 AND (answer = 0 OR ?3 != 0)`, answer, id, named)
	return err
}

// Undistilled lists the threads that have an [Acceptance]. Their order is
// random, so that ones which keep failing hold up no other for long.
func (s *Store) Undistilled(ctx context.Context) ([]string, error) {
	return s.ids(ctx, "distill > 0 ORDER BY random()")
}

// Acceptance returns nil if the thread has none.
func (s *Store) Acceptance(ctx context.Context, id string) (*Acceptance, error) {
	t, err := s.Passed(ctx, id)
	if err != nil || !t.Thread.Undistilled() {
		return nil, err
	}
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	a := &Acceptance{Thread: t.Thread, Events: t.Events}
	if err := db.QueryRowContext(ctx, "SELECT draft FROM threads WHERE id = ?", id).Scan(&a.Draft); err != nil {
		return nil, err
	}
	return a, nil
}

// KeepDraft fixes the summary before it is proposed, since a model would not write the same one again.
func (s *Store) KeepDraft(ctx context.Context, a *Acceptance, draft string) error {
	return s.exec(ctx, statedb.Record,
		"UPDATE threads SET draft = ? WHERE id = ? AND distill = ?", draft, a.Thread.ID, a.Thread.distill)
}

// Postponed records the fate so far of an acceptance that is to be tried again.
func (s *Store) Postponed(ctx context.Context, a *Acceptance, fate string) error {
	if fate == a.Thread.Fate {
		return nil
	}
	return s.exec(ctx, statedb.Cache,
		"UPDATE threads SET fate = ? WHERE id = ? AND distill = ?", fate, a.Thread.ID, a.Thread.distill)
}

// Distilled ends an acceptance and records its fate, unless a later one has taken its place.
func (s *Store) Distilled(ctx context.Context, a *Acceptance, fate string) error {
	const statement = "UPDATE threads SET distill = 0, draft = '', fate = ? WHERE id = ? AND distill = ?"
	return s.updateEvenIfFull(ctx, statedb.Record, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, statement, fate, a.Thread.ID, a.Thread.distill)
		return err
	})
}
