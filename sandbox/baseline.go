package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// NotEnforced names the limits that this Runner cannot hold against a command that tries to pass them.
func (r *Runner) NotEnforced() []string {
	if !r.opts.Baseline {
		return nil
	}
	lacking := []string{"memory", "processes", "cpu", "disk", "egress", "namespaces"}
	if landlockVersion() < minLandlock {
		lacking = append(lacking, "files")
	}
	return lacking
}

// Baseline reports whether commands run without namespaces and cgroups.
func (r *Runner) Baseline() bool { return r.opts.Baseline }

// Show returns a mount of a host path. The baseline cannot move one, so callers use the Target that they get.
func (r *Runner) Show(source, target string) Mount {
	if r.opts.Baseline {
		target, _ = filepath.Abs(source) // it fails only when the state cannot be reached either
	}
	return Mount{Source: source, Target: target}
}

// limited sets the resource limits, which are for each process alone. A shell counts data in KiB.
const limited = `trap '' XFSZ; ulimit -c 0 && ulimit -f "$0" && ulimit -d "$1" && ulimit -t "$2" && shift 2 && exec "$@"`

// runBaseline runs a command with a clean environment, the timeout, resource limits
// and, where the kernel has it, Landlock. The proxy is only offered, on the host's loopback.
func (r *Runner) runBaseline(ctx context.Context, spec Spec) (_ Outcome, err error) {
	sh, err := r.Program(ctx, shell)
	if err != nil {
		return Outcome{}, err
	}
	s, err := newScratch(r.opts.ScratchDir, spec)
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
		defer serveOn(ctx, l, spec.Serve)()
		proxy = l.Addr().String()
	}
	memory, seconds := spec.Limits.MemoryBytes, "unlimited"
	if spec.Timeout > 0 {
		// It ends a process that outlives a killed worker, and comes later than the timer could.
		seconds = fmt.Sprint(int(spec.Timeout.Seconds()+2) * runtime.NumCPU())
	}
	// The kernel's limit counts what is only reserved, so it is set well above the one that is watched.
	args := []string{"-c", limited, fileBlocks(spec), fmt.Sprint((2*memory + 1<<30) >> 10), seconds}
	cmd := exec.Command(shell, append(args, spec.Argv...)...) //nolint:noctx // cancelling must kill the whole process group
	cmd.Env = append(environment(s.home(), s.bin(), proxy), "TMPDIR="+s.home(), "NIX_CONF_DIR="+s.bin())
	cmd.Env, cmd.Dir = append(cmd.Env, spec.Env...), s.home()
	if spec.Dir != "" {
		cmd.Dir = spec.Dir
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Stdin, spec.Stdout, spec.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}

	type ending struct {
		Outcome
		err error
	}
	ended := make(chan ending)
	go onSpareThread(func() {
		var e ending
		if e.err = errors.Join(sealInherited(), restrictThread(s.visible(spec, sh))); e.err == nil {
			e.err = cmd.Start()
		}
		if e.err == nil {
			e.Outcome = supervise(ctx, cmd, spec, s)
		}
		ended <- e
	})
	e := <-ended
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	e.Root = s.place("/")
	return e.Outcome, e.err
}

// onSpareThread runs f on a thread that ends with it, which the main thread would not.
func onSpareThread(f func()) {
	if runtime.LockOSThread(); unix.Gettid() != os.Getpid() {
		f()
		return
	}
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() { onSpareThread(f); close(done) }()
	<-done
}

// How often a command's memory and files are measured.
const memoryInterval, diskInterval = 10 * time.Millisecond, 200 * time.Millisecond

// supervise stands in for the cgroup: it is the worker's own measure that ends a command for its memory.
func supervise(ctx context.Context, cmd *exec.Cmd, spec Spec, s *scratch) (out Outcome) {
	began, pid, exited := time.Now(), cmd.Process.Pid, make(chan struct{})
	go func() {
		// It is not reaped yet, so that its group's number cannot pass to another.
		for errors.Is(unix.Waitid(unix.P_PID, pid, nil, unix.WEXITED|unix.WNOWAIT, nil), unix.EINTR) {
			continue
		}
		close(exited)
	}()
	var written int64
	for running, tick, slowTick := true, time.Tick(memoryInterval), time.Tick(diskInterval); running; {
		select {
		case <-slowTick:
			written = s.written()
		case <-tick:
			if out.PeakBytes = max(out.PeakBytes, resident(pid)+written); out.PeakBytes > spec.Limits.MemoryBytes {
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
	out.Exit, out.Wall, out.CPU = exitStatus(cmd), time.Since(began), cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()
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
