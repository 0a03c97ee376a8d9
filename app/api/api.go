// Package api serves the worker to root over HTTP. openapi.yaml describes it.
//
// No route admits, edits or removes a memory. Every request's body and every
// line of waiting requests is bounded, and a client that hangs up cancels its work.
//
// Like all of app, it is the programs' own and is not offered as a library.
package api

import (
	"context"
	_ "embed" // for the description
	"errors"
	"log/slog"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"genie/app/worker"
	"genie/internal/dbfile"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/threads"
)

//go:embed openapi.yaml
var description []byte

// IdleAfter is how long the server must be quiet before it counts as idle.
const IdleAfter = 2 * time.Second

// Server is the routes over one worker.
type Server struct {
	w       *worker.Worker
	log     *slog.Logger
	metrics *metrics
	evals   *line
	answers *admission
	reviews *admission
	// draining ends when the server stops taking requests.
	draining context.Context //nolint:containedctx // it is the server's lifetime
	drain    func()
	// nudge wakes the distiller ahead of its time.
	nudge chan struct{}
	// idle gives memory back once no request has ended for [IdleAfter]. Go would keep
	// it for minutes; docs/performance.md has the measurement.
	idle        *time.Timer
	bodyTimeout time.Duration
	// metDamage is set by a request that found a database damaged.
	metDamage atomic.Bool
}

// New returns a server that is not listening yet.
func New(w *worker.Worker, log *slog.Logger) *Server {
	c := w.Config
	s := &Server{
		w:       w,
		log:     log,
		evals:   newLine(c.Eval.MaxQueued),
		answers: newAdmission(c.Tier1.MaxConcurrentTurns, c.Eval.MaxQueued),
		reviews: newAdmission(c.GuardMaxConcurrency, c.Eval.MaxQueued),
		nudge:   make(chan struct{}, 1),
		idle:    time.AfterFunc(IdleAfter, debug.FreeOSMemory),

		bodyTimeout: bodyTimeout,
	}
	s.metrics = newMetrics(s)
	s.draining, s.drain = context.WithCancel(context.Background())
	return s
}

// errBrokeOff marks an error that came when the answer had begun.
var errBrokeOff = errors.New("the answer broke off")

// handler answers a request, or returns the error to answer it with.
type handler func(http.ResponseWriter, *http.Request) error

func (s *Server) routes() map[string]handler {
	return map[string]handler{
		"POST /v1/evals":                          replies(s.evaluate),
		"POST /v1/memory/proposals":               replies(s.propose),
		"POST /v1/memory/recall":                  takes(s.recall),
		"GET /v1/threads":                         replies(s.listThreads),
		"GET /v1/threads/{id}":                    s.transcript,
		"POST /v1/threads/{id}/events":            takes(s.appendEvent),
		"POST /v1/threads/{id}/close":             takes(s.closeThread),
		"POST /v1/threads/{id}/guard/in":          s.guard(threads.In),
		"POST /v1/threads/{id}/guard/out":         s.guard(threads.Out),
		"POST /v1/threads/{id}/broker":            takes(s.broker),
		"POST /v1/threads/{id}/checkouts":         takes(s.clone),
		"GET /v1/threads/{id}/files/{path...}":    s.readFile,
		"PUT /v1/threads/{id}/files/{path...}":    s.writeFile,
		"DELETE /v1/threads/{id}/files/{path...}": s.removeFile,
		"POST /v1/threads/{id}/tools/list":        tool(s, s.w.List),
		"POST /v1/threads/{id}/tools/read":        tool(s, s.w.Read),
		"POST /v1/threads/{id}/tools/search":      tool(s, s.w.Search),
		"POST /v1/threads/{id}/tools/write":       tool(s, s.w.Write),
		"POST /v1/threads/{id}/tools/edit":        tool(s, s.w.Edit),
		"POST /v1/threads/{id}/tools/remove":      tool(s, s.w.Remove),
		"POST /v1/threads/{id}/tools/diff":        tool(s, s.w.Diff),
		"POST /v1/threads/{id}/tools/log":         tool(s, s.w.Log),
		"POST /v1/threads/{id}/tools/blame":       tool(s, s.w.Blame),
		"POST /v1/threads/{id}/tools/compare":     tool(s, s.w.Compare),
		"POST /v1/threads/{id}/tools/bisect":      tool(s, s.w.Bisect),
		"POST /v1/turns":                          s.answeringSlot,
		"GET /healthz":                            replies(s.health),
		"GET /metrics":                            s.metrics.serve,
		"GET /v1/openapi.yaml": func(w http.ResponseWriter, _ *http.Request) error {
			return send(w, "application/yaml", description)
		},
	}
}

// Handler has no authentication of its own.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for route, handle := range s.routes() {
		mux.HandleFunc(route, s.recorded(route, handle))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, route := mux.Handler(r); route == "" {
			const why = "there is no such route for that method; GET /v1/openapi.yaml lists them"
			problem{Error: why, Code: "not_found", status: http.StatusNotFound}.write(w)
			return
		}
		mux.ServeHTTP(w, limitBodyTime(w, r, s.bodyTimeout))
	})
}

// recorded answers a handler's error, and logs and counts each request.
func (s *Server) recorded(route string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		err := handle(w, r)
		s.idle.Reset(IdleAfter)
		level, code := slog.LevelDebug, "ok"
		if dbfile.IsDamage(err) {
			s.metDamage.Store(true)
		}
		begun := errors.Is(err, errBrokeOff)
		if err != nil {
			p := problemOf(r, err)
			if !begun && !errors.Is(err, errInStream) {
				p.write(w)
			}
			level, code = slog.LevelInfo, p.Code
		}
		attrs := []slog.Attr{
			slog.String("route", route), slog.String("code", code), slog.Duration("took", time.Since(began)),
		}
		// Only the worker's own failures are logged in words, since a bad request's message may quote it.
		if code == fault.Worker.String() || code == codeDiskFull || code == codeNoVerdict {
			level = slog.LevelError
			attrs = append(attrs, slog.String("error", err.Error()))
		}
		s.log.LogAttrs(r.Context(), level, "request", attrs...)
		s.metrics.requests.WithLabelValues(route, code).Inc()
		if begun {
			// This drops the connection, so that half an answer cannot pass for a whole one.
			panic(http.ErrAbortHandler)
		}
	}
}

// replies answers with what f returns, as JSON.
func replies[Out any](f func(*http.Request) (Out, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if wantsProgress(r) {
			return stream(w, r, f)
		}
		out, err := f(r)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/json")
		_ = printable.JSON(w, out) // the client has gone
		return nil
	}
}

// takes is [replies] for a request with a JSON body.
func takes[In, Out any](f func(*http.Request, In) (Out, error)) handler {
	return replies(func(r *http.Request) (out Out, err error) {
		var in In
		if err := readBody(r, &in); err != nil {
			return out, err
		}
		return f(r, in)
	})
}

func send(w http.ResponseWriter, contentType string, body []byte) error {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(body) //nolint:gosec // not HTML; and a failure means that the client has gone
	return nil
}
