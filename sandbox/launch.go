package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"genie/quotas/cgroup"
)

// gate runs inside the finished sandbox, before the command. It reports that
// set-up succeeded and waits for the worker's word on descriptor 3.
//
// bwrap arms --die-with-parent only at the end of its set-up; if the worker
// died before that, the echo fails and the command never starts. The score makes
// the command, not the worker, the victim when a parent cgroup runs out of memory.
// With XFSZ ignored, a file past its limit is a write error that the command can name.
const gate = `trap '' XFSZ; ulimit -c 0 && ulimit -f "$0" && echo 1000 >/proc/self/oom_score_adj &&
echo >&3 && read -r _ <&3 && exec "$@" 3>&-`

// launch is one bwrap process and the descriptors that lead to it.
type launch struct {
	cmd       *exec.Cmd
	control   *os.File // our end of the gate's descriptor
	info      *os.File // bwrap writes the sandbox's first pid here
	complaint head
}

// sealInherited keeps the descriptors that the worker itself was given from passing on to a sandbox.
var sealInherited = sync.OnceValue(func() error {
	open, err := os.ReadDir("/proc/self/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
})

func (r *Runner) prepare(ctx context.Context, spec Spec) (_ *launch, err error) {
	if err := sealInherited(); err != nil {
		return nil, err
	}
	bwrap, err := lookPath("bwrap")
	if err != nil {
		return nil, err
	}
	sh, err := r.Program(ctx, shell)
	if err != nil {
		return nil, err
	}
	//nolint:noctx // cancelling must kill the whole cgroup, not this process alone
	l := &launch{cmd: exec.Command(bwrap)}
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if l.control, _, err = l.channel(); err != nil {
		return nil, err
	}
	var infoFD string
	if l.info, infoFD, err = l.channel(); err != nil {
		return nil, err
	}
	args, err := bwrapArgs(spec, sh, l.data)
	if err != nil {
		return nil, err
	}
	l.cmd.Args = append(append(l.cmd.Args, args...), "--info-fd", infoFD, "--", shell, "-c", gate, fileBlocks(spec))
	l.cmd.Args = append(l.cmd.Args, spec.Argv...)
	l.cmd.Env = []string{}
	l.cmd.Dir = "/"
	l.cmd.Stdin, l.cmd.Stdout, l.cmd.Stderr = spec.Stdin, spec.Stdout, &l.complaint
	if _, direct := spec.Stderr.(*os.File); direct {
		l.cmd.Stderr = spec.Stderr // it may be a terminal, or the same file as stdout
	} else if spec.Stderr != nil {
		l.cmd.Stderr = io.MultiWriter(&l.complaint, spec.Stderr)
	}
	// Its own session keeps it from the terminal, and leaves Ctrl-C to the worker.
	l.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return l, nil
}

// fileBlocks is MaxFileBytes for ulimit.
func fileBlocks(spec Spec) string {
	if spec.MaxFileBytes == 0 {
		return "unlimited"
	}
	return strconv.FormatInt(spec.MaxFileBytes/512+1, 10)
}

// pass hands f to bwrap and returns its number there.
func (l *launch) pass(f *os.File) string {
	l.cmd.ExtraFiles = append(l.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(l.cmd.ExtraFiles))
}

func (l *launch) channel() (ours *os.File, theirs string, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, "", fmt.Errorf("socketpair: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "sandbox"), l.pass(os.NewFile(uintptr(fds[1]), "worker")), nil
}

func (l *launch) data(b []byte) (string, error) {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("memfd_create: %w", err)
	}
	f := os.NewFile(uintptr(fd), "data")
	number := l.pass(f)
	_, err = f.WriteAt(b, 0)
	return number, err
}

func (l *launch) start(group *cgroup.Group) (<-chan error, error) {
	exited, err := group.Start(l.cmd)
	// Without our copies, a bwrap that dies reads as end of file.
	closeAll(l.cmd.ExtraFiles...)
	return exited, err
}

// release connects the network while bwrap is still mounting, then lets the
// command start. On an error the gate is shut, so bwrap ends by itself.
func (l *launch) release(ctx context.Context, serve func(context.Context, net.Listener)) (stop func(), err error) {
	defer closeAll(l.control)
	stop = func() {}
	var info struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(l.info).Decode(&info); err != nil {
		return stop, fmt.Errorf("create the namespaces: %w", err)
	}
	if serve != nil {
		listener, err := listenInside(info.PID)
		if err != nil {
			return stop, fmt.Errorf("connect the proxy: %w", err)
		}
		stop = serveOn(ctx, listener, serve)
	}
	_, writeErr := l.control.WriteString("\n")
	_, readErr := l.control.Read(make([]byte, 1))
	if err := errors.Join(writeErr, readErr); err != nil {
		return stop, fmt.Errorf("build the sandbox: %w", err)
	}
	return stop, nil
}

func serveOn(ctx context.Context, l net.Listener, serve func(context.Context, net.Listener)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() { serve(ctx, l); close(done) }()
	return func() { cancel(); <-done }
}

func exitStatus(cmd *exec.Cmd) int {
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func (l *launch) close() {
	closeAll(l.cmd.ExtraFiles...)
	closeAll(l.control, l.info)
}

// closeAll tolerates files that are nil or closed already.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// head keeps the start of stderr, which is bwrap's own if set-up fails.
type head struct{ buf bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	h.buf.Write(p[:min(len(p), max(0, 2048-h.buf.Len()))])
	return len(p), nil
}

func (h *head) String() string { return string(bytes.TrimSpace(h.buf.Bytes())) }
