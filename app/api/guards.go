package api

import (
	"net/http"

	"genie/app/worker"
	"genie/threads"
)

func (s *Server) guard(d threads.Direction) handler {
	return takes(func(r *http.Request, req worker.Submission) (worker.Reviewed, error) {
		leave, err := s.reviews.enter(r.PathValue("id"))
		if err != nil {
			return worker.Reviewed{}, err
		}
		defer leave()
		reviewed, err := s.w.Review(r.Context(), r.PathValue("id"), d, req)
		if err != nil {
			return worker.Reviewed{}, err
		}
		s.metrics.reviews.WithLabelValues(string(d), string(reviewed.Verdict)).Inc()
		return reviewed, nil
	})
}
