// Package agent runs any command under an evaluation's limits and egress policy.
//
// The command sees the host's installed programs, one working directory, and what
// its caller names. That directory is all of the host that it can write.
//
// Like all of app, it is the programs' own and is not offered as a library.
package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/realpath"
	"genie/quotas/cgroup"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// Host is the confinement that every command gets.
type Host struct {
	Sandbox *sandbox.Runner
	Egress  egress.Policy
	Audit   *audit.Log
	Limits  cgroup.Limits
	Own     Own
}

// Command is one run.
type Command struct {
	Argv     []string
	Dir      string   // as [WorkDir] gives it
	ReadOnly bool     // not even Dir can be written
	Read     []string // more paths to show, read-only
	Env      []string // NAME=value, or NAME for the worker's own value
	Timeout  time.Duration

	Mounts []sandbox.Mount
	Files  []sandbox.File

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Result is how a command ended by itself.
type Result struct {
	Exit   int
	Denied []*egress.DeniedError
}

// NewRun returns a context whose audit records belong to a new run.
func NewRun(ctx context.Context) context.Context {
	return audit.InRun(ctx, strings.ToLower(rand.Text()[:10]))
}

// Run runs a command to its end. One that a limit ended is an error of the kind [fault.Limit].
func (h Host) Run(ctx context.Context, c Command) (Result, error) {
	if !h.Sandbox.Isolation().AnyCode {
		return Result{}, errors.New(`isolation = "baseline" cannot confine a command of any kind, ` +
			`so nothing was run; it is only for evaluations`)
	}
	spec, err := h.spec(c)
	if err != nil {
		return Result{}, fault.BadRequest.Wrap(err)
	}
	network := h.Egress.NewSession()
	spec.Serve = network.Serve
	// The arguments may hold anything, so only the name is recorded.
	name := filepath.Base(c.Argv[0])
	h.Audit.Note(ctx, audit.Run, name, "started", c.Dir)
	out, err := h.Sandbox.Run(ctx, spec)
	outcome := fmt.Sprint("exit ", out.Exit)
	switch {
	case err != nil:
		outcome = "stopped"
	case out.OOMKills > 0 && out.Exit != 0:
		outcome = "oom"
		err = fault.Limit.Errorf("oom: %s ended with status %d after a process was killed at the memory limit of %s; "+
			"to allow more, give --memory or raise eval.memoryMax",
			name, out.Exit, humanize.IBytes(uint64(h.Limits.MemoryBytes)))
	case out.TimedOut:
		outcome = "timeout"
		err = fault.Limit.Errorf("timeout: %s was stopped at the time limit of %s", name, c.Timeout)
	}
	h.Audit.Note(ctx, audit.Run, name, outcome, c.Dir)
	return Result{Exit: out.Exit, Denied: network.Denials()}, err
}

func (h Host) spec(c Command) (sandbox.Spec, error) {
	own, err := h.Own.resolve()
	if err != nil {
		return sandbox.Spec{}, err
	}
	if err := c.checkDir(own); err != nil {
		return sandbox.Spec{}, fmt.Errorf("%w; give --dir a folder of its own", err)
	}
	v := newView(c.Dir, own)
	program, err := v.command(c.Argv[0])
	if err != nil {
		return sandbox.Spec{}, err
	}
	frozen := slices.Clone(own.frozen)
	for _, path := range c.Read {
		if err := v.show(path); err != nil {
			return sandbox.Spec{}, fmt.Errorf("--read: %w", err)
		}
		if resolved, _ := realpath.Of(path); within(resolved, c.Dir) {
			frozen = append(frozen, resolved)
		}
	}
	named, err := variables(c.Env)
	if err != nil {
		return sandbox.Spec{}, err
	}
	certificateMounts, certificateEnv := h.Sandbox.Certificates(h.Egress.CABundle)
	return sandbox.Spec{
		Argv:         append([]string{program}, c.Argv[1:]...),
		Env:          slices.Concat(certificateEnv, []string{"PATH=" + v.searchPath()}, named),
		Dir:          c.Dir,
		Programs:     append(v.interpreters, v.system),
		Mounts:       slices.Concat(certificateMounts, v.mounts(!c.ReadOnly, own.covers(), frozen), c.Mounts),
		Files:        slices.Concat(c.Files, sandbox.Names),
		Devices:      true,
		ReadOnlyRoot: true,
		Limits:       h.Limits,
		Timeout:      c.Timeout,
		Stdin:        c.Stdin,
		Stdout:       c.Stdout,
		Stderr:       c.Stderr,
	}, nil
}

func (c Command) checkDir(own *ownPaths) error {
	if err := own.refuse(c.Dir); err != nil {
		return err
	}
	if c.ReadOnly {
		return nil
	}
	return own.checkWritable(c.Dir)
}

// variables returns the few variables that every command inherits, and then the named ones.
func variables(named []string) (env []string, err error) {
	for _, name := range []string{"TERM", "LANG", "TZ"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	for _, variable := range named {
		name, value, set := strings.Cut(variable, "=")
		if !set {
			value, set = os.LookupEnv(name)
		}
		if !set || name == "" {
			return nil, fmt.Errorf("--env %.60q: there is no such variable; set it, or give NAME=VALUE", name)
		}
		env = append(env, name+"="+value)
	}
	return env, nil
}

// WorkDir returns the real path of the directory to work in.
// With none named it is the current one, unless that holds the home directory.
func WorkDir(named string) (string, error) {
	dir, err := realpath.Of(named)
	if err != nil {
		return "", fault.BadRequest.Errorf("--dir %s: %w", named, err)
	}
	if !isDir(dir) {
		return "", fault.BadRequest.Errorf("--dir %s: it is not a directory", named)
	}
	if dir == "/" || within(dir, "/proc") || within(dir, "/sys") || within(dir, "/dev") {
		return "", fault.BadRequest.Errorf("the command would have all of %s; give --dir a folder of its own", dir)
	}
	if named == "" && holdsHome(dir) {
		return "", fault.BadRequest.Errorf("the command would have your home directory; give --dir a folder of its own")
	}
	return dir, nil
}

func holdsHome(dir string) bool {
	home := os.Getenv("HOME")
	resolved, _ := realpath.Of(home) // with no home there is none to protect
	return home != "" && within(resolved, dir)
}
