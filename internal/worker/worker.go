// Package worker puts the parts together from the settings, over one state directory.
package worker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"golang.org/x/net/http/httpproxy"

	"genie/eval"
	"genie/internal/config"
	"genie/internal/egress"
	"genie/internal/threads"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/sandbox"
)

// Worker is the open state directory.
type Worker struct {
	Sandbox *sandbox.Runner
	Mirrors *mirrors.Store
	Threads *threads.Store
	Eval    *eval.Evaluator

	closers []func() error
}

// NewSandbox returns the runner that [Open] would use.
func NewSandbox(stateDir string) *sandbox.Runner {
	return sandbox.New(sandbox.Options{CacheDir: filepath.Join(stateDir, "programs")})
}

// Open opens or creates the state in stateDir.
func Open(ctx context.Context, c config.Config, stateDir string) (*Worker, error) {
	w := &Worker{Sandbox: NewSandbox(stateDir)}
	if err := w.open(ctx, c, stateDir); err != nil {
		return nil, errors.Join(fmt.Errorf("the state directory %s (--state): %w", stateDir, err), w.Close())
	}
	return w, nil
}

func (w *Worker) open(ctx context.Context, c config.Config, dir string) error {
	allow, err := egress.ParseAllowlist(c.Egress.Allow)
	if err != nil {
		return err
	}
	policy := egress.Policy{Allow: allow, Upstream: upstreamProxy(), CABundle: CABundle()}

	if w.Threads, err = threads.Open(ctx, filepath.Join(dir, "threads")); err != nil {
		return err
	}
	w.closers = append(w.closers, w.Threads.Close)
	w.Mirrors, err = mirrors.Open(ctx, mirrors.Options{
		Dir: filepath.Join(dir, "mirrors"), Rewrite: c.Mirrors.Rewrite, Egress: policy, Sandbox: w.Sandbox,
		PerRepoMax: c.Mirrors.PerRepoMax.Bytes, TotalMax: c.Mirrors.TotalMax.Bytes,
		FetchTimeout: c.Mirrors.FetchTimeout.Value, MemoryMax: c.Mirrors.MemoryMax.Bytes,
	})
	if err != nil {
		return err
	}
	w.closers = append(w.closers, w.Mirrors.Close)
	w.Eval, err = eval.Open(ctx, eval.Options{
		Dir: filepath.Join(dir, "eval"), Limits: Limits(c), Egress: policy,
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

// Close closes every store.
func (w *Worker) Close() (err error) {
	for _, closeStore := range w.closers {
		err = errors.Join(err, closeStore())
	}
	return err
}

// upstreamProxy follows https_proxy, http_proxy and no_proxy.
func upstreamProxy() func(*url.URL) (*url.URL, error) {
	choose := httpproxy.FromEnvironment().ProxyFunc()
	return func(u *url.URL) (*url.URL, error) {
		proxy, err := choose(u)
		if proxy != nil && proxy.Scheme != "http" && proxy.Scheme != "https" {
			return nil, fmt.Errorf("a %s proxy is not supported; set https_proxy to an http:// or https:// URL", proxy.Scheme)
		}
		return proxy, err
	}
}

// CABundle finds the host's trusted certificates as Nix would, or returns "".
func CABundle() string {
	for _, path := range []string{
		os.Getenv("NIX_SSL_CERT_FILE"), os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}
