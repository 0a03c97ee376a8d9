package api

import (
	"net/http"

	"genie/internal/dbfile"
)

type health struct {
	Status string `json:"status"`
}

// health only glances at the databases, unless a request has met damage that a glance may miss.
func (s *Server) health(r *http.Request) (health, error) {
	depth := dbfile.Glance
	suspected := s.metDamage.Load()
	if suspected {
		depth = dbfile.EveryPage
	}
	if err := s.w.Health(r.Context(), depth); err != nil {
		return health{}, err
	}
	if suspected {
		s.metDamage.Store(false)
	}
	return health{"ok"}, nil
}
