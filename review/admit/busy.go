package admit

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"genie/bank/hindsight"
	"genie/internal/progress"
)

const (
	// maxTries is how often a busy server is asked.
	maxTries = 3
	// shortWait is the most that a person is kept waiting between tries, and longWait the most for anyone.
	shortWait = 5 * time.Second
	longWait  = 2 * time.Minute
)

// call tries again, a few times, when a busy server says that it will soon be ready.
func call[Out, In any](ctx context.Context, x Index, method, path string, in *In) (out Out, err error) {
	try := ifSoonReady
	if x.callerRetries {
		try = once
	}
	err = try(ctx, func() (err error) {
		out, err = hindsight.Call[Out](ctx, x.Server, method, path, in)
		return err
	})
	if wait, busy := retryAfter(err); busy {
		return out, &busyError{wait: wait, answer: err}
	}
	return out, err
}

// busyError puts an answer of 503 in plain words.
type busyError struct {
	wait   time.Duration
	answer error
}

func (e *busyError) Error() string {
	return fmt.Sprintf("Hindsight is busy (503), and asks to be left alone for %d s", int(e.wait.Seconds()))
}

func (e *busyError) Unwrap() error { return e.answer }

func once(_ context.Context, ask func() error) error { return ask() }

func ifSoonReady(ctx context.Context, ask func() error) error { return retry(ctx, shortWait, ask) }

// whenReady waits for longer than a person would.
func whenReady(ctx context.Context, ask func() error) error { return retry(ctx, longWait, ask) }

func retry(ctx context.Context, longest time.Duration, ask func() error) error {
	for try := 1; ; try++ {
		err := ask()
		wait, busy := retryAfter(err)
		if !busy || wait > longest || try == maxTries {
			return err
		}
		progress.Sayf(ctx, "Hindsight is busy; wait %s", wait)
		if cancelled := pause(ctx, wait); cancelled != nil {
			return err // the server's answer says more
		}
	}
}

// retryAfter returns the wait that a busy server asks for, in seconds or as a date.
func retryAfter(err error) (wait time.Duration, busy bool) {
	answer, ok := errors.AsType[*hindsight.StatusError](err)
	if !ok || answer.Status != http.StatusServiceUnavailable {
		return 0, false
	}
	if seconds, err := strconv.ParseUint(answer.RetryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(answer.RetryAfter); err == nil {
		return max(time.Until(date), 0), true
	}
	return 0, false
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
