package api

import (
	"cmp"
	"net/http"

	"genie/bank"
	"genie/review"
)

func (s *Server) propose(r *http.Request) (review.Receipt, error) {
	p, err := review.ReadProposal(r.Body)
	if err != nil {
		return review.Receipt{}, err
	}
	return s.w.Memory.Propose(r.Context(), p)
}

type recallRequest struct {
	Query string `json:"query"`
	Limit int    `json:"limit"`
}

func (s *Server) recall(r *http.Request, req recallRequest) (bank.Recalled, error) {
	return s.w.Recall(r.Context(), req.Query, cmp.Or(req.Limit, bank.DefaultResults))
}
