package api

import (
	"fmt"
	"io"
	"net/http"

	"genie/app/worker"
	"genie/internal/fault"
	"genie/threads"
)

// pageSize is how many threads one answer lists.
const pageSize = 500

type threadList struct {
	Threads []worker.Thread `json:"threads"`
	Next    string          `json:"next,omitempty"`
}

func (s *Server) listThreads(r *http.Request) (threadList, error) {
	page, err := s.w.ListThreads(r.Context(), r.FormValue("after"), pageSize)
	if err != nil {
		return threadList{}, err
	}
	list := threadList{Threads: page}
	if len(page) == pageSize {
		list.Next = page[pageSize-1].ID
	}
	return list, nil
}

func (s *Server) transcript(w http.ResponseWriter, r *http.Request) error {
	t, err := s.w.Transcript(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	answer := &answerWriter{w: w}
	err = t.WriteJSON(answer)
	switch {
	case answer.clientGone:
		return nil
	case err != nil && answer.begun:
		return fmt.Errorf("%w: %w", errBrokeOff, err)
	}
	return err
}

// answerWriter notes how far an answer has come.
type answerWriter struct {
	w                 io.Writer
	begun, clientGone bool
}

func (a *answerWriter) Write(p []byte) (int, error) {
	n, err := a.w.Write(p)
	a.begun, a.clientGone = true, err != nil
	return n, err
}

func (s *Server) appendEvent(r *http.Request, n threads.Note) (threads.Receipt, error) {
	if n.Kind == threads.Evaluation {
		return threads.Receipt{}, fault.BadRequest.Errorf("only the worker records evaluations")
	}
	if n.Blocked && (n.Verdict == threads.Allow || n.Verdict == threads.Rewrite) {
		return threads.Receipt{}, fault.BadRequest.Errorf(
			`"blocked": true contradicts the verdict %q; leave out the one that is wrong`, n.Verdict)
	}
	return s.w.Append(r.Context(), r.PathValue("id"), n)
}

// closeRequest tells an "accepted" that is false from none, since an answer alone accepts it.
type closeRequest struct {
	Accepted *bool `json:"accepted"`
	Answer   int64 `json:"answer"`
}

func (s *Server) closeThread(r *http.Request, req closeRequest) (worker.Thread, error) {
	c := threads.Closing{Answer: req.Answer}
	if req.Accepted != nil {
		if !*req.Accepted && req.Answer != 0 {
			return worker.Thread{}, fault.BadRequest.Errorf(
				`answer names the accepted reply, but accepted is false; leave out the one that is wrong`)
		}
		c.Accepted = *req.Accepted
	}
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
