package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"genie/internal/waiting"
)

// line bounds the evaluations and tools that wait: for a turn, a slot or a download. A request that waits for
// nothing takes no place. One thread or one sender may fill only a quarter, and when several have filled it all,
// whoever has most gives a place up to a newcomer.
type line struct {
	most, mostForOne int
	inFlight         atomic.Int64

	mu      sync.Mutex
	waiters []*waiter // in arrival order
}

// waiter is a request, for the length of one wait.
type waiter struct {
	sender    string // as [waiting.Sender] names it
	thread    string // may be empty
	mayRefuse bool
	refuse    context.CancelCauseFunc
}

func newLine(most int) *line {
	quarter := (most + 3) / 4 // rounded up
	return &line{most: most, mostForOne: max(quarter, 1)}
}

// inLine does a request's work, which fails with [errBusy] if it has to wait and there is no room.
func inLine[Out any](
	ctx context.Context, l *line, sender, thread string, work func(context.Context) (Out, error),
) (out Out, err error) {
	if err := waiting.CheckSender(sender); err != nil {
		return out, err
	}
	l.inFlight.Add(1)
	defer l.inFlight.Add(-1)
	ctx, refuse := context.WithCancelCause(waiting.For(ctx, sender, thread))
	defer refuse(nil)
	sender = waiting.Sender(ctx)
	ctx, stop := waiting.Counted(ctx, func(mayRefuse bool) (func(), error) {
		return l.admit(&waiter{sender: sender, thread: thread, mayRefuse: mayRefuse, refuse: refuse})
	})
	defer stop()
	out, err = work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errBusy) {
		return out, cause
	}
	return out, err
}

func (l *line) admit(w *waiter) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.mayRefuse {
		if err := l.makeRoom(w); err != nil {
			return nil, err
		}
	}
	l.waiters = append(l.waiters, w)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(w)
	}, nil
}

func (l *line) remove(w *waiter) {
	l.waiters = slices.DeleteFunc(l.waiters, func(other *waiter) bool { return other == w })
}

// makeRoom fails if the newcomer is the one to be refused.
func (l *line) makeRoom(newcomer *waiter) error {
	inThread, bySender := 0, map[string]int{}
	for _, w := range l.waiters {
		bySender[w.sender]++
		if w.thread != "" && w.thread == newcomer.thread {
			inThread++
		}
	}
	switch {
	case inThread >= l.mostForOne:
		return fmt.Errorf("in this thread, %w", errBusy)
	case bySender[newcomer.sender] >= l.mostForOne:
		return fmt.Errorf("from this sender, %w", errBusy)
	case len(l.waiters) < l.most:
		return nil
	}
	// Only from a sender who would still have as many as the newcomer's, or the two would just change places.
	most := bySender[newcomer.sender] + 1
	var displaced *waiter
	for _, w := range slices.Backward(l.waiters) {
		if w.mayRefuse && bySender[w.sender] > most {
			displaced, most = w, bySender[w.sender]
		}
	}
	if displaced == nil {
		return errBusy
	}
	l.remove(displaced)
	displaced.refuse(fmt.Errorf("its place went to a sender who had fewer, since %w", errBusy))
	return nil
}

// count is how many requests are running or waiting.
func (l *line) count() int { return int(l.inFlight.Load()) }
