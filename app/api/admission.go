package api

import (
	"errors"
	"fmt"
	"sync"
)

var errBusy = errors.New("too many requests are waiting (eval.maxQueued); try again shortly")

// admission bounds a line. One thread may fill only a quarter of it, so that it cannot shut the others out.
type admission struct {
	most, mostPerThread int

	mu       sync.Mutex
	total    int
	byThread map[string]int
}

func newAdmission(running, waiting int) *admission {
	quarter := (waiting + 3) / 4 // rounded up
	return &admission{most: running + waiting, mostPerThread: 1 + quarter, byThread: map[string]int{}}
}

func (a *admission) enter(thread string) (leave func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.total >= a.most {
		return nil, errBusy
	}
	if thread != "" && a.byThread[thread] >= a.mostPerThread {
		return nil, fmt.Errorf("in this thread, %w", errBusy)
	}
	a.total++
	a.byThread[thread]++
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.total--
		a.byThread[thread]--
		if a.byThread[thread] == 0 {
			delete(a.byThread, thread)
		}
	}, nil
}

func (a *admission) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.total
}
