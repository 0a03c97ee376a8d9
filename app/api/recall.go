package api

import (
	"net/http"

	"genie/app/worker"
	"genie/bank"
)

func (s *Server) recall(r *http.Request, in worker.RecallArguments) (bank.Recalled, error) {
	return s.w.Recall(r.Context(), in)
}
