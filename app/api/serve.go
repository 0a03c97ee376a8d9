package api

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
)

const (
	maxConnections = 2048
	// drainGrace is added to eval.timeout, so that an evaluation that has just begun can finish.
	drainGrace = 5 * time.Second
)

// Serve answers until ctx ends. Then it takes no more requests, and gives
// those under way as long to finish as one evaluation may take.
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
		Handler:           untilHangUp(work, authorized(at.Token, s.Handler())),
		BaseContext:       func(net.Listener) context.Context { return context.WithoutCancel(work) },
		ConnContext:       withConn,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       10 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var background sync.WaitGroup
	for _, l := range listeners {
		s.log.Info("listening", "address", l.Addr().String())
		background.Go(func() { stop(server.Serve(limitConnections(l, maxConnections))) })
	}
	background.Go(func() { repeat(ctx, s, "sweep", nil, s.w.Threads.Sweep) })
	background.Go(func() { repeat(ctx, s, "distill", s.nudge, s.w.Distiller.All) })
	_, _ = daemon.SdNotify(false, daemon.SdNotifyReady) // without systemd there is nobody to tell

	<-ctx.Done()
	_, _ = daemon.SdNotify(false, daemon.SdNotifyStopping)
	s.log.Info("draining", "evaluations", s.evals.count())
	s.drain()
	patience := s.w.Config.Eval.Timeout.Value + drainGrace
	abortLater := time.AfterFunc(patience, func() { abort(errStopping) })
	defer abortLater.Stop()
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

// repeat runs a job often enough that no thread is late by more than a tenth of
// its time, and whenever early says so. It logs a run that did something.
func repeat[Done comparable](
	ctx context.Context, s *Server, name string, early <-chan struct{}, job func(context.Context) (Done, error),
) {
	const shortest = 10 * time.Millisecond
	tick := time.Tick(min(time.Minute, s.w.Config.Threads.CloseAfter.Value/10+shortest))
	var nothing Done
	for {
		done, err := job(ctx)
		if err != nil && ctx.Err() == nil {
			s.log.Warn(name, "error", err.Error())
		} else if done != nothing {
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
