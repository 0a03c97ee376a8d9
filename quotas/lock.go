// Package quotas shares scarce things between processes: disk space, with the
// least recently used going first, and places in a queue, by arrival or by turns.
//
// Every claim is a kernel lock, so one whose holder dies comes free at once and
// there is never a stale lock file to clear.
package quotas

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// lockFile is one holder's use of an empty file whose bytes are locked. It excludes goroutines
// as well as processes (fcntl(2), "open file description locks"), and one file serves any number of names.
type lockFile struct{ *lockHolder } // a pointer, so that the exported types which have one can be compared

type lockHolder struct {
	shared  *descriptor
	own     map[int64]bool   // the bytes that it holds
	claimed map[int64]func() // what releases each of its [claims], by offset
	closed  atomic.Bool
	close   func() // gives up all of them; it may be called more than once
}

func openLockFile(path string) (lockFile, error) {
	shared, done, err := openDescriptor(path)
	if err != nil {
		return lockFile{&lockHolder{close: func() {}}}, err
	}
	l := lockFile{&lockHolder{shared: shared, own: map[int64]bool{}, claimed: map[int64]func(){}}}
	l.close = sync.OnceFunc(func() {
		l.closed.Store(true)
		l.unlockAll()
		done()
		for _, release := range l.claimed {
			release()
		}
	})
	return l, nil
}

// offsetOf maps a name to 62 bits, so that a range which starts there cannot overflow.
func offsetOf(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 2)
}

// try sets the lock on one byte, and reports false if another holder is in the way.
func (l lockFile) try(kind int16, offset int64) (bool, error) {
	l.shared.mu.Lock()
	defer l.shared.mu.Unlock()
	if l.closed.Load() {
		return false, fmt.Errorf("lock %s: %w", l.shared.path, os.ErrClosed)
	}
	return l.shared.set(l.own, kind, offset)
}

// find returns some byte in [from, to) that another holder has locked.
func (l lockFile) find(from, to int64) (offset int64, found bool, err error) {
	if from >= to {
		return 0, false, nil
	}
	l.shared.mu.Lock()
	defer l.shared.mu.Unlock()
	return l.shared.find(l.own, from, to)
}

func (l lockFile) unlockAll() {
	l.shared.mu.Lock()
	defer l.shared.mu.Unlock()
	for offset := range l.own {
		_, _ = l.shared.set(l.own, unix.F_UNLCK, offset) // it fails only if the kernel has no memory
	}
}

// The pause between polls doubles from the first to the longest.
const (
	firstPause   = 200 * time.Microsecond
	longestPause = 8 * time.Millisecond
)

// poll waits for what another process does. A blocking fcntl would be prompter, but cannot be cancelled.
func poll(ctx context.Context, done func() (bool, error)) error {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
