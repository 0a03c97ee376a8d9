package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"genie/bank"
	"genie/bank/hindsight"
	"genie/internal/progress"
)

// Index keeps a Hindsight bank in step with the ledger. It has no state of its
// own: what has yet to be sent is whatever differs between the two.
type Index struct {
	Bank   bank.Bank
	Server hindsight.Client // with the write token
}

// sendTimeout allows for a server that embeds a document before it answers.
const sendTimeout = 2 * time.Minute

// Send makes the server's copy of one document what the ledger has now.
func (x Index) Send(ctx context.Context, documentID string) error {
	var e *bank.Entry
	err := x.Bank.Read(ctx, func(v *bank.View) (err error) {
		e, err = v.Get(ctx, documentID)
		return err
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if e != nil {
		return x.retain(ctx, *e)
	}
	_, err = call[hindsight.None, hindsight.None](ctx, x, http.MethodDelete, "/documents/"+url.PathEscape(documentID), nil)
	if hindsight.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// call tries again, a few times, when a busy server says how soon.
func call[Out, In any](ctx context.Context, x Index, method, path string, in *In) (Out, error) {
	for try := 1; ; try++ {
		out, err := hindsight.Call[Out](ctx, x.Server, method, path, in)
		busy, ok := errors.AsType[*hindsight.StatusError](err)
		if !ok || busy.Status != http.StatusServiceUnavailable || try == 3 {
			return out, err
		}
		seconds, parseErr := strconv.Atoi(busy.RetryAfter)
		if parseErr != nil || seconds > 5 || !pause(ctx, time.Duration(seconds)*time.Second) {
			return out, err
		}
	}
}

func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

type retainRequest struct {
	Items []retainItem `json:"items"`
	Async bool         `json:"async"`
}

type retainItem struct {
	Content    string    `json:"content"`
	DocumentID string    `json:"document_id"`
	Timestamp  time.Time `json:"timestamp"`
	Metadata   metadata  `json:"metadata"`
}

type metadata struct {
	Text bank.Hash `json:"text_sha256"`
}

func (x Index) retain(ctx context.Context, e bank.Entry) error {
	// In the mode "chunks" no model touches the text. Observations would be a model's words too.
	type settings struct {
		Mode         string `json:"retain_extraction_mode"`
		Observations bool   `json:"enable_observations"`
	}
	if _, err := call[hindsight.None](ctx, x, http.MethodPut, "", &settings{Mode: "chunks"}); err != nil {
		return err
	}
	type response struct {
		Success   bool   `json:"success"`
		Operation string `json:"operation_id"`
	}
	req := retainRequest{Items: []retainItem{{e.Text, e.DocumentID, e.ApprovedAt, metadata{bank.Sum([]byte(e.Text))}}}}
	resp, err := call[response](ctx, x, http.MethodPost, "/memories", &req)
	// A server with batching on takes only asynchronous retains.
	if hindsight.StatusOf(err) == http.StatusBadRequest {
		req.Async = true
		resp, err = call[response](ctx, x, http.MethodPost, "/memories", &req)
	}
	switch {
	case err != nil:
		return err
	case !resp.Success:
		return errors.New("Hindsight did not keep the document") //nolint:staticcheck // a name
	case req.Async:
		return x.await(ctx, resp.Operation)
	}
	return nil
}

func (x Index) await(ctx context.Context, operation string) error {
	type state struct {
		Status string `json:"status"`
		Error  string `json:"error_message"`
	}
	for wait := 20 * time.Millisecond; pause(ctx, wait); wait = min(2*wait, 2*time.Second) {
		s, err := call[state, hindsight.None](ctx, x, http.MethodGet, "/operations/"+url.PathEscape(operation), nil)
		if err != nil || s.Status == "completed" {
			return err
		}
		if s.Status != "pending" && s.Status != "processing" {
			return fmt.Errorf("the retain ended in Hindsight as %.20q: %.300s", s.Status, s.Error)
		}
	}
	return fmt.Errorf("the retain is still waiting in Hindsight: %w", ctx.Err())
}

// Drift is how the server differs from the ledger, by document id.
type Drift struct {
	Unsent  []string `json:"unsent"`  // approved, and missing or different there
	Revoked []string `json:"revoked"` // revoked, and still there
	Foreign []string `json:"foreign"` // never approved
}

// Compare reads every document from both.
func (x Index) Compare(ctx context.Context) (Drift, error) {
	d := Drift{[]string{}, []string{}, []string{}}
	var replay bank.Replay
	err := x.Bank.Read(ctx, func(v *bank.View) (err error) {
		replay, err = v.Replay(ctx, new(bank.Audit))
		if err == nil && replay.Tree.Root != v.Head.Root {
			err = &bank.TamperedError{Path: x.Bank.Path(), Cause: errors.New("records are missing or altered")}
		}
		return err
	})
	if err != nil {
		return d, err
	}
	for _, id := range slices.Sorted(maps.Keys(replay.Known)) {
		progress.Sayf(ctx, "compare %s", id)
		held, err := x.held(ctx, id)
		if err != nil {
			return d, err
		}
		if e, current := replay.Current[id]; current && held != bank.Sum([]byte(e.Text)) {
			d.Unsent = append(d.Unsent, id)
		} else if !current && held != "" {
			d.Revoked = append(d.Revoked, id)
		}
	}
	ids, err := x.list(ctx)
	d.Foreign = append(d.Foreign, slices.DeleteFunc(ids, func(id string) bool { return replay.Known[id] })...)
	return d, err
}

// held returns the hash of the server's copy, or "".
func (x Index) held(ctx context.Context, id string) (bank.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	type document struct {
		Text     *string  `json:"original_text"` // null on a server that stores none
		Metadata metadata `json:"document_metadata"`
	}
	doc, err := call[document, hindsight.None](ctx, x, http.MethodGet, "/documents/"+url.PathEscape(id), nil)
	switch {
	case hindsight.StatusOf(err) == http.StatusNotFound:
		return "", nil
	case doc.Text != nil:
		return bank.Sum([]byte(*doc.Text)), err
	}
	return cmp.Or(doc.Metadata.Text, "unknown"), err
}

func (x Index) list(ctx context.Context) (ids []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	type page struct {
		Items []struct {
			ID string `json:"id"`
		} `json:"items"`
		Total int `json:"total"`
	}
	for {
		p, err := call[page, hindsight.None](ctx, x, http.MethodGet, "/documents?limit=100&offset="+strconv.Itoa(len(ids)), nil)
		if hindsight.StatusOf(err) == http.StatusNotFound {
			return ids, nil
		}
		for _, item := range p.Items {
			ids = append(ids, item.ID)
		}
		if err != nil || len(p.Items) == 0 || len(ids) >= p.Total {
			return ids, err
		}
	}
}

// Sync sends what differs, and returns what it sent. Foreign documents are deleted only with prune.
func (x Index) Sync(ctx context.Context, prune bool) (Drift, error) {
	d, err := x.Compare(ctx)
	if err != nil {
		return d, err
	}
	ids := slices.Concat(d.Revoked, d.Unsent)
	if prune {
		ids = append(ids, d.Foreign...)
	}
	for i, id := range ids {
		progress.Sayf(ctx, "send %d of %d: %s", i+1, len(ids), id)
		if sendErr := x.Send(ctx, id); sendErr != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", id, sendErr))
		}
	}
	return d, err
}
