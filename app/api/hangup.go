package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// hangUpInterval is how soon a client that has half-closed a Unix socket is seen to have gone.
	hangUpInterval = 100 * time.Millisecond
	// tcpGrace is how long work goes on for a TCP client that sends no more, and may or may not be listening.
	tcpGrace = 2 * time.Second
)

var errHalfClosed = fmt.Errorf("the client closed its side of the connection, which over TCP counts as hanging up "+
	"after %s; keep it open until the answer has come, or use the socket", tcpGrace)

type connKey struct{}

// withConn is for [http.Server.ConnContext].
func withConn(ctx context.Context, c net.Conn) context.Context {
	if counted, ok := c.(*countedConn); ok {
		c = counted.Conn
	}
	return context.WithValue(ctx, connKey{}, c)
}

// untilHangUp gives each request a context that ends with work, or when its client has gone.
// The server's own ends as soon as the client sends no more, though it may be waiting for the answer.
func untilHangUp(work context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancelCause(context.WithoutCancel(r.Context()))
		defer cancel(nil)
		stopWatchingWork := context.AfterFunc(work, func() { cancel(context.Cause(work)) })
		defer stopWatchingWork()
		stopWatchingClient := context.AfterFunc(r.Context(), func() { cancel(awaitHangUp(ctx)) })
		defer stopWatchingClient()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// awaitHangUp returns when a client that sends no more has gone, or ctx ends. Its error is the cause to give.
func awaitHangUp(ctx context.Context) error {
	socket, overSocket := ctx.Value(connKey{}).(*net.UnixConn)
	if !overSocket {
		select {
		case <-ctx.Done():
		case <-time.After(tcpGrace):
		}
		return errHalfClosed
	}
	tick := time.Tick(hangUpInterval)
	for ctx.Err() == nil && !hasHungUp(socket) {
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
	return context.Canceled
}

// hasHungUp asks the kernel, which reports POLLHUP only once both directions are shut.
func hasHungUp(c syscall.Conn) bool {
	raw, err := c.SyscallConn()
	if err != nil {
		return true
	}
	var events int16
	err = raw.Control(func(fd uintptr) {
		asked := []unix.PollFd{{Fd: int32(fd)}}
		_, _ = unix.Poll(asked, 0) // if it is interrupted, the next call tells
		events = asked[0].Revents
	})
	return err != nil || events&unix.POLLHUP != 0
}
