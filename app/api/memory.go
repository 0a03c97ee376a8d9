package api

import (
	"net/http"

	"genie/review"
)

func (s *Server) propose(r *http.Request) (review.Receipt, error) {
	p, err := review.ReadProposal(r.Body)
	if err != nil {
		return review.Receipt{}, err
	}
	return s.w.Propose(r.Context(), p)
}
