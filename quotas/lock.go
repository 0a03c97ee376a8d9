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
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// lockFile is an empty file whose byte ranges are locked. The locks belong to
// the descriptor (fcntl(2), "open file description locks"), so they exclude
// goroutines as well as processes, and one file serves any number of names.
type lockFile struct {
	f       *os.File
	claimed map[int64]func() // what releases each of its [claims], by offset
}

func openLockFile(path string) (lockFile, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	return lockFile{f: f, claimed: map[int64]func(){}}, err
}

// offsetOf maps a name to 62 bits, so that a range which starts there cannot overflow.
func offsetOf(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 2)
}

// try sets the lock on one byte, and reports false if another holder is in the way.
func (l lockFile) try(kind int16, offset int64) (bool, error) {
	err := unix.FcntlFlock(l.f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", l.f.Name(), err)
	}
	return true, nil
}

// find returns some byte in [from, to) that another holder has locked.
func (l lockFile) find(from, to int64) (offset int64, found bool, err error) {
	if from >= to {
		return 0, false, nil
	}
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if err := unix.FcntlFlock(l.f.Fd(), unix.F_OFD_GETLK, &probe); err != nil {
		return 0, false, fmt.Errorf("probe %s: %w", l.f.Name(), err)
	}
	return probe.Start, probe.Type != unix.F_UNLCK, nil
}

// close unlocks first, because a child between fork and exec shares the descriptor.
func (l lockFile) close() {
	_ = unix.FcntlFlock(l.f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	_ = l.f.Close()
	for _, release := range l.claimed {
		release()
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
