package quotas

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"genie/internal/waiting"
)

// lockedByte is a byte of a lock file.
type lockedByte struct {
	path   string
	offset int64
}

// claims has a mutex for each byte that this process wants. Only the goroutine that has it asks the kernel,
// so the others sleep, and none polls unless the byte is another process's.
var claims registry[lockedByte, chan struct{}]

// claim waits for this process's earlier claims on a byte. release may be called more than once.
func claim(ctx context.Context, b lockedByte) (release func(), err error) {
	mutex, done := claims.use(b, func() chan struct{} { return make(chan struct{}, 1) })
	release = sync.OnceFunc(func() {
		<-mutex
		done()
	})
	// A free byte is had even under a context that has ended, as for tidying up.
	select {
	case mutex <- struct{}{}:
		return release, nil
	default:
	}
	select {
	case mutex <- struct{}{}:
		return release, nil
	case <-ctx.Done():
		done()
		return nil, context.Cause(ctx)
	}
}

// wait locks one byte. A writer keeps its claim until it unlocks the byte or closes the file.
func (l lockFile) wait(ctx context.Context, kind int16, offset int64) error {
	if kind == unix.F_RDLCK {
		if locked, err := l.try(kind, offset); locked || err != nil {
			return err
		}
	}
	defer countIfLong(ctx, l.shared.path)()
	release, err := claim(ctx, lockedByte{l.shared.path, offset})
	if err != nil {
		return err
	}
	err = poll(ctx, func() (bool, error) { return l.try(kind, offset) })
	if err != nil || kind == unix.F_RDLCK {
		release()
		return err
	}
	l.claimed[offset] = release
	return nil
}

// unlock gives up a byte that [lockFile.wait] has locked for writing.
func (l lockFile) unlock(offset int64) error {
	_, err := l.try(unix.F_UNLCK, offset)
	l.claimed[offset]()
	return err
}

// longWait tells a wait for somebody's download from one for a moment's bookkeeping, which is no place in a line.
const longWait = time.Second

// countIfLong counts the request as waiting, from [longWait] on. A refusal ends ctx.
func countIfLong(ctx context.Context, line string) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(longWait, func() {
		if end, err := waiting.Begin(ctx, line); err == nil {
			<-stopped
			end()
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}
