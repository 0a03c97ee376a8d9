// Package worker puts the parts together from the settings, over one state directory.
//
// Like all of app, it is the programs' own and is not offered as a library.
package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"genie/app/config"
	"genie/app/memory"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas"
	"genie/quotas/cgroup"
	"genie/review"
	"genie/review/distill"
	"genie/review/guard"
	"genie/review/model"
	"genie/review/screen"
	"genie/sandbox"
	"genie/sandbox/egress"
	"genie/threads"
	"genie/threads/archive"
)

// Worker is the open state directory.
type Worker struct {
	Config    config.Config
	Dir       string
	Sandbox   *sandbox.Runner
	Egress    egress.Policy
	Audit     *audit.Log
	Archive   *archive.Bucket // nil without [s3]
	Mirrors   *mirrors.Store
	Threads   *threads.Store
	Eval      *eval.Evaluator
	Memory    review.Inbox
	Guard     *guard.Guard
	Distiller distill.Distiller

	warn    func(error)
	closers []func() error
}

// Options are what a caller may add to the settings.
type Options struct {
	// Warn hears of what stops nothing.
	Warn func(error)
	// Now is the clock of the threads' lifecycle; time.Now if nil.
	Now func() time.Time
	// Stays is for a process that serves many requests. It keeps evaluators for follow-up questions.
	Stays bool
}

// Guard shares its slots with every process that uses the state directory.
func Guard(c config.Config, stateDir string, s *screen.Screen) *guard.Guard {
	return &guard.Guard{
		Model:   modelClient(c.Guard),
		Screen:  s,
		Timeout: time.Duration(c.GuardTimeoutMs) * time.Millisecond,
		Slots:   quotas.Queue{Path: filepath.Join(stateDir, "guard.lock"), Slots: c.GuardMaxConcurrency},
	}
}

func modelClient(m config.Model) *model.Client {
	if m.Model == "" {
		return nil
	}
	return &model.Client{Endpoint: m.Endpoint.URL, Name: m.Model, KeyFile: m.KeyFile, Temperature: m.Temperature}
}

func bucket(c config.Config) *archive.Bucket {
	if c.S3.Bucket == "" {
		return nil
	}
	return archive.New(archive.Options{
		Endpoint: c.S3.Endpoint.URL, Region: c.S3.Region, Bucket: c.S3.Bucket, Prefix: c.S3.Prefix,
		AccessKeyFile: c.S3.AccessKeyFile, SecretKeyFile: c.S3.SecretKeyFile,
	})
}

// Open opens or creates the state in stateDir.
func Open(ctx context.Context, c config.Config, stateDir string, o Options) (*Worker, error) {
	if o.Warn == nil {
		o.Warn = func(error) {}
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	w := &Worker{Config: c, Dir: stateDir, warn: o.Warn}
	w.Sandbox = sandbox.New(sandbox.Options{
		CacheDir: w.path("programs"), Baseline: c.Isolation == config.Baseline, ScratchDir: w.path("scratch"),
	})
	w.Audit = c.AuditLog(stateDir, o.Warn)
	w.Archive = bucket(c)
	w.Memory = memory.Inbox(c, stateDir, o.Warn)
	w.Guard = Guard(c, stateDir, w.Memory.Screen)
	if err := w.openStores(ctx, o.Now); err != nil {
		return nil, errors.Join(w.ofState(err), w.Close())
	}
	if err := w.openEvaluator(ctx, o.Stays); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	w.Distiller = distill.Distiller{
		Threads: w.Threads, Inbox: w.Memory, Model: modelClient(c.Distiller), Lock: w.path("distill.lock"),
		GiveUpAfter: c.Threads.CollectAfter.Value, Now: o.Now,
	}
	return w, nil
}

func (w *Worker) path(name string) string { return filepath.Join(w.Dir, name) }

func (w *Worker) ofState(err error) error {
	return fmt.Errorf("the state directory %s (--state): %w", w.Dir, err)
}

// ofSettings is for the values that config cannot check, since it links nothing that the settings are for.
func (w *Worker) ofSettings(err error) error {
	if w.Config.File == "" {
		return fault.BadRequest.Errorf("settings: %w", err)
	}
	return fault.BadRequest.Errorf("settings in %s: %w", w.Config.File, err)
}

func (w *Worker) openStores(ctx context.Context, now func() time.Time) (err error) {
	c := w.Config
	w.Egress, err = egress.NewPolicy(c.Egress.Allow...)
	if err != nil {
		return err
	}
	w.Egress.Audit = w.Audit

	w.Threads, err = threads.Open(threads.Options{
		Dir:               w.path("threads"),
		CloseAfter:        c.Threads.CloseAfter.Value,
		CollectAfter:      c.Threads.CollectAfter.Value,
		CheckoutsMax:      c.Threads.CheckoutsMax.Bytes,
		CheckoutsTotalMax: c.Threads.CheckoutsTotalMax.Bytes,
		BrokerPerDay:      c.Broker.MaxProposalsPerThreadPerDay,
		// Where every release has it, so that a process from before an upgrade waits in the same line.
		TurnsFile: w.path("eval/turns.lock"),
		Archive:   w.Archive,
		Audit:     w.Audit,
		Now:       now,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.Threads.Close)

	w.Mirrors, err = mirrors.Open(ctx, mirrors.Options{
		Dir:          w.path("mirrors"),
		PerRepoMax:   c.Mirrors.PerRepoMax.Bytes,
		TotalMax:     c.Mirrors.TotalMax.Bytes,
		FetchTimeout: c.Mirrors.FetchTimeout.Value,
		MemoryMax:    c.Mirrors.MemoryMax.Bytes,
		Rewrite:      c.Mirrors.Rewrite,
		Egress:       w.Egress,
		Sandbox:      w.Sandbox,
		Audit:        w.Audit,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.Mirrors.Close)
	return nil
}

func (w *Worker) openEvaluator(ctx context.Context, stays bool) (err error) {
	if err := w.checkFeatures(ctx); err != nil {
		return err
	}
	c := w.Config
	var keptMax int64
	if stays && c.Eval.Keep {
		keptMax = c.Eval.KeptMax.Bytes
	}
	w.Eval, err = eval.Open(ctx, eval.Options{
		Dir:            w.path("eval"),
		Limits:         Limits(c),
		Timeout:        c.Eval.Timeout.Value,
		PrepareTimeout: c.Eval.PrepareTimeout.Value,
		MaxConcurrent:  c.Eval.MaxConcurrent,
		MaxFetches:     c.Eval.MaxFetches,
		InputsMax:      c.Eval.InputsMax.Bytes,
		KeptMax:        keptMax,
		KeptFor:        c.Eval.KeptFor.Value,

		Registry:          c.Eval.Registry,
		Features:          c.Eval.Features,
		LockedFromAnyHost: c.Egress.LockedFromAnyHost,
		Private:           w.hidden(),

		Warn:    w.warn,
		Egress:  w.Egress,
		Sandbox: w.Sandbox,
		Mirrors: w.Mirrors,
		Threads: w.Threads,
		Audit:   w.Audit,
	})
	if fault.KindOf(err) == fault.BadRequest {
		return w.ofSettings(err)
	}
	if err != nil {
		return w.ofState(err)
	}
	w.closers = append(w.closers, w.Eval.Close)
	return nil
}

// checkFeatures refuses at the start what would make every evaluation a bad request.
func (w *Worker) checkFeatures(ctx context.Context) error {
	if len(w.Config.Eval.Features) == 0 {
		return nil
	}
	installed, err := nix.Find(ctx, w.Sandbox)
	if err != nil {
		return fmt.Errorf("check eval.features: %w", err)
	}
	for _, name := range w.Config.Eval.Features {
		if _, err := installed.Feature(name); err != nil {
			return w.ofSettings(fmt.Errorf("eval.features: %w", err))
		}
	}
	return nil
}

// MaintainMirrors reaches every host that a mirror may have come from.
func (w *Worker) MaintainMirrors(ctx context.Context, dryRun bool) (mirrors.Maintenance, error) {
	if w.Config.Egress.LockedFromAnyHost {
		return w.Mirrors.WithEgress(w.Egress.AnyPublicHost()).Maintain(ctx, dryRun)
	}
	return w.Mirrors.Maintain(ctx, dryRun)
}

// Limits are an evaluation's.
func Limits(c config.Config) cgroup.Limits {
	return cgroup.Limits{MemoryBytes: c.Eval.MemoryMax.Bytes, Processes: c.Eval.MaxProcesses, CPUs: c.Eval.CPUs}
}

// Close closes the stores side by side, since each waits for the disk.
func (w *Worker) Close() error {
	var group errgroup.Group
	for _, closeStore := range w.closers {
		group.Go(closeStore)
	}
	return group.Wait()
}
