package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup1/stats"
	"github.com/moby/sys/mountinfo"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

const remedyV1 = "on cgroup v1, run as root or in memory, pids, cpu and cpuacct groups that your user owns; " +
	"or boot with systemd.unified_cgroup_hierarchy=1"

// v1 holds the own group's path below each controller's mount.
type v1 struct{ memory, pids, cpu, cpuacct string }

func ownV1() (hierarchy, error) {
	own, err := cgroup1.ParseCgroupFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	if err != nil {
		return nil, err
	}
	var h v1
	paths := map[string]*string{"memory": &h.memory, "pids": &h.pids, "cpu": &h.cpu, "cpuacct": &h.cpuacct}
	for controller, path := range paths {
		*path = pathBelowMount(mounts, controller, own[controller])
		if *path == "" {
			return nil, &UnavailableError{
				fmt.Errorf("the %s controller is not mounted under %s", controller, mountpoint),
				"mount it, or boot with systemd.unified_cgroup_hierarchy=1",
			}
		}
	}
	return h, nil
}

// pathBelowMount returns where a group is below its controller's mount, or "" if no mount shows it.
func pathBelowMount(mounts []*mountinfo.Info, controller, group string) string {
	// Of two mounts in one place, the later hides the earlier.
	for _, m := range slices.Backward(mounts) {
		hasController := slices.Contains(strings.Split(m.VFSOptions, ","), controller)
		if !hasController || filepath.Dir(m.Mountpoint) != mountpoint {
			continue
		}
		// In a container the top of the mount is itself a group, which the group's path repeats.
		rel, err := filepath.Rel(m.Root, group)
		if err == nil && filepath.IsLocal(rel) {
			return filepath.Join("/", rel)
		}
	}
	return ""
}

func v1Dir(controller string, path ...string) string {
	return filepath.Join(mountpoint, controller, filepath.Join(path...))
}

func (h v1) dirs() []string {
	return []string{
		v1Dir("memory", h.memory),
		v1Dir("pids", h.pids),
		v1Dir("cpu", h.cpu),
		v1Dir("cpuacct", h.cpuacct),
	}
}

func (h v1) limit(name string, l Limits) error {
	memory := v1Dir("memory", h.memory, name)
	r := specs.LinuxResources{
		Memory: &specs.LinuxMemory{Limit: &l.MemoryBytes},
		Pids:   &specs.LinuxPids{Limit: &l.Processes},
		CPU:    &specs.LinuxCPU{Period: new(uint64(cpuPeriod)), Quota: new(h.cpuQuota(l.CPUs))},
	}
	want := []ceiling{
		{memory, "memory.limit_in_bytes", l.MemoryBytes},
		{v1Dir("pids", h.pids, name), "pids.max", l.Processes},
		{v1Dir("cpu", h.cpu, name), "cpu.cfs_quota_us", *r.CPU.Quota},
	}
	const swapFile = "memory.memsw.limit_in_bytes" // memory and swap together
	limitSwap, err := canLimitSwap(memory, swapFile)
	if err != nil {
		return err
	}
	if limitSwap {
		r.Memory.Swap = &l.MemoryBytes
		want = append(want, ceiling{memory, swapFile, l.MemoryBytes})
	}
	if err := h.create(name, &r); err != nil {
		return err
	}
	return readBack(want...)
}

// create goes on past a failure, so that the error names every controller that cannot be used.
func (h v1) create(name string, r *specs.LinuxResources) error {
	memoryErr := cgroup1.NewMemory(mountpoint).Create(filepath.Join(h.memory, name), r)
	// A parent's "pause instead of kill" is inherited.
	oomErr := write(v1Dir("memory", h.memory, name), "memory.oom_control", "0")
	pidsErr := cgroup1.NewPids(mountpoint).Create(filepath.Join(h.pids, name), r)
	cpuErr := cgroup1.NewCpu(mountpoint).Create(filepath.Join(h.cpu, name), r)
	cpuacctErr := os.MkdirAll(v1Dir("cpuacct", h.cpuacct, name), 0o755)
	return errors.Join(memoryErr, oomErr, pidsErr, cpuErr, cpuacctErr)
}

// cpuQuota stays within the ancestors' quotas, since v1 rejects a larger one.
func (h v1) cpuQuota(cpus float64) int64 {
	quota := int64(cpus * cpuPeriod)
	for path := h.cpu; ; path = filepath.Dir(path) {
		q, _ := readInt(v1Dir("cpu", path), "cpu.cfs_quota_us")
		period, _ := readInt(v1Dir("cpu", path), "cpu.cfs_period_us")
		if q > 0 && period > 0 {
			quota = min(quota, q*cpuPeriod/period)
		}
		if path == "/" {
			return quota
		}
	}
}

// start has this thread enter the group, fork and leave. v1 cannot clone into
// a group, and moving the child afterwards would let it run unlimited meanwhile.
func (h v1) start(name string, cmd *exec.Cmd) error {
	startErr := h.enterAndStart(name, cmd)
	// Even a failed move may have entered some of the controllers.
	leaveErr := h.moveThread(".")
	if startErr == nil && leaveErr != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return errors.Join(startErr, leaveErr)
}

func (h v1) enterAndStart(name string, cmd *exec.Cmd) error {
	if err := h.moveThread(name); err != nil {
		return err
	}
	return cmd.Start()
}

// moveThread writes 0, not the thread's id: that spares a system-wide lock costing an RCU grace period.
func (h v1) moveThread(name string) (err error) {
	for _, dir := range h.dirs() {
		err = errors.Join(err, write(filepath.Join(dir, name), "tasks", "0"))
	}
	return err
}

func (h v1) kill(name string) error {
	// Forbid new processes first, so that a fork bomb cannot outrun the loop.
	if err := write(v1Dir("pids", h.pids, name), "pids.max", "0"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	pids, err := readFields(v1Dir("memory", h.memory, name), "cgroup.procs")
	for _, field := range pids {
		if pid, _ := strconv.Atoi(field); pid > 0 && pid != os.Getpid() {
			_ = unix.Kill(pid, unix.SIGKILL) // it may have gone already
		}
	}
	return err
}

func (h v1) usage(name string) (Usage, error) {
	var m stats.Metrics
	memory := cgroup1.NewMemory(mountpoint, cgroup1.OptionalSwap(), cgroup1.IgnoreModules("kmem", "kmem.tcp"))
	if err := memory.Stat(filepath.Join(h.memory, name), &m); err != nil {
		return Usage{}, err
	}
	cpu, err := readInt(v1Dir("cpuacct", h.cpuacct, name), "cpuacct.usage")
	return Usage{
		PeakBytes: int64(m.GetMemory().GetUsage().GetMax()),
		CPU:       time.Duration(cpu),
		OOMKills:  m.GetMemoryOomControl().GetOomKill(),
	}, err
}
