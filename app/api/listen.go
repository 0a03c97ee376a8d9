package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sync/semaphore"

	"genie/internal/fault"
)

// Addresses say where to listen.
type Addresses struct {
	Socket string
	TCP    string // none if empty
	Token  string // asked of every request over TCP
}

const (
	minTokenBytes  = 16
	maxSocketBytes = 107 // the size of sun_path
)

func listen(ctx context.Context, at Addresses) (listeners []net.Listener, release func(), err error) {
	if at.TCP != "" && len(at.Token) < minTokenBytes {
		return nil, nil, fault.BadRequest.Errorf(
			"--listen needs --token-file, with a token of at least %d characters", minTokenBytes)
	}
	if err := checkSocketPath(at.Socket); err != nil {
		return nil, nil, err
	}
	lock := flock.New(at.Socket + ".lock")
	socket, err := listenUnix(ctx, at.Socket, lock)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("--socket %s: %w", at.Socket, err), lock.Close())
	}
	release = func() {
		_ = socket.Close()
		_ = lock.Close()
	}
	if at.TCP == "" {
		return []net.Listener{socket}, release, nil
	}
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", at.TCP)
	if err != nil {
		release()
		return nil, nil, fmt.Errorf("--listen: %w", err)
	}
	return []net.Listener{socket, tcp}, release, nil
}

func checkSocketPath(path string) error {
	if len(path) > maxSocketBytes {
		return fault.BadRequest.Errorf(
			"the socket's path %s is longer than %d bytes; give a shorter --socket", path, maxSocketBytes)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return fault.BadRequest.Errorf("%s is not a socket; give another --socket", path)
	}
	return nil
}

// listenUnix replaces a socket that a dead worker left. The lock tells that from a live one's.
func listenUnix(ctx context.Context, path string, lock *flock.Flock) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	mine, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !mine {
		return nil, errors.New("another worker is serving there")
	}
	// The mode is set before the socket has a name, so that it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
	}}
	_ = os.Remove(path) // Listen reports what is still in the way
	l, err := config.Listen(ctx, "unix", path)
	if err != nil {
		return nil, err
	}
	// The user that root runs as joins the worker's group.
	if err := os.Chmod(path, 0o660); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// authorized leaves the socket to its file's permissions.
func authorized(token string, next http.Handler) http.Handler {
	// Hashes are compared, so that the time taken tells nothing of the token's length either.
	want := sha256.Sum256([]byte("Bearer " + token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, overSocket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
		got := sha256.Sum256([]byte(r.Header.Get("Authorization")))
		if overSocket || subtle.ConstantTimeCompare(got[:], want[:]) == 1 {
			next.ServeHTTP(w, r)
			return
		}
		const why = "send the header Authorization: Bearer TOKEN"
		w.Header().Set("WWW-Authenticate", "Bearer")
		problem{Error: why, Code: "unauthorized", status: http.StatusUnauthorized}.write(w)
	})
}

// limitedListener has at most so many connections open. Unlike netutil's, it leaves their sockets within reach.
type limitedListener struct {
	net.Listener
	open   *semaphore.Weighted
	closed context.Context //nolint:containedctx // it is the listener's lifetime
	close  func()
}

func limitConnections(l net.Listener, most int64) net.Listener {
	closed, cancel := context.WithCancel(context.Background())
	return &limitedListener{Listener: l, open: semaphore.NewWeighted(most), closed: closed, close: cancel}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	if l.open.Acquire(l.closed, 1) != nil {
		return nil, net.ErrClosed
	}
	release := sync.OnceFunc(func() { l.open.Release(1) })
	c, err := l.Listener.Accept()
	if err != nil {
		release()
		return nil, err
	}
	return &countedConn{Conn: c, release: release}, nil
}

func (l *limitedListener) Close() error {
	l.close()
	return l.Listener.Close()
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}
