// Package gate stands between a backend and `codex app-server`.
//
// The runtime is confined as package agent confines any command, and has no
// configuration but the gate's. The owner's policy replaces the backend's on each of
// Codex's threads and turns, and a request for approval that the policy does not allow
// never reaches the backend. Every other message passes byte for byte.
//
// Like all of app, it is the programs' own and is not offered as a library.
package gate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"genie/app/agent"
	"genie/internal/fault"
	"genie/review/screen"
)

// Gate is the owner's choices.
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

// drainTimeout is how long a backend has to read what is left, once the runtime has been stopped.
const drainTimeout = 2 * time.Second

// Run runs the runtime until it ends. c's Stdin and Stdout lead to the backend.
func (g Gate) Run(ctx context.Context, c agent.Command) (agent.Result, error) {
	if err := g.prepareHome(&c); err != nil {
		return agent.Result{}, err
	}
	// Real pipes, so that the runtime's end waits for neither side of the backend.
	runtimeIn, toRuntime, err := os.Pipe()
	if err != nil {
		return agent.Result{}, err
	}
	defer runtimeIn.Close()
	defer toRuntime.Close()
	fromRuntime, runtimeOut, err := os.Pipe()
	if err != nil {
		return agent.Result{}, err
	}
	defer fromRuntime.Close()
	defer runtimeOut.Close()
	r := &relay{Gate: g, dir: c.Dir, backend: lineWriter{w: c.Stdout}, runtime: lineWriter{w: toRuntime}}
	fromBackend := c.Stdin
	c.Stdin, c.Stdout = runtimeIn, runtimeOut

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	initTimer := time.AfterFunc(g.InitTimeout, func() {
		if err := r.checkInitialised(); err != nil {
			stop(err)
		}
	})
	defer initTimer.Stop()
	go func() {
		if err := carry(ctx, "backend", fromBackend, r.fromBackend); err != nil {
			stop(err)
		}
		_ = toRuntime.Close()
		time.AfterFunc(g.InitTimeout, func() {
			stop(fmt.Errorf("%w, and the runtime has not ended within %s (gate.initTimeout)", errHungUp, g.InitTimeout))
		})
	}()
	relayed := make(chan struct{})
	go func() {
		if err := carry(ctx, "runtime", fromRuntime, r.fromRuntime); err != nil {
			stop(err)
		}
		close(relayed)
	}()

	var timeUp <-chan time.Time
	if c.Timeout > 0 {
		timeUp = time.After(c.Timeout)
	}
	result, err := g.Host.Run(ctx, c)
	_ = runtimeIn.Close()
	_ = runtimeOut.Close()
	if err == nil {
		select {
		case <-relayed:
			err = r.checkEnd(result.Exit)
		case <-timeUp:
			err = fault.Limit.Errorf(
				"timeout: the backend had not read the runtime's last messages at the time limit of %s", c.Timeout)
		case <-ctx.Done():
		}
	}
	if err == nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		r.reportFailure(relayed, err)
	}
	return result, err
}

// carry relays one side's lines until they end.
func carry(ctx context.Context, side string, from io.Reader, pass func(context.Context, []byte) error) error {
	err := eachLine(from, func(line []byte) error { return pass(ctx, line) })
	if err == nil || errors.Is(err, errHungUp) {
		return err
	}
	return fmt.Errorf("from the %s: %w", side, err)
}

// checkInitialised judges a runtime whose time to initialise is up.
func (r *relay) checkInitialised() error {
	if r.initialised.Load() {
		return nil
	}
	why := "check that the command is an app-server"
	if r.greeting.Load() == nil {
		why = "the backend has not sent initialize"
	}
	return fmt.Errorf("the runtime has not initialised within %s (gate.initTimeout); %s", r.InitTimeout, why)
}

// checkEnd judges a runtime that has ended by itself.
func (r *relay) checkEnd(exit int) error {
	if r.greeting.Load() == nil || r.initialised.Load() {
		return nil
	}
	return fmt.Errorf(
		"the runtime ended with status %d before it had initialised; check that the command is an app-server", exit)
}

// reportFailure lets the last messages through, and answers an initialize that the runtime did not.
func (r *relay) reportFailure(relayed <-chan struct{}, why error) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		<-relayed
		if greeting := r.greeting.Load(); greeting != nil && !r.initialised.Load() {
			_ = r.tell(greeting.refusal(why.Error())) // the exit status says it too
		}
	}()
	select {
	case <-said:
	case <-time.After(drainTimeout):
	}
}
