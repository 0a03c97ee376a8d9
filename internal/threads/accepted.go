package threads

import (
	"context"
	"database/sql"
	"slices"

	"genie/quotas/statedb"
)

// Acceptance is an accepted answer that has not been proposed as a memory yet.
// Its thread is not collected until it is [Store.Distilled].
type Acceptance struct {
	Thread Thread
	Events []Event // as far as the acceptance
	// Draft is what [Store.KeepDraft] was given before a crash or a failure.
	Draft string
}

// Undistilled lists the threads that have an [Acceptance].
func (s *Store) Undistilled(ctx context.Context) ([]string, error) {
	return read(s, func(q statedb.Querier) ([]string, error) {
		return statedb.Column[string](ctx, q, "SELECT id FROM threads WHERE distill > 0")
	})
}

// Acceptance returns nil if the thread has none.
func (s *Store) Acceptance(ctx context.Context, id string) (*Acceptance, error) {
	t, err := s.Transcript(ctx, id)
	if err != nil || t.Thread.distill == 0 {
		return nil, err
	}
	a := &Acceptance{Thread: t.Thread, Events: slices.DeleteFunc(t.Events, func(e Event) bool { return e.Seq > t.Thread.distill })}
	return read(s, func(q statedb.Querier) (*Acceptance, error) {
		return a, q.QueryRowContext(ctx, "SELECT draft FROM threads WHERE id = ?", id).Scan(&a.Draft)
	})
}

// KeepDraft fixes the summary before it is proposed, since a model would not write the same one again.
func (s *Store) KeepDraft(ctx context.Context, a *Acceptance, draft string) error {
	return s.update(ctx, statedb.Record, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE threads SET draft = ? WHERE id = ? AND distill = ?", draft, a.Thread.ID, a.Thread.distill)
		return err
	})
}

// Distilled ends an acceptance, unless a later one has taken its place.
func (s *Store) Distilled(ctx context.Context, a *Acceptance) error {
	return s.update(ctx, statedb.Record, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE threads SET distill = 0, draft = '' WHERE id = ? AND distill = ?", a.Thread.ID, a.Thread.distill)
		return err
	})
}
