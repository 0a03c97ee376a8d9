// Package worker puts the parts together from the settings, over one state directory.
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
	"genie/internal/audit"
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
}

// Guard shares its slots with every process that uses the state directory.
func Guard(c config.Config, stateDir string, s *screen.Screen) *guard.Guard {
	return &guard.Guard{
		Model: client(c.Guard), Screen: s, Timeout: time.Duration(c.GuardTimeoutMs) * time.Millisecond,
		Slots: quotas.Queue{Path: filepath.Join(stateDir, "guard.lock"), Slots: c.GuardMaxConcurrency},
	}
}

func client(m config.Model) *model.Client {
	if m.Model == "" {
		return nil
	}
	return &model.Client{Endpoint: m.Endpoint.URL, Name: m.Model, KeyFile: m.KeyFile, Temperature: m.Temperature}
}

// Open opens or creates the state in stateDir.
func Open(ctx context.Context, c config.Config, stateDir string, o Options) (*Worker, error) {
	if o.Warn == nil {
		o.Warn = func(error) {}
	}
	w := &Worker{
		warn:   o.Warn,
		Config: c, Dir: stateDir, Sandbox: sandbox.New(sandbox.Options{
			CacheDir: filepath.Join(stateDir, "programs"), Baseline: c.Isolation == config.Baseline, ScratchDir: filepath.Join(stateDir, "scratch"),
		}),
		Audit: c.AuditLog(stateDir, o.Warn), Memory: memory.Inbox(c, stateDir, o.Warn),
	}
	if s := c.S3; s.Bucket != "" {
		w.Archive = archive.New(archive.Options{
			Endpoint: s.Endpoint.URL, Region: s.Region, Bucket: s.Bucket, Prefix: s.Prefix, AccessKeyFile: s.AccessKeyFile, SecretKeyFile: s.SecretKeyFile,
		})
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	w.Threads = threads.New(threads.Options{
		Dir: filepath.Join(stateDir, "threads"), CloseAfter: c.Threads.CloseAfter.Value, CollectAfter: c.Threads.CollectAfter.Value,
		CheckoutsMax: c.Threads.CheckoutsMax.Bytes, CheckoutsTotalMax: c.Threads.CheckoutsTotalMax.Bytes,
		BrokerPerDay: c.Broker.MaxProposalsPerThreadPerDay, Archive: w.Archive, Audit: w.Audit, Now: o.Now,
	})
	w.closers = append(w.closers, w.Threads.Close)
	w.Guard = Guard(c, stateDir, w.Memory.Screen)
	w.Distiller = distill.Distiller{
		Threads: w.Threads, Inbox: w.Memory, Model: client(c.Distiller), Lock: filepath.Join(stateDir, "distill.lock"),
		GiveUpAfter: c.Threads.CollectAfter.Value, Now: o.Now,
	}
	if err := w.open(ctx, c, stateDir); err != nil {
		return nil, errors.Join(fmt.Errorf("the state directory %s (--state): %w", stateDir, err), w.Close())
	}
	return w, nil
}

func (w *Worker) open(ctx context.Context, c config.Config, dir string) error {
	var err error
	w.Egress, err = egress.NewPolicy(c.Egress.Allow...)
	if err != nil {
		return err
	}
	w.Egress.Audit = w.Audit
	w.Mirrors, err = mirrors.Open(ctx, mirrors.Options{
		Dir: filepath.Join(dir, "mirrors"), Rewrite: c.Mirrors.Rewrite, Egress: w.Egress, Audit: w.Audit, Sandbox: w.Sandbox,
		PerRepoMax: c.Mirrors.PerRepoMax.Bytes, TotalMax: c.Mirrors.TotalMax.Bytes,
		FetchTimeout: c.Mirrors.FetchTimeout.Value, MemoryMax: c.Mirrors.MemoryMax.Bytes,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.Mirrors.Close)
	w.Eval, err = eval.Open(ctx, eval.Options{
		Dir: filepath.Join(dir, "eval"), Limits: Limits(c), Egress: w.Egress, Audit: w.Audit,
		Timeout: c.Eval.Timeout.Value, PrepareTimeout: c.Eval.PrepareTimeout.Value,
		MaxConcurrent: c.Eval.MaxConcurrent, InputsMax: c.Eval.InputsMax.Bytes,
		Sandbox: w.Sandbox, Mirrors: w.Mirrors, Threads: w.Threads,
	})
	if err == nil {
		w.closers = append(w.closers, w.Eval.Close)
	}
	return err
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
