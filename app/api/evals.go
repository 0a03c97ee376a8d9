package api

import (
	"context"
	"io"
	"log/slog"
	"net/http"

	"genie/eval"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/threads"
)

func (s *Server) evaluate(r *http.Request) (eval.Report, error) {
	req, err := eval.ReadLaunch(r.Body)
	if err != nil {
		return eval.Report{}, err
	}
	req.NoCache = r.Header.Get("Cache-Control") == "no-cache"
	leave, err := s.evals.enter(req.Thread)
	if err != nil {
		return eval.Report{}, err
	}
	defer leave()
	report, err := s.w.Eval.Evaluate(r.Context(), req)
	if err == nil {
		s.metrics.evaluated(report)
		s.log.LogAttrs(r.Context(), slog.LevelInfo, "evaluation", slog.String("thread", req.Thread), slog.String("rev", report.Rev),
			slog.String("limit_hit", string(report.Result.LimitHit)), slog.Int("exit", report.Result.Exit), slog.Bool("cached", report.Cached))
	}
	return report, err
}

func (s *Server) clone(r *http.Request, req eval.CloneRequest) (eval.Checkout, error) {
	leave, err := s.evals.enter(r.PathValue("id"))
	if err != nil {
		return eval.Checkout{}, err
	}
	defer leave()
	return s.w.Eval.Clone(r.Context(), r.PathValue("id"), req)
}

func (s *Server) readFile(w http.ResponseWriter, r *http.Request) error {
	data, err := s.w.Threads.ReadFile(r.PathValue("id"), r.PathValue("path"))
	if err != nil {
		return err
	}
	return send(w, "application/octet-stream", data)
}

func (s *Server) writeFile(w http.ResponseWriter, r *http.Request) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, threads.MaxFileBytes+1))
	if len(data) > threads.MaxFileBytes {
		err = &textfile.TooLargeError{Limit: threads.MaxFileBytes}
	}
	if err != nil {
		return fault.BadRequest.Errorf("the file: %w", err)
	}
	return s.edit(w, r, func(ctx context.Context, id, path string) error { return s.w.Threads.WriteFile(ctx, id, path, data) })
}

func (s *Server) removeFile(w http.ResponseWriter, r *http.Request) error {
	// What is not there should not resume a closed thread.
	if err := s.w.Threads.HasFile(r.PathValue("id"), r.PathValue("path")); err != nil {
		return err
	}
	return s.edit(w, r, s.w.Threads.Remove)
}

// edit takes the thread's turn, so that no evaluation sees half of a change. The text is root's own, and lowers no tier.
func (s *Server) edit(w http.ResponseWriter, r *http.Request, f func(ctx context.Context, id, path string) error) error {
	id := r.PathValue("id")
	if _, err := s.w.Threads.Get(r.Context(), id); err != nil {
		return err
	}
	leave, err := s.evals.enter(id)
	if err != nil {
		return err
	}
	defer leave()
	err = s.w.Eval.InTurn(r.Context(), id, threads.Trusted, func(ctx context.Context, _ threads.Tier) error { return f(ctx, id, r.PathValue("path")) })
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
