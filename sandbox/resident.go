package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"genie/quotas/cgroup"
)

// Resident is a command that stays in its sandbox and does one [Task] after another.
//
// It waits for task N, counted from 0, by opening the named pipe N in its inbox. It has
// the network only during a task. A Resident is for one goroutine at a time.
type Resident struct {
	group   *cgroup.Group
	process *process
	exited  chan struct{}
	inbox   *os.File
	proxy   *os.File // the listening socket, if the command has a network

	tasks int
	since time.Time    // when the first task is taken to have begun
	usage cgroup.Usage // at the end of the last task
}

// Task is one piece of a [Resident]'s work.
type Task struct {
	// Files are in the inbox during the task, each under the task's number, a dot and its Path.
	Files   []File
	Timeout time.Duration
	Serve   func(context.Context, net.Listener)
	// Done says when the task is over. It is over too if the command ends.
	Done <-chan struct{}
}

// Start starts a command that outlives ctx, and that finds its tasks in the folder inbox.
// Of the Spec's Timeout and Serve, it counts only whether there is a network.
func (r *Runner) Start(ctx context.Context, spec Spec, inbox string) (_ *Resident, err error) {
	if !r.Isolation().AnyCode {
		return nil, errors.New("only the full sandbox can keep a command")
	}
	sh, err := r.prepare(ctx, spec)
	if err != nil {
		return nil, err
	}
	parent, err := r.cgroups()
	if err != nil {
		return nil, err
	}
	res := &Resident{since: time.Now()}
	res.group, err = parent.New(spec.Limits)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, res.Close())
		}
	}()
	spec.Files = append([]File{{Path: inbox + "/.keep"}}, spec.Files...)
	res.process, err = newProcess(spec, sh)
	if err != nil {
		return nil, err
	}
	exited, err := res.process.start(res.group)
	if err != nil {
		return nil, err
	}
	res.exited = make(chan struct{})
	go func() {
		<-exited //nolint:errcheck // exitStatus says the same
		close(res.exited)
	}()
	defer watch(ctx, res.group, 0)()
	if err := res.release(spec, inbox); err != nil {
		return nil, err
	}
	return res, nil
}

// release opens the inbox before the command starts, while nothing can have put a link in its path.
func (r *Resident) release(spec Spec, inbox string) error {
	defer r.process.close()
	pid, err := r.process.enter()
	if err != nil {
		return err
	}
	if spec.Serve != nil {
		if r.proxy, err = socketInside(pid); err != nil {
			return fmt.Errorf("connect the proxy: %w", err)
		}
	}
	if err := r.process.built(); err != nil {
		return err
	}
	if r.inbox, err = os.Open(fmt.Sprintf("/proc/%d/root%s", pid, inbox)); err != nil {
		return fmt.Errorf("open the inbox: %w", err)
	}
	if err := r.addGate(0); err != nil {
		return err
	}
	return r.process.begin()
}

// Do hands the command a task, and waits until that is over. The Outcome has the task's own time, and the
// peak of memory since the start. After an error, or if the command has [Resident.Ended], only Close is left.
func (r *Resident) Do(ctx context.Context, t Task) (Outcome, error) {
	began := time.Now()
	if r.tasks == 0 {
		began = r.since
	}
	stopServing, err := r.serve(ctx, t.Serve)
	if err != nil {
		return Outcome{}, err
	}
	defer stopServing()
	withdraw, err := r.post(t.Files)
	if err != nil {
		return Outcome{}, fmt.Errorf("hand over a task: %w", err)
	}
	defer withdraw()

	var out Outcome
	stopWatching := watch(ctx, r.group, t.Timeout)
	select {
	case <-t.Done:
	case <-r.exited:
		out.Exit = exitStatus(r.process.cmd)
	}
	out.Wall = time.Since(began)
	timeWasUp := stopWatching()
	out.TimedOut = timeWasUp && out.Exit != 0
	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	before := r.usage
	if r.usage, err = r.group.Usage(); err != nil {
		return Outcome{}, fmt.Errorf("read the cgroup's counters: %w", err)
	}
	out.Usage = r.usage
	out.CPU -= before.CPU
	return out, nil
}

func (r *Resident) serve(ctx context.Context, serve func(context.Context, net.Listener)) (stop func(), err error) {
	if serve == nil || r.proxy == nil {
		return func() {}, nil
	}
	listener, err := net.FileListener(r.proxy)
	if err != nil {
		return nil, fmt.Errorf("connect the proxy: %w", err)
	}
	return serveOn(ctx, listener, serve), nil
}

// post writes the next task's files and opens its gate. The command may have changed the inbox, so no link is followed.
func (r *Resident) post(files []File) (withdraw func(), err error) {
	number := strconv.Itoa(r.tasks)
	r.tasks++
	names := []string{number}
	for _, f := range files {
		name := number + "." + f.Path
		names = append(names, name)
		file, err := r.open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		if err != nil {
			return nil, err
		}
		_, err = file.Write(f.Data)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
	}
	if err := r.addGate(r.tasks); err != nil {
		return nil, err
	}
	// Open at both ends, it does not wait for the command, and lets that pass whenever it comes.
	gate, err := r.open(number, unix.O_RDWR|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return func() {
		closeAll(gate)
		for _, name := range names {
			_ = unix.Unlinkat(int(r.inbox.Fd()), name, 0) // what stays goes with the sandbox
		}
	}, nil
}

func (r *Resident) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(int(r.inbox.Fd()), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

func (r *Resident) addGate(task int) error {
	return unix.Mkfifoat(int(r.inbox.Fd()), strconv.Itoa(task), 0o600)
}

// Ended reports whether the command has ended, after which all of its output has been written.
func (r *Resident) Ended() bool {
	select {
	case <-r.exited:
		return true
	default:
		return false
	}
}

// What a command may take between two tasks, to come to rest.
const (
	restingCPU   = 100 * time.Millisecond
	restingBytes = 16 << 20
)

// Rests reports whether the command is alive, and has done no work since its last task.
func (r *Resident) Rests() bool {
	now, err := r.group.Usage()
	return err == nil && !r.Ended() &&
		now.CPU-r.usage.CPU < restingCPU && now.PeakBytes-r.usage.PeakBytes < restingBytes
}

// Close ends the command. When it returns, none of its processes is left.
func (r *Resident) Close() error {
	// The inbox would keep the sandbox's files, and the memory that they take.
	closeAll(r.inbox, r.proxy)
	if r.process != nil {
		r.process.close()
	}
	err := r.group.Close()
	if err == nil && r.exited != nil {
		<-r.exited
	}
	return err
}
