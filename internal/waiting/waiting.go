// Package waiting carries, in a request's context, whom its work is for and the lines in which it waits, down to
// the places that fetch and run programs. Under a context with no lines, such as maintenance has, nothing waits.
//
// Places are taken in one order, so that no two requests can wait for each other: a thread's turn, the mutex of
// an origin, a place to fetch, the mutex of a mirror, a place to look up or one for local work.
package waiting

import (
	"context"
	"crypto/rand"

	"genie/internal/fault"
	"genie/internal/threadid"
)

// CheckSender holds a sender's name to the limit that it has in a transcript.
func CheckSender(sender string) error {
	if len(sender) > threadid.MaxBytes {
		return fault.BadRequest.Errorf("sender may have at most %d bytes", threadid.MaxBytes)
	}
	return nil
}

type senderKey struct{}

// For returns a context whose work is the sender's. With no sender it is that of whomever ctx names already,
// or else the thread's, or else of a sender who has nothing else.
func For(ctx context.Context, sender, thread string) context.Context {
	switch {
	case sender != "":
		return context.WithValue(ctx, senderKey{}, "sender "+sender)
	case Sender(ctx) != "":
		return ctx
	case thread != "":
		return context.WithValue(ctx, senderKey{}, "thread "+thread)
	}
	return context.WithValue(ctx, senderKey{}, "request "+rand.Text())
}

// Sender is the name under which the work takes turns with others'.
func Sender(ctx context.Context) string {
	name, _ := ctx.Value(senderKey{}).(string)
	return name
}

// Line waits for a place. If none is free at once, it first calls beforeWaiting.
type Line func(ctx context.Context, beforeWaiting func()) (leave func(), err error)

// Lines bound the work that is done outside an evaluation's slot. A nil one has room for all.
type Lines struct{ Fetch, LookUp, Local Line }

type linesKey struct{}

// In returns a context whose work waits in the lines.
func In(ctx context.Context, lines Lines) context.Context {
	return context.WithValue(ctx, linesKey{}, lines)
}

func linesOf(ctx context.Context) Lines {
	lines, _ := ctx.Value(linesKey{}).(Lines)
	return lines
}

// wait is a call of l, which may be nil.
func (l Line) wait(ctx context.Context, beforeWaiting func()) (leave func(), err error) {
	if l == nil {
		return func() {}, nil
	}
	return l(ctx, beforeWaiting)
}

// ToLookUp waits for a place to ask a server what a name stands for. Downloads cannot take these places.
func ToLookUp(ctx context.Context) (leave func(), err error) {
	return linesOf(ctx).LookUp.wait(ctx, func() {})
}

// ToFetch waits for a place to download. Its holder must not ask for a second.
func ToFetch(ctx context.Context) (leave func(), err error) {
	return ToFetchHolding(ctx, func() {})
}

// ToFetchHolding is [ToFetch] for the holder of a mutex. If no place is free at once, it first calls unlock.
func ToFetchHolding(ctx context.Context, unlock func()) (leave func(), err error) {
	return linesOf(ctx).Fetch.wait(ctx, unlock)
}

// Locally runs heavy work once there is a place for it, which serves for all that work does with its context.
// The work must not fetch, or wait for what does: others would then be waiting for a stranger's server.
func Locally(ctx context.Context, work func(context.Context) error) error {
	leave, err := linesOf(ctx).Local.wait(ctx, func() {})
	if err != nil {
		return err
	}
	defer leave()
	return work(In(ctx, Lines{}))
}
