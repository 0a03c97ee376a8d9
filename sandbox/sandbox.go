// Package sandbox runs a command in new namespaces under cgroup limits.
//
// The command sees only the programs, mounts and files that its [Spec] names,
// on a tmpfs that counts against its memory. It has no capabilities, no
// inherited environment and no network but one loopback port that the caller
// serves. When [Runner.Run] returns, none of its processes is left. If any of
// this cannot be arranged, the command does not start.
//
// The one exception is asked for by name: [Options.Baseline].
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"genie/quotas/cgroup"
)

// ProxyAddr is where [Spec.Serve] is reached from inside.
const ProxyAddr = "127.0.0.1:3128"

// BinDir is the PATH inside: it has a link for each of the Spec's programs, by its Name.
const BinDir = "/run/bin"

// Home is the command's empty, writable home directory.
const Home = "/home/genie"

// Spec describes one run.
type Spec struct {
	Argv     []string // Argv[0] is an absolute path
	Env      []string // NAME=value, added to HOME, USER, PATH and the proxy variables
	Dir      string   // the working directory; Home if empty
	Programs []Program
	Mounts   []Mount
	Files    []File
	// Devices gives the usual /dev, with terminals of its own. Without, there are only null and urandom.
	Devices bool
	// ReadOnlyRoot leaves only /tmp, Home and the writable mounts to be written.
	ReadOnlyRoot bool

	Limits       cgroup.Limits
	Timeout      time.Duration // zero means none
	MaxFileBytes int64         // the largest file it may write; zero means any

	// Serve answers connections to ProxyAddr until its context ends, and closes
	// the listener. If nil, there is no network at all.
	Serve func(context.Context, net.Listener)

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Empty as a mount's Source gives a folder with nothing in it, which cannot be written.
const Empty = ""

// Mount shows a host path inside the sandbox.
type Mount struct {
	Source, Target string
	Writable       bool
}

// File is a private file that exists only for the run.
type File struct {
	Path     string
	Data     []byte
	ReadOnly bool
}

// Outcome is what became of the command. All but Exit is beyond its influence.
type Outcome struct {
	Exit     int // 128+N after signal N
	TimedOut bool
	Wall     time.Duration
	Root     string // in the baseline, where [BaselineRoot] was on the host
	cgroup.Usage
}

// Runner starts sandboxes. It is safe for concurrent use.
type Runner struct {
	opts     Options
	programs *programCache
	cgroups  func() (*cgroup.Parent, error)
}

// Options configure a [Runner].
type Options struct {
	// CacheDir remembers what each program needs in order to run.
	CacheDir string
	// Baseline does without namespaces and cgroups; [Runner.NotEnforced] says what that costs.
	// Its runs have their files in ScratchDir, on the same file system as what they mount.
	Baseline   bool
	ScratchDir string
}

// New returns a Runner. The host is not examined until it is used.
func New(o Options) *Runner {
	return &Runner{
		opts:     o,
		programs: &programCache{dir: o.CacheDir},
		cgroups:  sync.OnceValues(func() (*cgroup.Parent, error) { return cgroup.Own(context.Background()) }),
	}
}

// Cgroups returns the group beneath which runs are limited.
func (r *Runner) Cgroups() (*cgroup.Parent, error) { return r.cgroups() }

// Run runs the command to its end. A command that fails is an [Outcome]; an
// error means that the sandbox failed or that ctx ended.
func (r *Runner) Run(ctx context.Context, spec Spec) (_ Outcome, err error) {
	if err := ctx.Err(); err != nil {
		return Outcome{}, context.Cause(ctx)
	}
	if r.opts.Baseline {
		return r.runBaseline(ctx, spec)
	}
	parent, err := r.cgroups()
	if err != nil {
		return Outcome{}, err
	}
	group, err := parent.New(spec.Limits)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	l, err := r.prepare(ctx, spec)
	if err != nil {
		return Outcome{}, err
	}
	defer l.close()

	began := time.Now()
	exited, err := l.start(group)
	if err != nil {
		return Outcome{}, err
	}
	stopWatching := watch(ctx, group, spec.Timeout)
	stopServing, setupErr := l.release(ctx, spec.Serve)
	<-exited //nolint:errcheck // exitStatus says the same
	out := Outcome{Exit: exitStatus(l.cmd), Wall: time.Since(began)}
	// A command that finished as the timer fired did finish.
	out.TimedOut = stopWatching() && out.Exit != 0
	stopServing()

	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	if out.Usage, err = group.Usage(); err != nil {
		return Outcome{}, fmt.Errorf("read the cgroup's counters: %w", err)
	}
	if setupErr != nil && !out.TimedOut && out.OOMKills == 0 {
		return Outcome{}, diagnose(setupErr, l.complaint.String())
	}
	return out, nil
}

// watch kills the group when ctx ends or time is up. stop reports whether time was up.
func watch(ctx context.Context, group *cgroup.Group, timeout time.Duration) (stop func() bool) {
	var timer <-chan time.Time
	if timeout > 0 {
		timer = time.After(timeout)
	}
	done, result := make(chan struct{}), make(chan bool)
	go func() {
		timedOut := false
		select {
		case <-done:
			result <- false
			return
		case <-timer:
			timedOut = true
		case <-ctx.Done():
		}
		for {
			// On v1 a kill can miss a process that is being born, so it is repeated.
			_ = group.Kill()
			select {
			case <-done:
				result <- timedOut
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() bool { close(done); return <-result }
}
