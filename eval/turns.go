package eval

import (
	"cmp"
	"context"
	"path/filepath"

	"genie/internal/audit"
	"genie/internal/progress"
	"genie/quotas"
	"genie/threads"
)

// InTurn runs f in a thread's turn, with the thread's tier as it is by then. Closing the thread ends f's context.
// With no thread it waits for nothing, and the tier is the sender's.
func (e *Evaluator) InTurn(ctx context.Context, thread string, sender threads.Tier, f func(context.Context, threads.Tier) error) error {
	if err := sender.Check(); err != nil {
		return err
	}
	if sender = cmp.Or(sender, threads.Public); thread == "" {
		return f(ctx, sender)
	}
	t, err := e.opts.Threads.Enter(ctx, thread, sender)
	if err != nil {
		return err
	}
	ctx, stop := e.opts.Threads.Watch(audit.InThread(ctx, thread), t)
	defer stop()
	leave, err := e.wait(ctx, "turns.lock", 1, thread, "the thread's earlier evaluation")
	if err != nil {
		return err
	}
	defer leave()
	if t, err = e.opts.Threads.Get(ctx, thread); err == nil {
		err = f(ctx, t.Tier)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// recheckTier notices a public sender who spoke while the job waited or fetched.
func (e *Evaluator) recheckTier(ctx context.Context, j *job) error {
	if j.tier != threads.Trusted || j.Thread == "" {
		return nil
	}
	t, err := e.opts.Threads.Get(ctx, j.Thread)
	j.tier = t.Tier
	return err
}

// takeSlot comes after the thread's turn, so that a busy thread holds only one place in the line for slots.
func (e *Evaluator) takeSlot(ctx context.Context) (leave func(), err error) {
	return e.wait(ctx, "slots.lock", e.opts.MaxConcurrent, "", "a free slot (eval.maxConcurrent)")
}

func (e *Evaluator) wait(ctx context.Context, file string, slots int, line, what string) (leave func(), err error) {
	place, err := quotas.Queue{Path: filepath.Join(e.opts.Dir, file), Slots: slots}.Join(ctx, line)
	if err != nil {
		return nil, err
	}
	// Said only now, so that whoever hears it cannot be overtaken.
	progress.Sayf(ctx, "waiting for %s", what)
	return place.Take(ctx)
}
