package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"
)

// leaf holds the worker itself, because v2 gives controllers only to the
// children of a group that has no process of its own. Processes started from
// there, and later calls, make their groups beside it.
const leaf = "genie-worker"

const remedyV2 = "run from a systemd login session, or as a service with Delegate=yes, " +
	"or alone in a cgroup that your user owns; it needs the memory, pids and cpu controllers " +
	"(before systemd 252, add Delegate=memory pids cpu to user@.service)"

var controllers = []string{"memory", "pids", "cpu"}

// moving keeps two goroutines from relocating the process at once.
var moving sync.Mutex

type v2 struct{ dir string }

func ownV2(ctx context.Context) (hierarchy, error) {
	moving.Lock()
	defer moving.Unlock()
	h, err := divideOwn()
	if err == nil {
		return h, nil
	}
	if scopeErr := enterScope(ctx); scopeErr != nil {
		cause := fmt.Errorf("%w, and systemd gave no delegated scope (%w)", err, scopeErr)
		return nil, &UnavailableError{cause, remedyV2}
	}
	if h, err = divideOwn(); err != nil {
		return nil, &UnavailableError{err, remedyV2}
	}
	return h, nil
}

// divideOwn makes the own group able to have limited children.
func divideOwn() (v2, error) {
	own, err := cgroup2.NestedGroupPath("")
	if err != nil {
		return v2{}, err
	}
	dir, inLeaf := strings.CutSuffix(filepath.Join(mountpoint, own), "/"+leaf)
	if err := unix.Access(filepath.Join(dir, "cgroup.subtree_control"), unix.W_OK); err != nil {
		return v2{}, fmt.Errorf("the cgroup %s is not delegated to this user (%w)", dir, err)
	}
	available, err := readFields(dir, "cgroup.controllers")
	if err != nil {
		return v2{}, err
	}
	for _, c := range controllers {
		if !slices.Contains(available, c) {
			return v2{}, fmt.Errorf("the cgroup %s lacks the %s controller", dir, c)
		}
	}
	// Only the host's top group has no type, and it may hold both processes and children.
	if _, err := os.Stat(filepath.Join(dir, "cgroup.type")); err == nil && !inLeaf {
		if err := enterLeaf(dir); err != nil {
			return v2{}, err
		}
	}
	return v2{dir}, write(dir, "cgroup.subtree_control", "+"+strings.Join(controllers, " +"))
}

func enterLeaf(dir string) error {
	self := strconv.Itoa(os.Getpid())
	procs, err := readFields(dir, "cgroup.procs")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(procs, func(pid string) bool { return pid != self }) {
		return fmt.Errorf("the cgroup %s holds other processes", dir)
	}
	if err := os.MkdirAll(filepath.Join(dir, leaf), 0o755); err != nil {
		return err
	}
	return write(filepath.Join(dir, leaf), "cgroup.procs", self)
}

func (h v2) dirs() []string { return []string{h.dir} }

// manager takes the own group for the mount point, so the library cannot touch an ancestor.
func (h v2) manager(name string) (*cgroup2.Manager, error) {
	return cgroup2.Load("/"+name, cgroup2.WithMountpoint(h.dir))
}

func (h v2) limit(name string, l Limits) error {
	dir := filepath.Join(h.dir, name)
	quota := int64(l.CPUs * cpuPeriod)
	r := cgroup2.Resources{
		Memory: &cgroup2.Memory{Max: &l.MemoryBytes, OOMGroup: new(true)},
		Pids:   &cgroup2.Pids{Max: l.Processes},
		CPU:    &cgroup2.CPU{Max: cgroup2.NewCPUMax(&quota, new(uint64(cpuPeriod)))},
	}
	want := []ceiling{{dir, "memory.max", l.MemoryBytes}, {dir, "pids.max", l.Processes}, {dir, "cpu.max", quota}}
	const swapFile = "memory.swap.max"
	limitSwap, err := canLimitSwap(dir, swapFile)
	if err != nil {
		return err
	}
	if limitSwap {
		r.Memory.Swap = new(int64(0))
		want = append(want, ceiling{dir, swapFile, 0})
	}
	m, err := h.manager(name)
	if err != nil {
		return err
	}
	if err := m.Update(&r); err != nil {
		return err
	}
	return readBack(want...)
}

func (h v2) start(name string, cmd *exec.Cmd) error {
	dir, err := os.Open(filepath.Join(h.dir, name))
	if err != nil {
		return err
	}
	defer dir.Close()
	cmd.SysProcAttr.UseCgroupFD = true
	cmd.SysProcAttr.CgroupFD = int(dir.Fd())
	err = cmd.Start()
	if errors.Is(err, unix.ENOSYS) {
		return &UnavailableError{
			Cause: err,
			Remedy: "starting a process inside a cgroup needs clone3: " +
				"use Linux 5.7 or later, with no seccomp profile that hides it",
		}
	}
	return err
}

func (h v2) kill(name string) error {
	m, err := h.manager(name)
	if err != nil {
		return err
	}
	return m.Kill()
}

func (h v2) usage(name string) (Usage, error) {
	m, err := h.manager(name)
	if err != nil {
		return Usage{}, err
	}
	s, err := m.StatFiltered(cgroup2.StatCPU | cgroup2.StatMemory | cgroup2.StatMemoryEvents)
	if err != nil {
		return Usage{}, err
	}
	return Usage{
		PeakBytes: int64(s.GetMemory().GetMaxUsage()),
		CPU:       time.Duration(s.GetCPU().GetUsageUsec()) * time.Microsecond,
		OOMKills:  s.GetMemoryEvents().GetOomKill(),
	}, nil
}
