package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"genie/internal/waiting"
)

// line bounds the evaluations and tools that wait: for a turn, a slot or a download. A request that waits for
// nothing takes no place. One thread or one sender may fill only a quarter, so neither can shut the others out.
type line struct {
	most, mostForOne int
	inFlight         atomic.Int64

	mu                 sync.Mutex
	total              int
	byThread, bySender tally
}

// tally counts by name. The empty name is nobody's, and is not counted.
type tally map[string]int

func (t tally) add(name string, n int) {
	t[name] += n
	if t[name] == 0 || name == "" {
		delete(t, name)
	}
}

func newLine(most int) *line {
	quarter := (most + 3) / 4 // rounded up
	return &line{most: most, mostForOne: max(quarter, 1), byThread: tally{}, bySender: tally{}}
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
	ctx, stop := waiting.Counted(waiting.For(ctx, sender, thread), func(mayRefuse bool) (func(), error) {
		return l.admit(sender, thread, mayRefuse)
	})
	defer stop()
	out, err = work(ctx)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, errBusy) {
		return out, cause
	}
	return out, err
}

func (l *line) admit(sender, thread string, mayRefuse bool) (leave func(), err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkRoom(sender, thread); err != nil && mayRefuse {
		return nil, err
	}
	l.add(sender, thread, 1)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.add(sender, thread, -1)
	}, nil
}

func (l *line) checkRoom(sender, thread string) error {
	switch {
	case l.byThread[thread] >= l.mostForOne:
		return fmt.Errorf("in this thread, %w", errBusy)
	case l.bySender[sender] >= l.mostForOne:
		return fmt.Errorf("from this sender, %w", errBusy)
	case l.total >= l.most:
		return errBusy
	}
	return nil
}

func (l *line) add(sender, thread string, n int) {
	l.total += n
	l.bySender.add(sender, n)
	l.byThread.add(thread, n)
}

// count is how many requests are running or waiting.
func (l *line) count() int { return int(l.inFlight.Load()) }
