// Package cgroup runs a process under memory, process and CPU limits on cgroup
// v1 or v2.
//
// A process is born inside its group, and every limit is read back before that
// happens: if one is not in force, nothing starts. Groups are made only beneath
// the calling process's own. A group whose owner dies is emptied at once, and
// removed by the next call to [Own].
package cgroup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/containerd/cgroups/v3"
	"golang.org/x/sys/unix"

	"genie/internal/sidethread"
)

// Limits are the ceilings of one group. Each must be positive.
type Limits struct {
	MemoryBytes int64   // swap and tmpfs included
	Processes   int64   // threads count as processes
	CPUs        float64 // CPU seconds per second
}

// Usage is the kernel's account of a group.
type Usage struct {
	PeakBytes int64 // 0 on v2 before Linux 5.19
	CPU       time.Duration
	OOMKills  uint64
}

// UnavailableError means that this host cannot enforce a limit as it is set up.
type UnavailableError struct {
	Cause  error
	Remedy string
}

func (e *UnavailableError) Error() string {
	return fmt.Sprintf("cannot enforce limits: %v; %s", e.Cause, e.Remedy)
}

func (e *UnavailableError) Unwrap() error { return e.Cause }

// hierarchy is what differs between v1 and v2. A name is a child of the own group.
type hierarchy interface {
	// dirs lists the own group's folder in each mounted tree that is used.
	dirs() []string
	limit(name string, l Limits) error
	// start runs on a locked thread that is not the main one.
	start(name string, cmd *exec.Cmd) error
	kill(name string) error
	usage(name string) (Usage, error)
}

const (
	mountpoint  = "/sys/fs/cgroup"
	groupPrefix = "genie-run-"
	cpuPeriod   = 100_000 // microseconds; the kernel's default
	// drainTimeout allows for a killed process that has gigabytes to unmap.
	drainTimeout = 30 * time.Second
	// The pause between tries at removing a busy group doubles from the first to the longest.
	firstPause    = 100 * time.Microsecond
	longestPause  = 20 * time.Millisecond
	claimAttempts = 10
)

// Parent is the calling process's own cgroup, ready to have children.
type Parent struct {
	h       hierarchy
	version int
	prefix  string // of its groups' names
}

// Own finds the calling process's cgroup and clears what dead workers left in
// it. On v2 it moves the process to a leaf, after asking systemd for a
// delegated scope if the present group cannot be divided.
func Own(ctx context.Context) (*Parent, error) {
	var p Parent
	var err error
	switch cgroups.Mode() {
	case cgroups.Unified:
		p.version = 2
		p.h, err = ownV2(ctx)
	case cgroups.Legacy, cgroups.Hybrid:
		p.version = 1
		p.h, err = ownV1()
	case cgroups.Unavailable:
		err = &UnavailableError{errors.New("no cgroup file system at " + mountpoint), "mount cgroup2 there"}
	}
	if err != nil {
		return nil, err
	}
	if p.prefix, err = emptyGroupsAtExit(p.Dir()); err != nil {
		return nil, err
	}
	p.sweep()
	return &p, nil
}

// Version is 1 or 2.
func (p *Parent) Version() int { return p.version }

// Dir is the folder beneath which groups are made (on v1, the memory controller's).
func (p *Parent) Dir() string { return p.h.dirs()[0] }

// Group is one set of limits. It must be closed.
type Group struct {
	h    hierarchy
	name string
	// owner is a lock on the group's folder, by which a sweep tells that its worker lives.
	owner *os.File
}

// New makes a group and proves that its limits are in force.
func (p *Parent) New(l Limits) (*Group, error) {
	if l.MemoryBytes <= 0 || l.Processes <= 0 || l.CPUs <= 0 {
		return nil, fmt.Errorf("cgroup limits must all be positive, got %+v", l)
	}
	g, err := p.claim()
	if err != nil {
		return nil, p.unavailable(err)
	}
	if err := p.h.limit(g.name, l); err != nil {
		return nil, errors.Join(p.unavailable(err), g.Close())
	}
	return g, nil
}

func (p *Parent) unavailable(err error) error {
	if _, ok := errors.AsType[*UnavailableError](err); ok {
		return err
	}
	if p.version == 1 {
		return &UnavailableError{err, remedyV1}
	}
	return &UnavailableError{err, remedyV2}
}

// claim makes and locks a group's folder. Another worker's sweep can take it in between; then it starts over.
func (p *Parent) claim() (g *Group, err error) {
	for range claimAttempts {
		name := p.prefix + rand.Text()[:12]
		if err := os.Mkdir(filepath.Join(p.Dir(), name), 0o755); err != nil {
			return nil, err
		}
		g, err = p.lock(name)
		if err == nil {
			break
		}
	}
	return g, err
}

// lock takes a group that nobody owns.
func (p *Parent) lock(name string) (*Group, error) {
	dir := filepath.Join(p.Dir(), name)
	owner, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	g := &Group{h: p.h, name: name, owner: owner}
	if err := lockExisting(owner); err != nil {
		g.unlock()
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return g, nil
}

// lockExisting locks an open folder, and fails if a sweep removed it first.
func lockExisting(dir *os.File) error {
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return err
	}
	_, err := os.Stat(dir.Name())
	return err
}

// unlock does not rely on close: a child between fork and exec shares the descriptor.
func (g *Group) unlock() {
	_ = unix.Flock(int(g.owner.Fd()), unix.LOCK_UN)
	_ = g.owner.Close()
}

// sweep is best effort: what it cannot remove now, the next start tries again.
func (p *Parent) sweep() {
	names, _ := fs.Glob(os.DirFS(p.Dir()), groupPrefix+"*")
	for _, name := range names {
		// Another user's group could not be emptied.
		if err := unix.Access(filepath.Join(p.Dir(), name), unix.W_OK); err != nil {
			continue
		}
		if g, err := p.lock(name); err == nil {
			_ = g.Close()
		}
	}
}

// Start starts cmd inside the group, and sends the result of cmd.Wait on the
// channel. The process is killed if this one dies.
func (g *Group) Start(cmd *exec.Cmd) (<-chan error, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	started, exited := make(chan error, 1), make(chan error, 1)
	// The death signal fires when the parent *thread* exits, so the thread is kept until the child is gone.
	sidethread.Go(func() bool {
		err := g.h.start(g.name, cmd)
		started <- err
		if err != nil {
			return false // the thread may still be in the group
		}
		exited <- cmd.Wait()
		return true
	})
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s in its cgroup: %w", cmd.Path, err)
	}
	return exited, nil
}

// Kill sends SIGKILL to every process in the group.
func (g *Group) Kill() error { return g.h.kill(g.name) }

// Usage reads the group's counters.
func (g *Group) Usage() (Usage, error) { return g.h.usage(g.name) }

// Close ends whatever still runs in the group and removes it.
func (g *Group) Close() error {
	defer g.unlock()
	deadline := time.Now().Add(drainTimeout)
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := g.remove()
		if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
		// A failed kill shows as a group that stays busy.
		_ = g.Kill()
		time.Sleep(pause)
	}
}

// remove takes the locked folder last, so that a sweep can find a half-removed group.
func (g *Group) remove() error {
	for _, parent := range slices.Backward(g.h.dirs()) {
		dir := filepath.Join(parent, g.name)
		if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) {
			return fmt.Errorf("remove cgroup %s: %w", dir, err)
		}
	}
	return nil
}
