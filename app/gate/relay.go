package gate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"genie/internal/audit"
	"genie/internal/fault"
)

// relay carries lines between the backend and the runtime.
type relay struct {
	Gate
	dir              string
	backend, runtime lineWriter
	// greeting is the backend's initialize, once it has been sent.
	greeting    atomic.Pointer[message]
	initialised atomic.Bool
}

// lineWriter is written from both directions: each may answer its own sender.
type lineWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lineWriter) send(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, err := l.w.Write(append(slices.Clip(line), '\n'))
	return err
}

func eachLine(r io.Reader, f func(line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, MaxMessageBytes)
	for lines.Scan() {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		if err := f(lines.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fault.Limit.Errorf("a message is longer than the limit of %d MiB", MaxMessageBytes>>20)
	}
	return lines.Err()
}

var errHungUp = errors.New("the backend has hung up")

// tell sends the backend a line.
func (r *relay) tell(line []byte) error {
	if err := r.backend.send(line); err != nil {
		return fmt.Errorf("%w: %w", errHungUp, err)
	}
	return nil
}

// fromBackend ignores a runtime that has gone, since its exit status says more.
func (r *relay) fromBackend(ctx context.Context, line []byte) error {
	m, err := readMessage(line)
	if err != nil {
		return r.refuse(ctx, m, err)
	}
	line, err = r.Policy.govern(m, line, r.dir)
	if err != nil {
		return r.refuse(ctx, m, err)
	}
	switch m.method {
	case "initialize":
		r.greeting.Store(&m)
	case backendCommand:
		record, _ := recordOf(m, r.Screen)
		r.Host.Audit.Add(ctx, record)
	}
	_ = r.runtime.send(line)
	return nil
}

// refuse records a message from the backend that is not passed on, and answers it unless it is a notification.
func (r *relay) refuse(ctx context.Context, m message, why error) error {
	r.Host.Audit.Note(ctx, audit.Run, m.method, "refused", why.Error())
	if m.id == nil && m.method != "" {
		return nil
	}
	return r.tell(m.refusal("the message was not passed on: " + why.Error()))
}

func (r *relay) fromRuntime(ctx context.Context, line []byte) error {
	m, err := readMessage(line)
	if err != nil {
		// A more lenient backend might find a request for approval in it.
		r.Warn(fmt.Errorf("a line from the runtime was not passed on: %w: %.200q", err, line))
		return nil
	}
	if greeting := r.greeting.Load(); greeting != nil && m.method == "" && bytes.Equal(m.id, greeting.id) {
		r.initialised.Store(true)
	}
	a, asks := approvalOf(m.method)
	declined := asks && !slices.Contains(r.Policy.Approvals, a.kind)
	if record, ok := recordOf(m, r.Screen); ok {
		if declined {
			record.Outcome = "declined"
		} else if asks {
			record.Outcome = "forwarded"
		}
		r.Host.Audit.Add(ctx, record)
	}
	switch {
	case !declined:
		return r.tell(line)
	case a.decline == "":
		_ = r.runtime.send(m.refusal("the operator's policy declines this"))
	default:
		_ = r.runtime.send(m.answer("result", []byte(a.decline)))
	}
	return nil
}
