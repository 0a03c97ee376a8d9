package threads

import (
	"cmp"
	"context"
	"database/sql"
	"errors"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/threadid"
	"genie/quotas"
	"genie/quotas/statedb"
)

// ErrClosed ends the work of a thread that closed meanwhile.
var ErrClosed = errors.New("the thread was closed")

// Turn is the right to evaluate in a thread or change its files. One caller has it at a time. It must be ended.
type Turn struct {
	store  *Store
	id     string
	work   context.Context //nolint:containedctx // it is the turn's lifetime
	stop   func()
	thread Thread // as the turn found it
	leave  func()
}

// TakeTurn creates or resumes a thread, and waits for its turn in arrival order. A public sender,
// which is the default, lowers its tier. The context that is returned ends when the thread closes.
func (s *Store) TakeTurn(ctx context.Context, id string, sender Tier) (context.Context, *Turn, error) {
	return s.takeTurn(ctx, id, sender, s.update)
}

func (s *Store) takeTurn(ctx context.Context, id string, sender Tier, update updater) (context.Context, *Turn, error) {
	if err := cmp.Or(sender.Check(), threadid.Check(id)); err != nil {
		return nil, nil, err
	}
	t, err := s.arrive(ctx, id, cmp.Or(sender, Public), update)
	if err != nil {
		return nil, nil, err
	}
	work, stop := s.watch(audit.InThread(ctx, id), t)
	leave, err := s.waitForTurn(work, id)
	if err != nil {
		stop()
		return nil, nil, err
	}
	return work, &Turn{store: s, id: id, thread: t, work: work, stop: stop, leave: leave}, nil
}

// UntilClosed returns a context that outlasts the turn, and ends when the thread closes.
func (t *Turn) UntilClosed() (_ context.Context, stop func()) {
	return t.store.watch(context.Background(), t.thread)
}

// Tier is the thread's as it is now. A public sender who speaks during the turn lowers it.
func (t *Turn) Tier() (Tier, error) {
	thread, err := t.store.Get(t.work, t.id)
	return thread.Tier, err
}

// End passes the turn on. It returns the work's error, or [ErrClosed] if that is why the work failed.
func (t *Turn) End(workErr error) error {
	defer t.stop()
	t.leave()
	return fault.Cause(t.work, workErr)
}

func (s *Store) inTurn(
	ctx context.Context, id string, sender Tier, update updater, work func(context.Context) error,
) (err error) {
	ctx, turn, err := s.takeTurn(ctx, id, sender, update)
	if err != nil {
		return err
	}
	defer func() { err = turn.End(err) }()
	return work(ctx)
}

// arrive is enter in a transaction of its own.
func (s *Store) arrive(ctx context.Context, id string, sender Tier, update updater) (Thread, error) {
	// Most calls change only the time, which is not worth a sync.
	t, err := s.Get(ctx, id)
	lowersTier := t.Tier == Trusted && sender == Public
	durability := statedb.Cache
	if err != nil || t.closed() || lowersTier {
		durability = statedb.Record
	}
	err = update(ctx, durability, func(tx *sql.Tx) (err error) {
		t, err = s.enter(ctx, tx, id, sender)
		return err
	})
	return t, err
}

func (s *Store) waitForTurn(ctx context.Context, id string) (leave func(), err error) {
	place, err := quotas.Queue{Path: s.opts.TurnsFile, Slots: 1}.Join(ctx, id)
	if err != nil {
		return nil, err
	}
	// Said only now, so that whoever hears it cannot be overtaken.
	progress.Sayf(ctx, "waiting for the thread's earlier evaluation")
	return place.Take(ctx)
}
