// Package sidethread runs work that changes the kernel thread that it is on.
package sidethread

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Go runs f in a new goroutine on a locked thread, which is discarded if f returns false. It is never the
// main thread, which Go cannot discard, and to whose group cgroup v1 charges the whole process's memory.
func Go(f func() (reusable bool)) { go run(f) }

func run(f func() (reusable bool)) {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// While this goroutine holds the main thread, the next one must get another.
		defer runtime.UnlockOSThread()
		done := make(chan struct{})
		go func() {
			run(f)
			close(done)
		}()
		<-done
		return
	}
	reusable := f()
	if reusable {
		runtime.UnlockOSThread()
	}
}
