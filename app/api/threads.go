package api

import (
	"net/http"

	"genie/internal/fault"
	"genie/threads"
)

// pageSize is how many threads one answer lists.
const pageSize = 500

type threadList struct {
	Threads []threads.Thread `json:"threads"`
	Next    string           `json:"next,omitempty"`
}

func (s *Server) listThreads(r *http.Request) (threadList, error) {
	page, err := s.w.Threads.List(r.Context(), r.FormValue("after"), pageSize)
	if err != nil {
		return threadList{}, err
	}
	list := threadList{Threads: page}
	if len(page) == pageSize {
		list.Next = page[pageSize-1].ID
	}
	return list, nil
}

func (s *Server) transcript(r *http.Request) (threads.Transcript, error) {
	return s.w.Threads.Transcript(r.Context(), r.PathValue("id"))
}

func (s *Server) appendEvent(r *http.Request, n threads.Note) (threads.Receipt, error) {
	if n.Kind == threads.Evaluation {
		return threads.Receipt{}, fault.BadRequest.Errorf("only the worker records evaluations")
	}
	return s.w.Append(r.Context(), r.PathValue("id"), n)
}

func (s *Server) closeThread(r *http.Request, c threads.Closing) (threads.Thread, error) {
	t, err := s.w.CloseThread(r.Context(), r.PathValue("id"), c)
	select {
	case s.nudge <- struct{}{}:
	default: // the distiller has been woken already
	}
	return t, err
}

type brokerRequest struct {
	Action threads.Action `json:"action"`
	ID     string         `json:"id"`
	Text   string         `json:"text"`
}

func (s *Server) broker(r *http.Request, req brokerRequest) (threads.Grant, error) {
	note := threads.Note{Action: req.Action, ID: req.ID, Text: req.Text}
	return s.w.Threads.Grant(r.Context(), r.PathValue("id"), note)
}
