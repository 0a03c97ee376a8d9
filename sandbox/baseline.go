package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"genie/internal/sidethread"
)

const baselineName = "baseline"

// baseline runs a command with a clean environment, the timeout, resource limits
// and, where the kernel has it, Landlock. The proxy is only offered, on the host's loopback.
type baseline struct{ scratchDir string }

func (baseline) isolation() Isolation { return Isolation{Name: baselineName, Root: BaselineRoot} }

func (baseline) notEnforced() []string {
	lacking := []string{"memory", "processes", "cpu", "disk", "egress", "namespaces"}
	if landlockVersion() < minLandlock {
		lacking = append(lacking, "files")
	}
	return lacking
}

func (baseline) ready() error { return nil }

// place leaves a path where it is, since there is no mount namespace in which to move it.
func (baseline) place(source, _ string) string {
	path, _ := filepath.Abs(source) // it fails only when the state cannot be reached either
	return path
}

// reach changes nothing, since the command shares the host's network.
func (baseline) reach(hostport string) string { return hostport }

func (b baseline) run(ctx context.Context, spec Spec, sh Program) (_ Outcome, err error) {
	s, err := newScratch(b.scratchDir, spec)
	if err != nil {
		return Outcome{}, fmt.Errorf("make a folder for the run: %w", err)
	}
	defer func() { err = errors.Join(err, s.remove()) }()

	proxy := ""
	if spec.Serve != nil {
		l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return Outcome{}, err
		}
		stopServing := serveOn(ctx, l, spec.Serve)
		defer stopServing()
		proxy = l.Addr().String()
	}
	cmd := limitedCommand(spec, s, proxy)

	// Landlock binds a thread and its children for good, so the command gets a thread that is then thrown away.
	// It is watched from this one, which can still read /proc.
	started, ended := make(chan error), make(chan struct{})
	defer close(ended)
	sidethread.Go(func() (reusable bool) {
		err := restrictThread(s.visible(spec, sh))
		if err == nil {
			err = cmd.Start()
		}
		started <- err
		<-ended // the command would die with this thread
		return false
	})
	var out Outcome
	err = <-started
	if err == nil {
		out = supervise(ctx, cmd, spec, s)
	}
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	out.Root = s.place("/")
	return out, err
}

// limited sets the resource limits, which are for each process alone. A shell counts data in KiB.
const limited = `trap '' XFSZ; ulimit -c 0 && ulimit -f "$0" && ulimit -d "$1" && ulimit -t "$2" &&
shift 2 && exec "$@"`

func limitedCommand(spec Spec, s *scratch, proxy string) *exec.Cmd {
	// With no mount to write to, every file is in the scratch folder, and counts as memory.
	maxFileBytes := spec.MaxFileBytes
	if maxFileBytes == 0 && !slices.ContainsFunc(spec.Mounts, func(m Mount) bool { return m.Writable }) {
		maxFileBytes = spec.Limits.MemoryBytes
	}
	// The kernel's limit counts what is only reserved, so it is set well above the one that is watched.
	dataKiB := (2*spec.Limits.MemoryBytes + 1<<30) >> 10
	cpuSeconds := "unlimited"
	if spec.Timeout > 0 {
		// It ends a process that outlives a killed worker, and comes later than the timer could.
		cpuSeconds = fmt.Sprint(int(spec.Timeout.Seconds()+2) * runtime.NumCPU())
	}
	args := []string{"-c", limited, fileBlocks(maxFileBytes), fmt.Sprint(dataKiB), cpuSeconds}
	//nolint:noctx // cancelling must kill the whole process group
	cmd := exec.Command(shell, append(args, spec.Argv...)...)

	// In place of namespaces, which would hide the host's /tmp and /etc, and stop git's protocols that know no proxy.
	standIns := []string{
		"TMPDIR=" + s.home(), "NIX_CONF_DIR=" + s.bin(), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file:http:https",
	}
	cmd.Env = slices.Concat(environment(s.home(), s.bin(), proxy), standIns, spec.Env)
	cmd.Dir = cmp.Or(spec.Dir, s.home())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Stdin, spec.Stdout, spec.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	return cmd
}

// How often a command's memory and files are measured.
const memoryInterval, diskInterval = 10 * time.Millisecond, 200 * time.Millisecond

// supervise stands in for the cgroup: it is the worker's own measure that ends a command for its memory.
func supervise(ctx context.Context, cmd *exec.Cmd, spec Spec, s *scratch) Outcome {
	began := time.Now()
	pid := cmd.Process.Pid
	exited := make(chan struct{})
	go func() {
		// It is not reaped yet, so that its group's number cannot pass to another.
		for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
		close(exited)
	}()

	var out Outcome
	var written int64
	memoryTick, diskTick := time.Tick(memoryInterval), time.Tick(diskInterval)
	for running := true; running; {
		select {
		case <-diskTick:
			written = s.written()
		case <-memoryTick:
			out.PeakBytes = max(out.PeakBytes, resident(pid)+written)
			if out.PeakBytes > spec.Limits.MemoryBytes {
				out.OOMKills = 1
			}
			out.TimedOut = spec.Timeout > 0 && time.Since(began) > spec.Timeout
			running = out.OOMKills == 0 && !out.TimedOut
		case <-exited:
			running = false
		case <-ctx.Done():
			running = false
		}
	}
	_ = unix.Kill(-pid, unix.SIGKILL) // there may be nobody left
	<-exited
	_ = cmd.Wait() // the state says the same
	out.Exit = exitStatus(cmd)
	out.Wall = time.Since(began)
	out.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	out.TimedOut = out.TimedOut && out.Exit != 0
	return out
}

// resident is the memory that a process holds and no file backs, or 0 if it has gone.
func resident(pid int) int64 {
	var size, all, shared int64
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/statm")
	_, _ = fmt.Sscan(string(data), &size, &all, &shared)
	return (all - shared) * int64(os.Getpagesize())
}
