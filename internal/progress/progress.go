// Package progress carries "what is happening now" from slow steps to whoever
// is watching. With nobody watching, nothing is formatted.
package progress

import (
	"context"
	"fmt"
)

type key struct{}

// With returns a context whose progress goes to show. It may be called from
// several goroutines, with text that a stranger wrote.
func With(ctx context.Context, show func(string)) context.Context {
	return context.WithValue(ctx, key{}, show)
}

// Sayf reports the current step.
func Sayf(ctx context.Context, format string, args ...any) {
	if show, ok := ctx.Value(key{}).(func(string)); ok {
		show(fmt.Sprintf(format, args...))
	}
}

// Silence returns a context whose progress goes nowhere.
func Silence(ctx context.Context) context.Context { return context.WithValue(ctx, key{}, nil) }
