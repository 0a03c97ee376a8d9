package waiting

import (
	"context"
	"errors"
	"testing"

	"genie/internal/testbed"
)

var errFull = errors.New("full")

// room counts requests, and refuses those that it may while it is full.
type room struct {
	full    bool
	waiting int
}

func (r *room) request(t *testing.T) context.Context {
	t.Helper()
	ctx, stop := Counted(t.Context(), func(mayRefuse bool) (func(), error) {
		if r.full && mayRefuse {
			return nil, errFull
		}
		r.waiting++
		return func() { r.waiting-- }, nil
	})
	t.Cleanup(stop)
	return ctx
}

func TestARequestCountsOnceAndOnlyWhileItWaits(t *testing.T) {
	var r room
	ctx := r.request(t)
	first, err := Begin(ctx, "fetches")
	testbed.Check(t, err)
	second, err := Begin(ctx, "fetches")
	testbed.Check(t, err)
	first()
	during := r.waiting
	second()
	if during != 1 || r.waiting != 0 {
		t.Errorf("%d waited, and then %d", during, r.waiting)
	}
	r.full = true
	if _, err := Begin(ctx, "slots"); err != nil || r.waiting != 1 {
		t.Errorf("one that had waited before: %v, with %d waiting", err, r.waiting)
	}
}

func TestOnlyALineThatHasNotServedARequestRefusesIt(t *testing.T) {
	r := room{full: true}
	for line, want := range map[string]error{"slots": nil, "fetches": errFull} {
		ctx := r.request(t)
		Served(ctx, "slots")
		if _, err := Begin(ctx, line); !errors.Is(err, want) || !errors.Is(context.Cause(ctx), want) {
			t.Errorf("%s: %v, and the context has %v", line, err, context.Cause(ctx))
		}
	}
}

func TestAThreadStandsForASenderAndCannotPassForOne(t *testing.T) {
	name := func(sender, thread string) string { return Sender(For(t.Context(), sender, thread)) }
	if name("a", "1") != name("a", "2") || name("a", "") != Sender(For(For(t.Context(), "a", ""), "", "1")) {
		t.Error("one sender has two names")
	}
	nobody := name("", "")
	if name("", "1") == name("", "2") || name("", "a") == name("a", "") || nobody == name("", "") {
		t.Error("two senders have one name")
	}
}
