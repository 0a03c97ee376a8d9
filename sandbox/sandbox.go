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
	"io"
	"net"
	"sync"
	"time"

	"genie/internal/fault"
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
	// NoProc hides /proc, which tells of the host: its hardware, and the paths of the mounts.
	// Only /proc/self/exe and /proc/self/cwd are there, as they are when the command starts.
	NoProc bool
	// ReadOnlyRoot leaves only /tmp, Home and the writable mounts to be written.
	ReadOnlyRoot bool

	Limits  cgroup.Limits
	Timeout time.Duration // zero means none
	// MaxFileBytes is the largest file that it may write. With zero, only the
	// memory limit bounds a file, and nothing does on a writable mount.
	MaxFileBytes int64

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
	mechanism mechanism
	programs  *programCache
	cgroups   func() (*cgroup.Parent, error)
}

// Options configure a [Runner]. The zero value gives full isolation.
type Options struct {
	// CacheDir remembers what each program needs in order to run. With none, each process finds out afresh.
	CacheDir string
	// Baseline does without namespaces and cgroups; [Runner.NotEnforced] says what that costs.
	// Its runs have their files in ScratchDir, which must be on the same file system as what they
	// mount. It is the system's temporary folder if empty.
	Baseline   bool
	ScratchDir string
}

// New returns a Runner. The host is not examined until it is used.
func New(o Options) *Runner {
	r := &Runner{
		programs: &programCache{dir: o.CacheDir},
		cgroups:  sync.OnceValues(func() (*cgroup.Parent, error) { return cgroup.Own(context.Background()) }),
	}
	if o.Baseline {
		r.mechanism = baseline{scratchDir: o.ScratchDir}
	} else {
		r.mechanism = full{cgroups: r.cgroups}
	}
	return r
}

// Cgroups returns the group beneath which runs are limited.
func (r *Runner) Cgroups() (*cgroup.Parent, error) { return r.cgroups() }

// Run runs the command to its end. A command that fails is an [Outcome]; an
// error means that the sandbox failed or that ctx ended.
func (r *Runner) Run(ctx context.Context, spec Spec) (Outcome, error) {
	sh, err := r.prepare(ctx, spec)
	if err != nil {
		return Outcome{}, err
	}
	return r.mechanism.run(ctx, spec, sh)
}

// prepare comes before every command, and returns the shell that starts it.
func (r *Runner) prepare(ctx context.Context, spec Spec) (Program, error) {
	if ctx.Err() != nil {
		return Program{}, context.Cause(ctx)
	}
	if len(spec.Argv) == 0 {
		return Program{}, fault.BadRequest.Errorf("sandbox.Spec.Argv is empty; name a command")
	}
	if err := sealInherited(); err != nil {
		return Program{}, err
	}
	return r.Program(ctx, shell)
}
