package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"genie/quotas/cgroup"
)

// full runs each command under bubblewrap, in a cgroup of its own.
type full struct {
	cgroups func() (*cgroup.Parent, error)
}

func (full) isolation() Isolation { return Isolation{Name: "full", AnyCode: true} }

func (full) notEnforced() []string { return nil }

func (f full) ready() error {
	_, err := f.cgroups()
	return err
}

func (full) place(_, target string) string { return target }

// reach gives the namespace's one open port.
func (full) reach(string) string { return ProxyAddr }

func (f full) run(ctx context.Context, spec Spec, sh Program) (_ Outcome, err error) {
	parent, err := f.cgroups()
	if err != nil {
		return Outcome{}, err
	}
	group, err := parent.New(spec.Limits)
	if err != nil {
		return Outcome{}, err
	}
	defer func() { err = errors.Join(err, group.Close()) }()
	p, err := newProcess(spec, sh)
	if err != nil {
		return Outcome{}, err
	}
	defer p.close()

	began := time.Now()
	exited, err := p.start(group)
	if err != nil {
		return Outcome{}, err
	}
	stopWatching := watch(ctx, group, spec.Timeout)
	stopServing, setupErr := p.release(ctx, spec.Serve)
	<-exited //nolint:errcheck // exitStatus says the same
	out := Outcome{Exit: exitStatus(p.cmd), Wall: time.Since(began)}
	timeWasUp := stopWatching()
	stopServing()
	// A command that finished as the timer fired did finish.
	out.TimedOut = timeWasUp && out.Exit != 0

	if ctx.Err() != nil {
		return Outcome{}, context.Cause(ctx)
	}
	out.Usage, err = group.Usage()
	if err != nil {
		return Outcome{}, fmt.Errorf("read the cgroup's counters: %w", err)
	}
	if setupErr != nil && !out.TimedOut && out.OOMKills == 0 {
		return Outcome{}, diagnose(setupErr, p.complaint.String())
	}
	return out, nil
}

// watch kills the group when ctx ends or time is up. stop reports whether time was up.
func watch(ctx context.Context, group *cgroup.Group, timeout time.Duration) (stop func() bool) {
	var timer <-chan time.Time
	if timeout > 0 {
		timer = time.After(timeout)
	}
	done, result := make(chan struct{}), make(chan bool)
	go func() {
		timedOut := false
		select {
		case <-done:
			result <- false
			return
		case <-timer:
			timedOut = true
		case <-ctx.Done():
		}
		for {
			// On v1 a kill can miss a process that is being born, so it is repeated.
			_ = group.Kill()
			select {
			case <-done:
				result <- timedOut
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	}()
	return func() bool {
		close(done)
		return <-result
	}
}
