// Package fault says whose fault an error is, which decides the exit status.
// An error that carries no kind is the worker's own.
package fault

import (
	"errors"
	"fmt"
)

// Kind is a class of failure. Its value is the exit status.
type Kind int

// The kinds of failure.
const (
	Refused    Kind = 1 // the flake failed, or a check refused the content
	BadRequest Kind = 2 // bad request, usage or settings
	Limit      Kind = 3 // a limit or quota was hit
	Worker     Kind = 4 // the worker could not do its job
)

var kindNames = map[Kind]string{Refused: "refused", BadRequest: "bad_request", Limit: "limit", Worker: "worker"}

func (k Kind) String() string { return kindNames[k] }

type kindError struct {
	error
	kind Kind
}

func (e kindError) Unwrap() error { return e.error }

// Errorf is fmt.Errorf for an error of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return k.Wrap(fmt.Errorf(format, args...))
}

// Wrap gives err this kind. A nil error stays nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return kindError{err, k}
}

// KindOf returns the outermost kind in err's chain.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[kindError](err); ok {
		return e.kind
	}
	return Worker
}
