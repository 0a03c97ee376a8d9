package quotas

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"genie/internal/testbed"
	"genie/internal/waiting"
)

func (l *line) polls() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.retry != nil
}

func descriptorsOf(path string) (n int) {
	file, _ := os.Stat(path)
	open, _ := filepath.Glob("/proc/self/fd/*")
	for _, fd := range open {
		if info, err := os.Stat(fd); err == nil && os.SameFile(file, info) {
			n++
		}
	}
	return n
}

func TestAThousandPlacesPollOnlyForAnotherProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue")
	for kind, join := range map[string]func(path string, n int) (*Place, error){
		"by arrival": func(path string, _ int) (*Place, error) { return Queue{path, 1}.Join(t.Context(), "") },
		"one sender": func(path string, _ int) (*Place, error) { return FairQueue{path, 1, 0}.Join(t.Context(), "a") },
		"many senders": func(path string, n int) (*Place, error) {
			return FairQueue{path, 1, 0}.Join(t.Context(), fmt.Sprint(n))
		},
	} {
		foreign, err := join(inProcess(1, path), -1)
		testbed.Check(t, err)
		var places []*Place
		for n := range 1000 {
			p, err := join(path, n)
			testbed.Check(t, err)
			places = append(places, p)
		}
		if !places[0].line.polls() || places[0].line != places[999].line {
			t.Errorf("%s: there should be one poller", kind)
		}
		if n := descriptorsOf(path); n != 2 {
			t.Errorf("%s: two processes have %d descriptors, which each child would have to close", kind, n)
		}
		foreign.Leave()
		testbed.Check(t, places[0].Wait(t.Context()))
		for n, p := range places {
			if !p.isSettled() || p.line.polls() || n < 999 && places[n+1].isSettled() {
				t.Fatalf("%s: place %d was not handed the slot, alone and with no poll", kind, n)
			}
			p.Leave()
		}
		if n := len(lines.entries) + descriptorsOf(path); n > 0 {
			t.Errorf("%s: %d lines or descriptors are left", kind, n)
		}
	}
}

// goroutinesIn counts those whose stack has a function of this package.
func goroutinesIn(function string) int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "genie/quotas."+function+"(")
}

func lockByte(ctx context.Context, path string) (unlock func(), err error) {
	lock, err := openLockFile(path)
	if err != nil {
		return nil, err
	}
	return lock.close, lock.wait(ctx, unix.F_WRLCK, 7)
}

func TestWaitersForAMutexPollOnlyForAnotherProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "locks")
	const waiters = 100
	for pollers, holder := range []string{path, inProcess(1, path)} {
		unlock, err := lockByte(t.Context(), holder)
		testbed.Check(t, err)
		var wg sync.WaitGroup
		for range waiters {
			wg.Go(func() {
				unlock, err := lockByte(t.Context(), path)
				if err != nil {
					t.Error(err)
					return
				}
				unlock()
			})
		}
		testbed.Eventually(t, "all but the pollers sleep", func() bool {
			return goroutinesIn("claim") == waiters-pollers && goroutinesIn("poll") == pollers
		})
		unlock()
		wg.Wait()
	}
}

func TestALongWaitForAMutexCanBeRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "locks")
	full := errors.New("the line is full")
	ctx, stop := waiting.Counted(t.Context(), func(bool) (func(), error) { return nil, full })
	defer stop()
	unlock, err := lockByte(ctx, path)
	testbed.Check(t, err)
	defer unlock()
	closeSecond, err := lockByte(ctx, path)
	defer closeSecond()
	if !errors.Is(err, full) {
		t.Error(err)
	}
}
