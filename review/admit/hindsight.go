package admit

import (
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

	// callerRetries is set by Sync, which does all the waiting for a busy server itself.
	callerRetries bool
}

const (
	// sendTimeout allows for a server that embeds a document before it answers.
	sendTimeout = 2 * time.Minute

	// The waits between questions about an asynchronous retain double from the one to the other.
	firstPoll   = 20 * time.Millisecond
	slowestPoll = 2 * time.Second
)

// Send makes the server's copy of one document what the ledger has now.
// It does not wait for a busy server for longer than a person would.
func (x Index) Send(ctx context.Context, documentID string) error {
	e, err := currentEntry(ctx, x.Bank, documentID)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if e != nil {
		return x.retain(ctx, *e)
	}
	_, err = call[hindsight.None, hindsight.None](ctx, x, http.MethodDelete, documentPath(documentID), nil)
	if hindsight.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func documentPath(id string) string { return "/documents/" + url.PathEscape(id) }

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
	req := retainRequest{Items: []retainItem{{
		Content:    e.Text,
		DocumentID: e.DocumentID,
		Timestamp:  e.ApprovedAt,
		Metadata:   metadata{Text: bank.Sum([]byte(e.Text))},
	}}}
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
	for wait := firstPoll; ; wait = min(2*wait, slowestPoll) {
		if err := pause(ctx, wait); err != nil {
			return fmt.Errorf("the retain is still waiting in Hindsight: %w", err)
		}
		s, err := call[state, hindsight.None](ctx, x, http.MethodGet, "/operations/"+url.PathEscape(operation), nil)
		switch {
		case err != nil:
			return err
		case s.Status == "completed":
			return nil
		case s.Status != "pending" && s.Status != "processing":
			return fmt.Errorf("the retain ended in Hindsight as %.20q: %.300s", s.Status, s.Error)
		}
	}
}

// Drift is how the server differs from the ledger, by document id.
type Drift struct {
	Unsent  []string `json:"unsent"`  // approved, and missing or different there
	Revoked []string `json:"revoked"` // revoked, and still there
	Foreign []string `json:"foreign"` // never approved
}

// Compare reads every document from both.
func (x Index) Compare(ctx context.Context) (Drift, error) {
	d, err := x.compare(ctx, once)
	if hindsight.StatusOf(err) == http.StatusServiceUnavailable {
		return d, fmt.Errorf("%w; try again later", err)
	}
	return d, err
}

// compare puts each of its questions through try.
func (x Index) compare(ctx context.Context, try func(context.Context, func() error) error) (Drift, error) {
	d := Drift{Unsent: []string{}, Revoked: []string{}, Foreign: []string{}}
	replay, err := x.replay(ctx)
	if err != nil {
		return d, err
	}
	for _, id := range slices.Sorted(maps.Keys(replay.Known)) {
		progress.Sayf(ctx, "compare %s", id)
		var held bank.Hash
		err := try(ctx, func() (err error) {
			held, err = x.heldHash(ctx, id)
			return err
		})
		if err != nil {
			return d, err
		}
		e, current := replay.Current[id]
		switch {
		case current && held != bank.Sum([]byte(e.Text)):
			d.Unsent = append(d.Unsent, id)
		case !current && held != "":
			d.Revoked = append(d.Revoked, id)
		}
	}
	// A listing that fails midway still names some.
	var ids []string
	err = try(ctx, func() (err error) {
		ids, err = x.list(ctx)
		return err
	})
	for _, id := range ids {
		if !replay.Known[id] {
			d.Foreign = append(d.Foreign, id)
		}
	}
	return d, err
}

// replay reads the whole ledger, and refuses one whose records do not add up.
func (x Index) replay(ctx context.Context) (replay bank.Replay, err error) {
	err = x.Bank.Read(ctx, func(v *bank.View) error {
		if replay, err = v.Replay(ctx, new(bank.Audit)); err != nil {
			return err
		}
		if replay.Tree.Root != v.Head.Root {
			return &bank.TamperedError{Path: x.Bank.Path(), Cause: errors.New("records are missing or altered")}
		}
		return nil
	})
	return replay, err
}

// heldHash returns the hash of the server's copy, or "" if it has none.
func (x Index) heldHash(ctx context.Context, id string) (bank.Hash, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	type document struct {
		Text     *string  `json:"original_text"` // null on a server that stores none
		Metadata metadata `json:"document_metadata"`
	}
	doc, err := call[document, hindsight.None](ctx, x, http.MethodGet, documentPath(id), nil)
	switch {
	case hindsight.StatusOf(err) == http.StatusNotFound:
		return "", nil
	case err != nil:
		return "", err
	case doc.Text != nil:
		return bank.Sum([]byte(*doc.Text)), nil
	case doc.Metadata.Text != "":
		return doc.Metadata.Text, nil
	}
	return "unknown", nil // it has a copy, which matches no text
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
		path := "/documents?limit=100&offset=" + strconv.Itoa(len(ids))
		p, err := call[page, hindsight.None](ctx, x, http.MethodGet, path, nil)
		if hindsight.StatusOf(err) == http.StatusNotFound {
			return ids, nil
		}
		if err != nil {
			return ids, err
		}
		for _, item := range p.Items {
			ids = append(ids, item.ID)
		}
		if len(p.Items) == 0 || len(ids) >= p.Total {
			return ids, nil
		}
	}
}

// Sync sends what differs, and returns what it sent. It waits for a busy server.
// Foreign documents are deleted only with prune.
func (x Index) Sync(ctx context.Context, prune bool) (Drift, error) {
	x.callerRetries = true
	d, err := x.compare(ctx, whenReady)
	if hindsight.StatusOf(err) == http.StatusServiceUnavailable {
		return d, fmt.Errorf("%w; nothing was sent, so run sync again later", err)
	}
	if err != nil {
		return d, err
	}
	ids := slices.Concat(d.Revoked, d.Unsent)
	if prune {
		ids = append(ids, d.Foreign...)
	}
	var failures []error
	for i, id := range ids {
		progress.Sayf(ctx, "send %d of %d: %s", i+1, len(ids), id)
		err := whenReady(ctx, func() error { return x.Send(ctx, id) })
		// The others would each wait as long, and in vain.
		if _, busy := retryAfter(err); busy {
			left := fmt.Errorf("%w; %d of %d changes are left, so run sync again later", err, len(ids)-i, len(ids))
			return d, errors.Join(append(failures, left)...)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", id, err))
		}
	}
	return d, errors.Join(failures...)
}
