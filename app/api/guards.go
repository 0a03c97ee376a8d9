package api

import (
	"net/http"

	"genie/app/worker"
	"genie/threads"
)

type reviewRequest struct {
	Text       string       `json:"text"`
	Sender     string       `json:"sender"`
	SenderTier threads.Tier `json:"sender_tier"`
	ExpertTier string       `json:"expert_tier"`
}

func (s *Server) guard(d threads.Direction) handler {
	return takes(func(r *http.Request, req reviewRequest) (worker.Reviewed, error) {
		leave, err := s.reviews.enter(r.PathValue("id"))
		if err != nil {
			return worker.Reviewed{}, err
		}
		defer leave()
		reviewed, err := s.w.Review(r.Context(), r.PathValue("id"), threads.Note{
			Direction: d, Text: req.Text, Sender: req.Sender, SenderTier: req.SenderTier, ExpertTier: req.ExpertTier,
		})
		if err != nil {
			return worker.Reviewed{}, err
		}
		s.metrics.reviews.WithLabelValues(string(d), string(reviewed.Verdict)).Inc()
		return reviewed, nil
	})
}
