package api

import (
	"context"
	"log/slog"
	"net/http"

	"genie/eval"
)

func (s *Server) evaluate(r *http.Request) (eval.Report, error) {
	req, err := s.w.Eval.Registry().ReadLaunch(r.Body)
	if err != nil {
		return eval.Report{}, err
	}
	req.NoCache = r.Header.Get("Cache-Control") == "no-cache"
	report, err := inLine(r.Context(), s.evals, req.Sender, req.Thread, func(ctx context.Context) (eval.Report, error) {
		return s.w.Eval.Evaluate(ctx, req)
	})
	if err != nil {
		return eval.Report{}, err
	}
	s.metrics.evaluated(report)
	s.log.LogAttrs(r.Context(), slog.LevelInfo, "evaluation",
		slog.String("thread", req.Thread),
		slog.String("rev", report.Rev),
		slog.String("limit_hit", string(report.Result.LimitHit)),
		slog.Int("exit", report.Result.Exit),
		slog.Bool("ok", report.OK),
		slog.Bool("cached", report.Cached))
	return report, nil
}
