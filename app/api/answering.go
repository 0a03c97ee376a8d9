package api

import (
	"context"
	"errors"
	"net/http"
	"path/filepath"
	"time"

	"genie/internal/printable"
	"genie/internal/threadid"
	"genie/quotas"
)

// turnEvent is one line of a turn's stream.
type turnEvent struct {
	Event     string `json:"event"`
	ElapsedMS int64  `json:"elapsed_ms"`
	TimeoutMS int    `json:"timeout_ms,omitempty"`
	CheckinMS int    `json:"checkin_ms,omitempty"`
}

// turn holds one of tier 1's slots for as long as the client stays connected, so the slot of one that dies comes free.
func (s *Server) turn(w http.ResponseWriter, r *http.Request) error {
	var req struct {
		Thread string `json:"thread"`
	}
	if err := readBody(r, &req); err != nil {
		return err
	}
	if err := threadid.Check(req.Thread); err != nil && req.Thread != "" {
		return err
	}
	leave, err := s.turns.enter(req.Thread)
	if err != nil {
		return err
	}
	defer leave()
	limits := s.w.Config.Tier1
	place, err := quotas.Queue{Path: filepath.Join(s.w.Dir, "tier1.lock"), Slots: limits.MaxConcurrentTurns}.Join(r.Context(), "")
	if err != nil {
		return err
	}
	defer place.Leave()

	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(s.draining, func() { cancel(errStopping) })()
	w.Header().Set("Content-Type", "application/x-ndjson")
	since := time.Now()
	say := func(e turnEvent) {
		e.ElapsedMS = time.Since(since).Milliseconds()
		s.metrics.turns.WithLabelValues(e.Event).Inc()
		if errors.Join(printable.JSON(w, e), http.NewResponseController(w).Flush()) != nil {
			cancel(nil)
		}
	}
	if ready, _ := place.Ready(); !ready { // Wait reports a failure
		say(turnEvent{Event: "queued"})
	}
	waiting, stop := context.WithTimeout(ctx, time.Duration(limits.MaxQueueWaitSecs)*time.Second)
	defer stop()
	if err := place.Wait(waiting); err == nil {
		s.metrics.waits.WithLabelValues("turn").Observe(time.Since(since).Seconds())
		say(turnEvent{Event: "granted", TimeoutMS: limits.QuestionTimeoutMs, CheckinMS: limits.CheckinMs})
		since = time.Now()
		s.hold(ctx, say)
	} else if ctx.Err() == nil {
		say(turnEvent{Event: "expert"})
	}
	if errors.Is(context.Cause(ctx), errStopping) {
		say(turnEvent{Event: "stopping"})
	}
	return nil
}

func (s *Server) hold(ctx context.Context, say func(turnEvent)) {
	// A time of zero never ticks.
	limits := s.w.Config.Tier1
	checkin, up := time.Tick(time.Duration(limits.CheckinMs)*time.Millisecond), time.Tick(time.Duration(limits.QuestionTimeoutMs)*time.Millisecond)
	for {
		select {
		case <-checkin:
			say(turnEvent{Event: "checkin"})
		case <-up:
			say(turnEvent{Event: "escalate"})
			return
		case <-ctx.Done():
			return
		}
	}
}
