// Package gate stands between a backend and `codex app-server`.
//
// The runtime is confined as package agent confines any command, and has no
// configuration but the gate's. The operator's policy replaces the backend's on every
// thread and turn, and a request for approval that the policy does not allow never
// reaches the backend. Every other message passes byte for byte.
package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"genie/internal/agent"
	"genie/review/screen"
)

// Gate is the operator's choices.
type Gate struct {
	Host   agent.Host
	Policy Policy
	// AuthFile is the runtime's sign-in, and ConfigFile its own settings, such as its model. Both are optional.
	AuthFile, ConfigFile string
	InitTimeout          time.Duration

	Dir  string        // for the runtime's record of its threads
	Keep time.Duration // how long that lasts unused

	Screen *screen.Screen // keeps secrets out of the audit record
	Warn   func(error)
}

// Run runs the runtime until it ends. c's Stdin and Stdout lead to the backend.
func (g Gate) Run(ctx context.Context, c agent.Command) (agent.Result, error) {
	if err := g.furnish(&c); err != nil {
		return agent.Result{}, err
	}
	// A real pipe, so that the runtime's end is not kept waiting for the backend's next line.
	runtimeIn, toRuntime, err := os.Pipe()
	if err != nil {
		return agent.Result{}, err
	}
	defer toRuntime.Close()
	fromRuntime, runtimeOut := io.Pipe()
	r := &relay{Gate: g, dir: c.Dir, backend: lineWriter{w: c.Stdout}, runtime: lineWriter{w: toRuntime}}
	fromBackend := c.Stdin
	c.Stdin, c.Stdout = runtimeIn, runtimeOut

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(g.InitTimeout, func() { r.giveUp(stop) }).Stop()
	go func() {
		if err := eachLine(fromBackend, func(line []byte) error { return r.fromBackend(ctx, line) }); err != nil {
			stop(fmt.Errorf("from the backend: %w", err))
		}
		_ = toRuntime.Close()
	}()
	relayed := make(chan struct{})
	go func() {
		if err := eachLine(fromRuntime, func(line []byte) error { return r.fromRuntime(ctx, line) }); err != nil {
			stop(fmt.Errorf("from the runtime: %w", err))
		}
		close(relayed)
	}()
	defer context.AfterFunc(ctx, func() { _ = fromRuntime.Close() })()

	result, err := g.Host.Run(ctx, c)
	_, _ = runtimeIn.Close(), runtimeOut.Close()
	select {
	case <-relayed:
	case <-ctx.Done():
	}
	return result, cmp.Or(err, context.Cause(ctx))
}

// giveUp ends a runtime that has not initialised, and tells the backend why.
func (r *relay) giveUp(stop context.CancelCauseFunc) {
	if r.initialised.Load() {
		return
	}
	greeting := r.greeting.Load()
	if greeting == nil {
		stop(fmt.Errorf("the runtime has not initialised within %s (gate.initTimeout): the backend has not sent initialize", r.InitTimeout))
		return
	}
	late := fmt.Sprintf("the runtime has not initialised within %s (gate.initTimeout); check that the command is an app-server", r.InitTimeout)
	_ = r.backend.send(greeting.refusal(late)) // the exit status says it too
	stop(errors.New(late))
}
