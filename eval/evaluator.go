package eval

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"genie/eval/inputs"
	"genie/internal/audit"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas"
	"genie/quotas/cgroup"
	"genie/sandbox"
	"genie/sandbox/egress"
	"genie/threads"
)

// Options configure an [Evaluator]. Only Dir is needed: a number or time of zero is that of the setting's default.
type Options struct {
	Dir            string        // for the input store and the lines
	Limits         cgroup.Limits // for each evaluation
	Timeout        time.Duration // for Nix
	PrepareTimeout time.Duration // for fetching and unpacking, before Nix starts
	MaxConcurrent  int           // evaluations at once, across all processes
	MaxFetches     int           // downloads at once, across all processes; as many look-ups, and local runs of git
	InputsMax      int64         // bytes of prepared trees

	// KeptMax is the memory, across all processes, of evaluators that are kept for a thread's
	// next question. With zero none is kept, which suits a program that asks once.
	KeptMax int64
	KeptFor time.Duration // how long one may be idle

	Registry Registry // [DefaultRegistry] if nil
	Features []string // of the language, for every evaluation
	// LockedFromAnyHost lets the worker, never the sandbox, fetch an input whose hash is locked from any public host.
	LockedFromAnyHost bool
	// Private are files and folders on the host that are left out of the folder of a request's File.
	Private []string
	Warn    func(error) // hears of what stops nothing

	Egress  egress.Policy   // the zero value allows no host; see [egress.NewPolicy]
	Sandbox *sandbox.Runner // full isolation if nil
	// Mirrors fetches repositories, under the policy that it was opened with.
	// If nil, the evaluator keeps mirrors of its own in Dir, under Egress.
	Mirrors *mirrors.Store
	Threads *threads.Store // with none, a request that names a thread is refused
	Audit   *audit.Log     // nil records nothing
}

func (o Options) withDefaults() Options {
	o.Limits.MemoryBytes = cmp.Or(o.Limits.MemoryBytes, defaults.EvalMemory)
	o.Limits.Processes = cmp.Or(o.Limits.Processes, defaults.EvalProcesses)
	o.Limits.CPUs = cmp.Or(o.Limits.CPUs, defaults.EvalCPUs)
	o.Timeout = cmp.Or(o.Timeout, defaults.EvalTimeout)
	o.PrepareTimeout = cmp.Or(o.PrepareTimeout, defaults.PrepareTimeout)
	o.MaxConcurrent = cmp.Or(o.MaxConcurrent, defaults.MaxConcurrent)
	o.MaxFetches = cmp.Or(o.MaxFetches, defaults.MaxFetches)
	o.InputsMax = cmp.Or(o.InputsMax, defaults.InputsMax)
	o.KeptFor = cmp.Or(o.KeptFor, defaults.KeptFor)
	if o.Registry == nil {
		o.Registry = DefaultRegistry()
	}
	if o.Warn == nil {
		o.Warn = func(error) {}
	}
	if o.Sandbox == nil {
		o.Sandbox = sandbox.New(sandbox.Options{CacheDir: filepath.Join(o.Dir, "programs")})
	}
	return o
}

func (o Options) check() error {
	if o.Dir == "" {
		return fault.BadRequest.Errorf("eval.Options.Dir is empty; name a folder for the evaluator's state")
	}
	for _, limit := range []struct {
		name     string
		positive bool
	}{
		{"Limits.MemoryBytes", o.Limits.MemoryBytes > 0},
		{"Limits.Processes", o.Limits.Processes > 0},
		{"Limits.CPUs", o.Limits.CPUs > 0},
		{"Timeout", o.Timeout > 0},
		{"PrepareTimeout", o.PrepareTimeout > 0},
		{"MaxConcurrent", o.MaxConcurrent > 0},
		{"MaxFetches", o.MaxFetches > 0},
		{"InputsMax", o.InputsMax > 0},
		{"KeptMax", o.KeptMax >= 0},
		{"KeptFor", o.KeptFor > 0},
	} {
		if !limit.positive {
			return fault.BadRequest.Errorf("eval.Options.%s must be positive, or zero for the default", limit.name)
		}
	}
	return fault.BadRequest.Wrap(o.Registry.check())
}

// Evaluator runs evaluations. Any number of goroutines and processes may share one folder.
type Evaluator struct {
	opts         Options
	inputs       *inputs.Store
	lockedInputs *inputs.Store // the same, under the policy for inputs whose hash is locked
	ownsMirrors  bool
	keeper       *keeper
	readings     *lru.Cache[readingKey, reading]

	globalRegistry string // its URL
}

// Open opens or creates the evaluator's state. It refuses options that could not work.
func Open(ctx context.Context, o Options) (_ *Evaluator, err error) {
	o = o.withDefaults()
	if err := o.check(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(o.Dir, 0o700); err != nil {
		return nil, err
	}
	e := &Evaluator{opts: o, ownsMirrors: o.Mirrors == nil, globalRegistry: nixRegistry}
	e.keeper = &keeper{
		maxBytes: o.KeptMax, maxIdle: o.KeptFor, warn: o.Warn,
		shares: quotas.Shares{Path: filepath.Join(o.Dir, "kept.lock"), Total: keptShares},
	}
	e.readings, err = lru.New[readingKey, reading](maxReadings)
	if err != nil {
		return nil, err
	}
	if e.ownsMirrors {
		e.opts.Mirrors, err = mirrors.Open(ctx, mirrors.Options{
			Dir: filepath.Join(o.Dir, "mirrors"), Egress: o.Egress, Sandbox: o.Sandbox, Audit: o.Audit,
		})
		if err != nil {
			return nil, err
		}
	}
	e.inputs, err = inputs.Open(ctx, inputs.Options{
		Dir: filepath.Join(o.Dir, "inputs"), MaxBytes: o.InputsMax,
		Mirrors: e.opts.Mirrors, Egress: o.Egress, Sandbox: o.Sandbox, Audit: o.Audit,
	})
	if err != nil {
		return nil, errors.Join(err, e.closeOwnMirrors())
	}
	e.lockedInputs = e.inputs
	if o.LockedFromAnyHost {
		e.lockedInputs = e.inputs.WithEgress(o.Egress.AnyPublicHost())
	}
	return e, nil
}

// Close closes what Open opened, and leaves the stores that it was given.
func (e *Evaluator) Close() error {
	return errors.Join(e.keeper.close(), e.inputs.Close(), e.closeOwnMirrors())
}

func (e *Evaluator) closeOwnMirrors() error {
	if !e.ownsMirrors {
		return nil
	}
	return e.opts.Mirrors.Close()
}

// Inputs is the store of prepared sources.
func (e *Evaluator) Inputs() *inputs.Store { return e.inputs }

// Registry has the names that this evaluator knows, with which its requests should be read.
func (e *Evaluator) Registry() Registry { return e.opts.Registry }
