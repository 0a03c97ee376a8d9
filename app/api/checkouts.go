package api

import (
	"context"
	"io"
	"net/http"

	"genie/eval"
	"genie/internal/fault"
	"genie/threads"
)

func (s *Server) clone(r *http.Request, req eval.CloneRequest) (eval.Checkout, error) {
	leave, err := s.evals.enter(r.PathValue("id"))
	if err != nil {
		return eval.Checkout{}, err
	}
	defer leave()
	return s.w.Eval.Clone(r.Context(), r.PathValue("id"), req)
}

func (s *Server) readFile(w http.ResponseWriter, r *http.Request) error {
	data, err := s.w.Threads.ReadFile(r.PathValue("id"), r.PathValue("path"))
	if err != nil {
		return err
	}
	return send(w, "application/octet-stream", data)
}

func (s *Server) writeFile(w http.ResponseWriter, r *http.Request) error {
	// One byte more than the limit is enough to refuse it.
	data, err := io.ReadAll(io.LimitReader(r.Body, threads.MaxFileBytes+1))
	if err != nil {
		return fault.BadRequest.Errorf("the file: %w", err)
	}
	if err := threads.CheckFileSize(len(data)); err != nil {
		return err
	}
	return s.edit(w, r, func(ctx context.Context, id, path string) error {
		return s.w.Threads.WriteFile(ctx, id, path, data)
	})
}

func (s *Server) removeFile(w http.ResponseWriter, r *http.Request) error {
	if err := s.w.Threads.HasFile(r.PathValue("id"), r.PathValue("path")); err != nil {
		return err
	}
	return s.edit(w, r, s.w.Threads.Remove)
}

// edit counts as an evaluation for admission, since it waits for the thread's turn as one does.
// What could never succeed is refused before admission, which would tell the client to try again.
func (s *Server) edit(
	w http.ResponseWriter, r *http.Request, change func(ctx context.Context, id, path string) error,
) error {
	if _, err := s.w.Threads.Get(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	leave, err := s.evals.enter(r.PathValue("id"))
	if err != nil {
		return err
	}
	defer leave()
	if err := change(r.Context(), r.PathValue("id"), r.PathValue("path")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
