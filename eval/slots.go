package eval

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/waiting"
	"genie/quotas"
)

// inLine returns the context under which the job waits for anything.
func (j *job) inLine(ctx context.Context) context.Context {
	return j.withLines(waiting.For(ctx, j.req.Sender, j.req.Thread))
}

// withLines bounds what is done outside a slot. Each kind has its own line, so only downloads wait for downloads.
func (e *Evaluator) withLines(ctx context.Context) context.Context {
	return waiting.In(ctx, waiting.Lines{
		Fetch:  e.sideLine("fetches.lock", "waiting for other downloads (eval.maxFetches)"),
		LookUp: e.sideLine("lookups.lock", "waiting for other look-ups of revisions (eval.maxFetches)"),
		Local:  e.sideLine("local.lock", "waiting for other work on sources (eval.maxFetches)"),
	})
}

// sideLine keeps half of its places for senders who have none, since a stranger decides how long one is held.
func (e *Evaluator) sideLine(file, step string) waiting.Line {
	return func(ctx context.Context, beforeWaiting func()) (leave func(), err error) {
		line := quotas.FairQueue{
			Path: filepath.Join(e.opts.Dir, file), Slots: e.opts.MaxFetches, Reserved: e.opts.MaxFetches / 2,
		}
		place, err := line.Join(ctx, waiting.Sender(ctx))
		if err != nil {
			return nil, err
		}
		if ready, _ := place.Ready(); !ready { // Take reports a failure
			beforeWaiting()
			progress.Sayf(ctx, "%s", step)
		}
		return place.Take(ctx)
	}
}

// errTierFell means that a public sender spoke while the job waited, so that its plan no longer holds.
var errTierFell = errors.New("the thread's tier fell while the evaluation waited")

// takeSlot waits for one of the host's places to run Nix. The job holds it for that run alone, but until
// the job ends it is lent to nobody as a second, so that another sender's many threads delay the job only once.
func (j *job) takeSlot(ctx context.Context) (leave func(), err error) {
	began := time.Now()
	defer func() { j.waited += time.Since(began) }()
	place, err := j.joinSlots(ctx)
	if err != nil {
		return nil, err
	}
	j.leaveSlots()
	j.slot = place
	if err := place.Wait(ctx); err != nil {
		j.leaveSlots()
		return nil, err
	}
	planned := j.tier
	tier, err := j.currentTier()
	if err == nil && tier != planned {
		err = errTierFell
	}
	if err != nil {
		place.StepOut()
		return nil, err
	}
	return place.StepOut, nil
}

// leaveSlots gives up the job's claim on the slot that it last had.
func (j *job) leaveSlots() {
	if j.slot != nil {
		j.slot.Leave()
	}
}

// joinSlots comes after the thread's turn, so that a busy thread holds only one place in the line for slots.
func (e *Evaluator) joinSlots(ctx context.Context) (*quotas.Place, error) {
	line := quotas.FairQueue{Path: filepath.Join(e.opts.Dir, "slots.lock"), Slots: e.opts.MaxConcurrent}
	place, err := line.Join(ctx, waiting.Sender(ctx))
	if err != nil {
		return nil, err
	}
	// Said only now, so that whoever hears it cannot be overtaken by an equal.
	progress.Sayf(ctx, "waiting for a free slot (eval.maxConcurrent)")
	return place, nil
}

// InSlot runs work in an evaluation's slot, and in the time that one has to prepare.
// Work that fetches belongs in [Evaluator.Aside], where a slow server keeps no evaluation waiting.
func (e *Evaluator) InSlot(ctx context.Context, work func(context.Context) error) error {
	place, err := e.joinSlots(waiting.For(ctx, "", ""))
	if err != nil {
		return err
	}
	leave, err := place.Take(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return e.Aside(ctx, "", work)
}

// Aside runs a thread's work on sources with no slot, in the time that an evaluation has to prepare. What work
// asks of the mirrors and the input store, under its context, counts against MaxFetches. The thread may be empty.
func (e *Evaluator) Aside(ctx context.Context, thread string, work func(context.Context) error) error {
	ctx = e.withLines(waiting.For(ctx, "", thread))
	ctx, cancel := context.WithTimeoutCause(ctx, e.opts.PrepareTimeout, e.errLate())
	defer cancel()
	return fault.Cause(ctx, work(ctx))
}

func (e *Evaluator) errLate() error {
	return fault.Limit.Errorf("the source was not ready after %s (eval.prepareTimeout)", e.opts.PrepareTimeout)
}
