package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/mirrors"
	"genie/quotas"
	"genie/sandbox/egress"
	"genie/threads"
)

// job is one request's stay on this host, with all that a plan may not hold: places in line, trees and times.
type job struct {
	*Evaluator
	req     Request
	source  Source // the request's, with no name left in it
	changes Changes
	nix     nix.Nix

	tier threads.Tier  // as last seen
	turn *threads.Turn // nil with no thread
	slot *quotas.Place // the last that it has asked for, if any

	holding  sync.Mutex // inputs are fetched side by side
	trees    []*inputs.Tree
	remotes  []mirrors.Remote // that they came from
	warnings []string

	missed    string        // the hash of the plan that was last looked up
	wanted    []string      // the <names> that earlier runs have asked for
	bound     []string      // the variables that they lacked, which follow from the plan
	unchecked bool          // one of them could not read options past home-manager's checks
	spent     time.Duration // by those runs
	prepared  time.Duration // of the time to prepare

	writesStore bool // an earlier run lacked what it had not written
	newNix      bool // one that was to be kept has left the report to a new one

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
	isolation := e.opts.Sandbox.Isolation()
	if !req.question().IsOfFlake() && !isolation.AnyCode {
		return nil, errNeedsFullSandbox
	}
	if req.StubSecrets && n.IsOld() {
		return nil, fault.BadRequest.Errorf("secrets: stub needs Nix 2.%d or later, and this is %s; "+
			"install a newer one, or ask with secrets: none", nix.Recommended, n.Version)
	}
	if req.question().NeedsCurrentNix() && n.IsOld() {
		return nil, fault.BadRequest.Errorf("outputs, option, configurations and depth need Nix 2.%d or later, "+
			"and this is %s; install a newer one, or ask for a value with apply", nix.Recommended, n.Version)
	}
	source, err := e.opts.Registry.resolve(req.Source)
	if err != nil {
		return nil, err
	}
	// Trusted only if the request and the sender both are, and the sandbox can hold a build.
	tier := threads.Public
	if req.Trusted && req.SenderTier == threads.Trusted && isolation.AnyCode {
		tier = threads.Trusted
	}
	changes := req.changes()
	if !req.question().IsOfFlake() {
		changes.Overrides = byRegistryName(changes.Overrides)
	}
	return &job{Evaluator: e, req: req, source: source, changes: changes, nix: n, tier: tier, arrived: arrived}, nil
}

// withJob runs work on a request's sources as an evaluation would: in the thread's turn and the time to prepare.
func (e *Evaluator) withJob(ctx context.Context, req Request, work func(context.Context, *job) error) (err error) {
	j, err := e.accept(ctx, req)
	if err != nil {
		return err
	}
	defer func() { err = j.release(err) }()
	inTurn, err := j.takeTurn(ctx)
	if err != nil {
		return err
	}
	fetching, done := j.preparing(inTurn)
	defer done()
	return fault.Cause(fetching, work(fetching, j))
}

// takeTurn waits for the thread's turn, if the request names a thread.
func (j *job) takeTurn(ctx context.Context) (_ context.Context, err error) {
	ctx = j.inLine(ctx)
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

// preparing returns a context that ends when the job's time to prepare is up. done stops that clock.
func (j *job) preparing(ctx context.Context) (_ context.Context, done func()) {
	began := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, j.opts.PrepareTimeout-j.prepared, j.errLate())
	return ctx, func() {
		cancel()
		j.prepared += time.Since(began)
	}
}

// hold keeps a tree from eviction until the job is finished.
func (j *job) hold(t *inputs.Tree, from ...mirrors.Remote) {
	j.holding.Lock()
	defer j.holding.Unlock()
	j.trees = append(j.trees, t)
	j.remotes = append(j.remotes, from...)
}

// held is a tree that the job holds.
func (j *job) held(h nix.Hash) *inputs.Tree {
	j.holding.Lock()
	defer j.holding.Unlock()
	return j.trees[slices.IndexFunc(j.trees, func(t *inputs.Tree) bool { return t.Hash == h })]
}

// warn adds to the report, after the cache: what a request's own spelling deserves is no part of a plan.
func (j *job) warn(text string) {
	j.holding.Lock()
	defer j.holding.Unlock()
	j.warnings = append(j.warnings, printable.Line(text))
}

// supply notes what a run lacked, for the next. That run counts against the time to evaluate, not that to fetch.
func (j *job) supply(ev evidence) {
	if !ev.lackedSource() {
		// Such a run was a short cut that did not work out, and costs the next none of its time.
		j.writesStore = j.writesStore || ev.LackedStore
		j.newNix = j.newNix || !ev.LackedStore
		return
	}
	j.newNix = false
	if ev.Wanted != "" {
		j.wanted = append(j.wanted, ev.Wanted)
	}
	if ev.Unbound != "" {
		j.bound = append(j.bound, ev.Unbound)
	}
	j.unchecked = j.unchecked || ev.Checked
	j.spent += ev.Wall
}

// release gives back all that the job holds, and returns the work's error as the thread's turn explains it.
func (j *job) release(err error) error {
	j.leaveSlots()
	for _, t := range j.trees {
		t.Release()
	}
	if j.turn != nil {
		return j.turn.End(err)
	}
	return err
}

// finish releases the job, and completes and audits its outcome.
func (j *job) finish(ctx context.Context, rep Report, err error) (Report, error) {
	err = j.release(err)
	// A source on a host that is not allowed has hit a limit, and a limit gets a report.
	if denied, ok := errors.AsType[*egress.DeniedError](err); ok {
		rep, err = j.reportDeniedSource(denied), nil
	}
	if err == nil && j.turn != nil && !rep.Cached {
		j.keeper.note(j.req.Thread, !rep.OK)
	}
	if err == nil {
		rep.addPages(j.req)
		rep.Warnings = append(rep.Warnings, sortedSet(j.warnings)...)
	}
	rep.WaitMS = j.waited.Milliseconds()
	rep.NotEnforced = j.opts.Sandbox.NotEnforced()
	j.audit(ctx, rep, err)
	return rep, err
}

func (j *job) reportDeniedSource(denied *egress.DeniedError) Report {
	why := "is not an allowed host"
	if denied.PrivateAddress() {
		why = "resolves to a private address"
	}
	finding := fmt.Sprintf("The repository was not fetched, because %s %s.", denied.Target, why)
	return Report{
		Result:     Result{Exit: 1, LimitHit: Egress},
		Failure:    &Failure{Message: finding, Frames: []Frame{}},
		Finding:    finding,
		Warnings:   []string{},
		Denied:     []string{denied.Target},
		NixVersion: j.nix.Version,
		Tier:       j.tier,
	}
}
