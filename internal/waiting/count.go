package waiting

import (
	"context"
	"sync"
)

// Admit counts a request among those that wait, until leave is called. It fails only if mayRefuse is set.
type Admit func(mayRefuse bool) (leave func(), err error)

// request is one caller's request, which may wait for several things at once, and many times.
type request struct {
	admit  Admit
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	waits    int
	leave    func()
	admitted bool
	served   map[string]bool // by line
}

type requestKey struct{}

// Counted returns a context whose request counts with admit while it waits, and only then. A refusal ends the
// context, with that cause, so that it cannot be taken for the failure of one input.
func Counted(ctx context.Context, admit Admit) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	r := &request{admit: admit, cancel: cancel, served: map[string]bool{}}
	return context.WithValue(ctx, requestKey{}, r), func() { cancel(nil) }
}

// Begin says that the request has to wait in a line. So that work is not thrown away halfway, it is refused
// neither once it has been let wait, nor by a line that has served it before.
func Begin(ctx context.Context, line string) (end func(), err error) {
	r, counted := ctx.Value(requestKey{}).(*request)
	if !counted {
		return func() {}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waits == 0 {
		r.leave, err = r.admit(!r.admitted && !r.served[line])
		if err != nil {
			r.cancel(err)
			return nil, err
		}
		r.admitted = true
	}
	r.waits++
	return r.end, nil
}

func (r *request) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waits--
	if r.waits == 0 {
		r.leave()
	}
}

// Served says that the request has had a place in a line.
func Served(ctx context.Context, line string) {
	r, counted := ctx.Value(requestKey{}).(*request)
	if !counted {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.served[line] = true
}
