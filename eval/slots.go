package eval

import (
	"context"
	"path/filepath"
	"time"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

// inLine returns the context under which the job waits for anything.
func (j *job) inLine(ctx context.Context) context.Context { return ctx }

// takeSlot waits for one of the host's places to run Nix. The job holds it for that run alone.
func (j *job) takeSlot(ctx context.Context) (leave func(), err error) {
	began := time.Now()
	defer func() { j.waited += time.Since(began) }()
	return j.waitForSlot(ctx)
}

// waitForSlot comes after the thread's turn, so that a busy thread holds only one place in the line for slots.
func (e *Evaluator) waitForSlot(ctx context.Context) (leave func(), err error) {
	line := quotas.Queue{Path: filepath.Join(e.opts.Dir, "slots.lock"), Slots: e.opts.MaxConcurrent}
	place, err := line.Join(ctx, "")
	if err != nil {
		return nil, err
	}
	// Said only now, so that whoever hears it cannot be overtaken.
	progress.Sayf(ctx, "waiting for a free slot (eval.maxConcurrent)")
	return place.Take(ctx)
}

// InSlot runs work, such as a fetch, in an evaluation's slot and in the time that one has to prepare.
func (e *Evaluator) InSlot(ctx context.Context, work func(context.Context) error) error {
	leave, err := e.waitForSlot(ctx)
	if err != nil {
		return err
	}
	defer leave()
	ctx, cancel := context.WithTimeoutCause(ctx, e.opts.PrepareTimeout, e.errLate())
	defer cancel()
	return fault.Cause(ctx, work(ctx))
}

func (e *Evaluator) errLate() error {
	return fault.Limit.Errorf("the source was not ready after %s (eval.prepareTimeout)", e.opts.PrepareTimeout)
}
