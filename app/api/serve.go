package api

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/gofrs/flock"
	"golang.org/x/net/netutil"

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
	maxConnections = 2048
	// drainGrace is added to eval.timeout, so that an evaluation that has just begun can finish.
	drainGrace = 5 * time.Second
)

// Serve answers until ctx ends. Then it takes no more requests, and gives those that it has the time of one evaluation.
func (s *Server) Serve(ctx context.Context, at Addresses) error {
	if err := s.w.Sandbox.Ready(); err != nil {
		return err
	}
	if lacking := s.w.Sandbox.NotEnforced(); len(lacking) > 0 {
		s.log.Warn(s.w.Sandbox.Isolation().Name+" isolation", "not_enforced", lacking)
	}
	if _, err := s.w.Threads.Count(ctx); err != nil {
		return err
	}
	listeners, release, err := listen(ctx, at)
	if err != nil {
		return err
	}
	defer release()
	work, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	server := &http.Server{
		Handler: authorized(at.Token, s.Handler()), BaseContext: func(net.Listener) context.Context { return work },
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var background sync.WaitGroup
	for _, l := range listeners {
		s.log.Info("listening", "address", l.Addr().String())
		background.Go(func() { stop(server.Serve(netutil.LimitListener(l, maxConnections))) })
	}
	background.Go(func() { repeat(ctx, s, "sweep", nil, s.w.Threads.Sweep) })
	background.Go(func() { repeat(ctx, s, "distill", s.nudge, s.w.Distiller.All) })
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // without systemd there is nobody to tell

	<-ctx.Done()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
	s.log.Info("draining", "evaluations", s.evals.count())
	s.drain()
	patience := s.w.Config.Eval.Timeout.Value + drainGrace
	defer time.AfterFunc(patience, func() { abort(errStopping) }).Stop()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience+drainGrace)
	defer cancel()
	_ = server.Shutdown(last) // Close ends whoever is still there
	err = server.Close()
	background.Wait()
	s.log.Info("stopped")
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

// repeat runs a job often enough that no thread is late by more than a tenth of its time. It logs what did something.
func repeat[Done comparable](ctx context.Context, s *Server, name string, early <-chan struct{}, job func(context.Context) (Done, error)) {
	for tick := time.Tick(min(time.Minute, s.w.Config.Threads.CloseAfter.Value/10+10*time.Millisecond)); ; {
		if done, err := job(ctx); err != nil && ctx.Err() == nil {
			s.log.Warn(name, "error", err.Error())
		} else if done != *new(Done) {
			s.log.Info(name, "done", done)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-early:
		}
	}
}

func listen(ctx context.Context, at Addresses) (listeners []net.Listener, release func(), err error) {
	if at.TCP != "" && len(at.Token) < minTokenBytes {
		return nil, nil, fault.BadRequest.Errorf("--listen needs --token-file, with a token of at least %d characters", minTokenBytes)
	}
	socket, lock, err := listenUnix(ctx, at.Socket)
	if err != nil {
		return nil, nil, err
	}
	listeners, release = []net.Listener{socket}, func() { _, _ = socket.Close(), lock.Close() }
	if at.TCP != "" {
		tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", at.TCP)
		if err != nil {
			release()
			return nil, nil, fmt.Errorf("--listen: %w", err)
		}
		listeners = append(listeners, tcp)
	}
	return listeners, release, nil
}

// listenUnix replaces a socket that a dead worker left, and nothing else.
func listenUnix(ctx context.Context, path string) (net.Listener, *flock.Flock, error) {
	if len(path) > maxSocketBytes {
		return nil, nil, fault.BadRequest.Errorf("the socket's path %s is longer than %d bytes; give a shorter --socket", path, maxSocketBytes)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() != fs.ModeSocket {
		return nil, nil, fault.BadRequest.Errorf("%s is not a socket; give another --socket", path)
	}
	lock := flock.New(path + ".lock")
	err := os.MkdirAll(filepath.Dir(path), 0o750)
	if err == nil {
		var mine bool
		if mine, err = lock.TryLock(); err == nil && !mine {
			err = errors.New("another worker is serving there")
		}
	}
	var l net.Listener
	if err == nil {
		// The mode is set before the socket has a name, so that it is never open to others.
		config := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
			return c.Control(func(fd uintptr) { _ = syscall.Fchmod(int(fd), 0o600) })
		}}
		_ = os.Remove(path) // Listen reports what is still in the way
		l, err = config.Listen(ctx, "unix", path)
	}
	if err == nil {
		err = os.Chmod(path, 0o660) // root's user joins the worker's group
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("--socket %s: %w", path, err), lock.Close())
	}
	return l, lock, nil
}

// authorized leaves the socket to its file's permissions.
func authorized(token string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte("Bearer " + token))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, overSocket := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
		if got := sha256.Sum256([]byte(r.Header.Get("Authorization"))); !overSocket && subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeProblem(w, http.StatusUnauthorized, problem{"send the header Authorization: Bearer TOKEN", "unauthorized"})
			return
		}
		next.ServeHTTP(w, r)
	})
}
