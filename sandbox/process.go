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
	"slices"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"genie/quotas/cgroup"
)

// prelude runs inside the finished sandbox, before the command. It reports that
// set-up succeeded and waits for the worker's word on descriptor 3.
//
// bwrap arms --die-with-parent only at the end of its set-up; if the worker
// died before that, the echo fails and the command never starts.
// With XFSZ ignored, a file past its limit is a write error that the command can name.
const prelude = `trap '' XFSZ; ulimit -c 0 && ulimit -f "$0" && echo >&3 && read -r _ <&3 && exec "$@" 3>&-`

// process is one run of bwrap and the descriptors that lead to it.
type process struct {
	cmd       *exec.Cmd
	control   *os.File // our end of the prelude's descriptor
	hold      *os.File // bwrap starts no process in the sandbox until this is closed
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

func newProcess(spec Spec, sh Program) (_ *process, err error) {
	bwrap, err := lookPath("bwrap")
	if err != nil {
		return nil, err
	}
	//nolint:noctx // cancelling must kill the whole cgroup, not this process alone
	p := &process{cmd: exec.Command(bwrap)}
	defer func() {
		if err != nil {
			p.close()
		}
	}()
	// The first to be passed, so it is descriptor 3.
	p.control, _, err = p.channel()
	if err != nil {
		return nil, err
	}
	var holdFD, infoFD string
	p.hold, holdFD, err = p.channel()
	if err != nil {
		return nil, err
	}
	p.info, infoFD, err = p.channel()
	if err != nil {
		return nil, err
	}
	args, err := bwrapArgs(spec, sh, p.data)
	if err != nil {
		return nil, err
	}
	command := slices.Concat([]string{shell, "-c", prelude, fileBlocks(spec.MaxFileBytes)}, spec.Argv)
	p.cmd.Args = slices.Concat(p.cmd.Args, args, []string{"--block-fd", holdFD, "--info-fd", infoFD, "--"}, command)
	p.cmd.Env = []string{}
	p.cmd.Dir = "/"
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = spec.Stdin, spec.Stdout, &p.complaint
	if _, direct := spec.Stderr.(*os.File); direct {
		p.cmd.Stderr = spec.Stderr // it may be a terminal, or the same file as stdout
	} else if spec.Stderr != nil {
		p.cmd.Stderr = io.MultiWriter(&p.complaint, spec.Stderr)
	}
	// Its own session keeps it from the terminal, and leaves Ctrl-C to the worker.
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return p, nil
}

// fileBlocks spells a limit on a file's size for ulimit. Zero is none.
func fileBlocks(maxBytes int64) string {
	if maxBytes == 0 {
		return "unlimited"
	}
	return strconv.FormatInt(maxBytes/512+1, 10)
}

// pass hands f to bwrap and returns its number there.
func (p *process) pass(f *os.File) string {
	p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, f)
	return strconv.Itoa(2 + len(p.cmd.ExtraFiles))
}

func (p *process) channel() (ours *os.File, theirs string, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, "", fmt.Errorf("socketpair: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "sandbox"), p.pass(os.NewFile(uintptr(fds[1]), "worker")), nil
}

func (p *process) data(b []byte) (string, error) {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return "", fmt.Errorf("memfd_create: %w", err)
	}
	f := os.NewFile(uintptr(fd), "data")
	number := p.pass(f)
	_, err = f.WriteAt(b, 0)
	return number, err
}

func (p *process) start(group *cgroup.Group) (<-chan error, error) {
	exited, err := group.Start(p.cmd)
	// Without our copies, a bwrap that dies reads as end of file.
	closeAll(p.cmd.ExtraFiles...)
	return exited, err
}

// release connects the network while bwrap is still mounting, then lets the
// command start. On an error the prelude gets no word, so bwrap ends by itself.
func (p *process) release(ctx context.Context, serve func(context.Context, net.Listener)) (stop func(), err error) {
	defer closeAll(p.control, p.hold)
	stop = func() {}
	pid, err := p.enter()
	if err != nil {
		return stop, err
	}
	if serve != nil {
		listener, err := listenInside(pid)
		if err != nil {
			return stop, fmt.Errorf("connect the proxy: %w", err)
		}
		stop = serveOn(ctx, listener, serve)
	}
	// The word is given ahead, so that the prelude need not wait for it.
	return stop, errors.Join(p.begin(), p.built())
}

// enter returns the id of the sandbox's first process, and lets that go on.
func (p *process) enter() (pid int, err error) {
	var info struct {
		PID int `json:"child-pid"`
	}
	if err := json.NewDecoder(p.info).Decode(&info); err != nil {
		return 0, fmt.Errorf("create the namespaces: %w", err)
	}
	// The command inherits the score, so it is the victim, and not the worker, when a parent cgroup runs out of memory.
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", info.PID), []byte("1000"), 0); err != nil {
		return 0, fmt.Errorf("mark the sandbox as the first to be killed: %w", err)
	}
	closeAll(p.hold)
	return info.PID, nil
}

// built waits for the prelude's report.
func (p *process) built() error {
	if _, err := p.control.Read(make([]byte, 1)); err != nil {
		return fmt.Errorf("build the sandbox: %w", err)
	}
	return nil
}

// begin gives the prelude its word.
func (p *process) begin() error {
	if _, err := p.control.WriteString("\n"); err != nil {
		return fmt.Errorf("start the command: %w", err)
	}
	return nil
}

func serveOn(ctx context.Context, l net.Listener, serve func(context.Context, net.Listener)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		serve(ctx, l)
	}()
	return func() {
		cancel()
		<-done
	}
}

func exitStatus(cmd *exec.Cmd) int {
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

func (p *process) close() {
	closeAll(p.cmd.ExtraFiles...)
	closeAll(p.control, p.hold, p.info)
}

// closeAll tolerates files that are nil or closed already.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

const maxComplaintBytes = 2048

// head keeps the start of stderr, which is bwrap's own if set-up fails.
type head struct{ buf bytes.Buffer }

func (h *head) Write(p []byte) (int, error) {
	room := maxComplaintBytes - h.buf.Len()
	h.buf.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (h *head) String() string { return string(bytes.TrimSpace(h.buf.Bytes())) }
