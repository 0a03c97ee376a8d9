// Package eval evaluates a stranger's flake: a request goes in and a report comes out.
//
// Nix runs in a sandbox, under limits that the kernel enforces, and sees only
// the evaluation's own sources. The verdict rests on the cgroup's kill counter,
// the worker's timer and the proxy's record, never on what the flake printed.
package eval

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/progress"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/sandbox"
	"genie/sandbox/egress"
	"genie/threads"
)

// Options configure an [Evaluator].
type Options struct {
	Dir            string // for the input store and the queues
	Limits         cgroup.Limits
	Timeout        time.Duration // for Nix
	PrepareTimeout time.Duration // for fetching and unpacking, before Nix starts
	MaxConcurrent  int
	InputsMax      int64

	Egress  egress.Policy
	Sandbox *sandbox.Runner
	Mirrors *mirrors.Store
	Threads *threads.Store
	Audit   *audit.Log
}

// Evaluator runs evaluations. Any number of goroutines and processes may share one folder.
type Evaluator struct {
	opts   Options
	inputs *inputs.Store
}

// Open opens or creates the evaluator's state.
func Open(ctx context.Context, o Options) (*Evaluator, error) {
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	store, err := inputs.Open(ctx, inputs.Options{Dir: filepath.Join(o.Dir, "inputs"), MaxBytes: o.InputsMax, Mirrors: o.Mirrors, Egress: o.Egress, Audit: o.Audit})
	if err != nil {
		return nil, err
	}
	return &Evaluator{o, store}, nil
}

// Close closes the input store.
func (e *Evaluator) Close() error { return e.inputs.Close() }

// Inputs is the store of prepared sources.
func (e *Evaluator) Inputs() *inputs.Store { return e.inputs }

// Evaluate answers with a report, whatever the flake did. An error means that
// the request was bad, that its source could not be had, or that the worker failed.
func (e *Evaluator) Evaluate(ctx context.Context, req Request) (rep Report, err error) {
	if err := req.check(); err != nil {
		return Report{}, err
	}
	j := job{Request: req, tier: threads.Public, limits: e.opts.Limits, baseline: e.opts.Sandbox.Baseline(), arrived: time.Now()}
	j.limits.MemoryBytes, j.Timeout = cmp.Or(req.MemoryMax, e.opts.Limits.MemoryBytes), cmp.Or(req.Timeout, e.opts.Timeout)
	if j.nix, err = nix.Find(ctx, e.opts.Sandbox); err != nil {
		return Report{}, err
	}
	err = e.InTurn(ctx, req.Thread, req.SenderTier, func(ctx context.Context, tier threads.Tier) (err error) {
		// Trusted only if the thread, the sender and the request all say so, and there is a sandbox to build in.
		if req.Trusted && !j.baseline {
			j.tier = tier
		}
		rep, err = e.evaluate(ctx, &j)
		return err
	})
	if denied, ok := errors.AsType[*egress.DeniedError](err); ok {
		rep, err = reportDeniedSource(j, denied), nil
	}
	rep.WaitMS, rep.NotEnforced = j.waited.Milliseconds(), e.opts.Sandbox.NotEnforced()
	e.audit(audit.InThread(ctx, req.Thread), req, rep, err)
	return rep, err
}

// evaluate runs in the thread's turn.
func (e *Evaluator) evaluate(ctx context.Context, j *job) (Report, error) {
	// A whole commit id is known at once, so its cached result needs no slot.
	j.waited = time.Since(j.arrived)
	if hit, err := e.lookUp(ctx, *j, j.Source.pinned()); hit != nil || err != nil {
		return *cmp.Or(hit, &Report{}), err
	}
	leave, err := e.takeSlot(ctx)
	if err != nil {
		return Report{}, err
	}
	defer leave()
	j.waited = time.Since(j.arrived)

	sources, hit, err := e.prepare(ctx, *j)
	if hit != nil || err != nil {
		return *cmp.Or(hit, &Report{}), err
	}
	defer sources.release()
	if err := e.recheckTier(ctx, j); err != nil {
		return Report{}, err
	}
	run, err := e.run(ctx, *j, sources)
	if err != nil {
		return Report{}, err
	}
	rep := report(*j, sources, run)
	return rep, e.keep(ctx, *j, sources.origin, rep, run)
}

// job is a request with everything about it decided.
type job struct {
	Request
	tier     threads.Tier
	nix      nix.Nix
	limits   cgroup.Limits
	baseline bool

	arrived time.Time
	waited  time.Duration
}

// How much of Nix's output is kept, from the end.
const (
	MaxStdoutBytes = 4 << 20
	MaxStderrBytes = 64 << 10
)

// run is the evidence of one run of Nix.
type run struct {
	sandbox.Outcome
	stdout, stderr sandbox.Tail
	network        *egress.Session
}

func (e *Evaluator) run(ctx context.Context, j job, s *sources) (*run, error) {
	spec, err := j.nix.Spec(nix.Evaluation{
		Root: s.root, Self: s.self, Inputs: s.inputs, Attr: j.Attr, Apply: j.Apply,
		MayBuild:      j.tier == threads.Trusted,
		MaySubstitute: e.opts.Egress.Allow.Allows(nix.BinaryCache + ":443"),
		MemoryBytes:   j.limits.MemoryBytes, Baseline: j.baseline,
	})
	if err != nil {
		return nil, err
	}
	// Nix calls git for what a flake fetches while it is evaluated.
	git, err := mirrors.Git(ctx, e.opts.Sandbox)
	if err != nil {
		return nil, err
	}
	r := &run{stdout: sandbox.Tail{Max: MaxStdoutBytes}, stderr: sandbox.Tail{Max: MaxStderrBytes}, network: e.opts.Egress.NewSession()}
	mounts, env := e.opts.Sandbox.Certificates(e.opts.Egress.CABundle)
	spec.Programs, spec.Mounts, spec.Env = append(spec.Programs, git), append(spec.Mounts, mounts...), append(spec.Env, env...)
	spec.Limits, spec.Timeout, spec.Serve = j.limits, j.Timeout, r.network.Serve
	spec.Stdout, spec.Stderr = &r.stdout, &r.stderr
	if j.baseline {
		// Its files are on the host's disk, and git's other protocols know no proxy.
		spec.MaxFileBytes, spec.Env = j.limits.MemoryBytes, append(spec.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file:http:https")
	}

	// Recency is written while Nix runs, where it costs the asker no time.
	touched := make(chan error, 1)
	go func() {
		touched <- errors.Join(e.inputs.Touch(ctx, s.trees...), e.opts.Mirrors.Touch(ctx, s.remotes...))
	}()
	progress.Sayf(ctx, "evaluate %s", j.Attr)
	r.Outcome, err = e.opts.Sandbox.Run(ctx, spec)
	if r.Root != "" {
		// With its store elsewhere, Nix spells a source's path as the host does.
		r.stdout.Remove(r.Root)
		r.stderr.Remove(r.Root)
	}
	return r, cmp.Or(err, <-touched)
}
