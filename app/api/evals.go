package api

import (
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
	leave, err := s.evals.enter(req.Thread)
	if err != nil {
		return eval.Report{}, err
	}
	defer leave()
	report, err := s.w.Eval.Evaluate(r.Context(), req)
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
