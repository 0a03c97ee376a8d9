package eval

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
	"genie/sandbox/egress"
	"genie/threads"
)

// job is one request's stay on this host, with all that a plan may not hold: places in line, trees and times.
type job struct {
	*Evaluator
	req Request
	nix nix.Nix

	tier   threads.Tier  // as last seen
	turn   *threads.Turn // nil with no thread
	slot   *slot         // nil until there is work that needs one
	folder *inputs.Tree  // the copy of a source that is a folder
	trees  []*inputs.Tree

	arrived time.Time
	waited  time.Duration // for the turn and the slot
}

// accept checks a request, and finds the Nix that will answer it.
func (e *Evaluator) accept(ctx context.Context, req Request) (*job, error) {
	arrived := time.Now()
	if err := req.check(); err != nil {
		return nil, err
	}
	if req.Thread != "" && e.opts.Threads == nil {
		return nil, errNoThreads
	}
	n, err := nix.Find(ctx, e.opts.Sandbox)
	if err != nil {
		return nil, err
	}
	// Trusted only if the request and the sender both are, and the sandbox can hold a build.
	tier := threads.Public
	if req.Trusted && req.SenderTier == threads.Trusted && e.opts.Sandbox.Isolation().AnyCode {
		tier = threads.Trusted
	}
	return &job{Evaluator: e, req: req, nix: n, tier: tier, arrived: arrived}, nil
}

// takeTurn waits for the thread's turn, if the request names a thread.
func (j *job) takeTurn(ctx context.Context) (_ context.Context, err error) {
	if j.req.Thread != "" {
		ctx, j.turn, err = j.opts.Threads.TakeTurn(ctx, j.req.Thread, j.req.SenderTier)
		if err != nil {
			return nil, err
		}
	}
	j.waited = time.Since(j.arrived)
	return ctx, nil
}

// currentTier lowers the job's tier if its thread's has fallen. It never rises.
func (j *job) currentTier() (_ threads.Tier, err error) {
	if j.tier == threads.Trusted && j.turn != nil {
		j.tier, err = j.turn.Tier()
	}
	return j.tier, err
}

// inSlot takes a slot unless the job has one, and returns a context that ends when its time to prepare is up.
func (j *job) inSlot(ctx context.Context) (_ context.Context, _ context.CancelFunc, err error) {
	if j.slot == nil {
		j.slot, err = j.takeSlot(ctx)
		if err != nil {
			return nil, nil, err
		}
		j.waited = time.Since(j.arrived)
	}
	ctx, cancel := j.slot.preparing(ctx)
	return ctx, cancel, nil
}

// hold keeps a tree from eviction until the job is finished.
func (j *job) hold(t *inputs.Tree) { j.trees = append(j.trees, t) }

// finish gives back all that the job holds, and completes and audits its outcome.
func (j *job) finish(ctx context.Context, rep Report, err error) (Report, error) {
	for _, t := range j.trees {
		t.Release()
	}
	if j.slot != nil {
		j.slot.leave()
	}
	if j.turn != nil {
		err = j.turn.End(err)
	}
	// A source on a host that is not allowed has hit a limit, and a limit gets a report.
	if denied, ok := errors.AsType[*egress.DeniedError](err); ok {
		rep, err = j.reportDeniedSource(denied.Target), nil
	}
	rep.WaitMS = j.waited.Milliseconds()
	rep.NotEnforced = j.opts.Sandbox.NotEnforced()
	j.audit(ctx, rep, err)
	return rep, err
}

func (j *job) reportDeniedSource(host string) Report {
	return Report{
		Result:     Result{Exit: 1, LimitHit: Egress},
		Finding:    fmt.Sprintf("The repository was not fetched, because %s is not an allowed host.", host),
		Denied:     []string{host},
		NixVersion: j.nix.Version,
		Tier:       j.tier,
	}
}

// slot is one of the host's MaxConcurrent places to fetch and evaluate.
type slot struct {
	leave     func()
	taken     time.Time
	toPrepare time.Duration
}

// takeSlot comes after the thread's turn, so that a busy thread holds only one place in the line for slots.
func (e *Evaluator) takeSlot(ctx context.Context) (*slot, error) {
	line := quotas.Queue{Path: filepath.Join(e.opts.Dir, "slots.lock"), Slots: e.opts.MaxConcurrent}
	place, err := line.Join(ctx, "")
	if err != nil {
		return nil, err
	}
	// Said only now, so that whoever hears it cannot be overtaken.
	progress.Sayf(ctx, "waiting for a free slot (eval.maxConcurrent)")
	leave, err := place.Take(ctx)
	if err != nil {
		return nil, err
	}
	return &slot{leave: leave, taken: time.Now(), toPrepare: e.opts.PrepareTimeout}, nil
}

// preparing returns a context that ends when the slot's holder should have had its sources.
func (s *slot) preparing(ctx context.Context) (context.Context, context.CancelFunc) {
	late := fault.Limit.Errorf("the source was not ready after %s (eval.prepareTimeout)", s.toPrepare)
	return context.WithDeadlineCause(ctx, s.taken.Add(s.toPrepare), late)
}
