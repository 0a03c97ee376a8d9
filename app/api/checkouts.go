package api

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"syscall"

	"genie/app/worker"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/filetree"
	"genie/internal/threadid"
	"genie/threads"
)

type cloneRequest struct {
	worker.CloneArguments
	Sender     string       `json:"sender"`
	SenderTier threads.Tier `json:"sender_tier"`
}

func (s *Server) clone(r *http.Request, req cloneRequest) (eval.Checkout, error) {
	c := worker.Caller{Thread: r.PathValue("id"), Tier: req.SenderTier}
	return inLine(r.Context(), s.evals, req.Sender, c.Thread, func(ctx context.Context) (eval.Checkout, error) {
		return s.w.Clone(ctx, c, req.CloneArguments)
	})
}

// readFile answers with a file's bytes, or a folder's listing.
func (s *Server) readFile(w http.ResponseWriter, r *http.Request) error {
	if r.PathValue("path") == "" {
		return replies(s.listFolder)(w, r)
	}
	data, err := s.w.Threads.ReadFile(r.PathValue("id"), r.PathValue("path"))
	if errors.Is(err, syscall.EISDIR) {
		return replies(s.listFolder)(w, r)
	}
	if err != nil {
		return err
	}
	return send(w, "application/octet-stream", data)
}

// listingSize is how many of a folder's entries one answer lists.
const listingSize = 1000

type listing struct {
	Entries []folderEntry `json:"entries"`
	// Next is the last name in hexadecimal, since JSON cannot carry every name.
	Next string `json:"next,omitempty"`
}

type folderEntry struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Bytes *int64 `json:"bytes,omitempty"` // of a file
}

func (s *Server) listFolder(r *http.Request) (listing, error) {
	after, err := hex.DecodeString(r.URL.Query().Get("after"))
	if err != nil {
		return listing{}, fault.BadRequest.Errorf("after must be the next of an earlier listing")
	}
	folder := cmp.Or(r.PathValue("path"), ".")
	infos, err := s.w.Threads.ReadDir(r.Context(), r.PathValue("id"), folder, string(after), listingSize+1)
	if err != nil {
		return listing{}, err
	}
	list := listing{Entries: []folderEntry{}}
	if len(infos) > listingSize {
		infos = infos[:listingSize]
		list.Next = hex.EncodeToString([]byte(infos[listingSize-1].Name()))
	}
	for _, info := range infos {
		list.Entries = append(list.Entries, entryOf(info))
	}
	return list, nil
}

func entryOf(info fs.FileInfo) folderEntry {
	entry := folderEntry{Name: info.Name(), Type: filetree.TypeOf(info.Mode())}
	if info.Mode().IsRegular() {
		entry.Bytes = new(info.Size())
	}
	return entry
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

// edit may wait for the thread's turn. What could never succeed is refused
// first, since a full line would tell the client to try again.
func (s *Server) edit(
	w http.ResponseWriter, r *http.Request, change func(ctx context.Context, id, path string) error,
) error {
	id := r.PathValue("id")
	if err := threadid.Check(id); err != nil {
		return err
	}
	_, err := inLine(r.Context(), s.evals, senderOf(r), id, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, change(ctx, id, r.PathValue("path"))
	})
	if err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
