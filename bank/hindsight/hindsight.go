// Package hindsight asks a Hindsight server to rank documents. Only their ids are
// taken from its answers. The calls that change it are in review/admit.
package hindsight

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	// readTimeout is how long a recall waits before it does without the server.
	readTimeout      = 10 * time.Second
	maxResponseBytes = 8 << 20
	// maxQueryBytes cannot make more than the 500 tokens that the server accepts.
	maxQueryBytes = 480
	// maxResultTokens replaces the server's default, which would hold only a few whole entries.
	maxResultTokens = 32768
)

// Client talks to one bank on one server.
type Client struct {
	Endpoint string
	Bank     string
	Token    string
}

// StatusError is an answer other than success.
type StatusError struct {
	Status     int
	Detail     string
	RetryAfter string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("Hindsight answered %d: %s", e.Status, e.Detail)
}

// StatusOf returns the status in err, or 0.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return 0
}

// None is the lack of a request, or an answer that is not read.
type None *struct{}

// client follows no redirect, which would take the token, or a write, somewhere that nobody chose.
var client = http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Call sends in to a path below the bank's, and returns the answer.
func Call[Out, In any](ctx context.Context, c Client, method, path string, in *In) (out Out, err error) {
	var body []byte
	if in != nil {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	address := strings.TrimRight(c.Endpoint, "/") + "/v1/default/banks/" + url.PathEscape(c.Bank) + path
	req, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	resp, err := client.Do(req)
	if err != nil {
		return out, fmt.Errorf("cannot reach Hindsight: %w", err)
	}
	defer resp.Body.Close()
	if resp.StatusCode < 200 || resp.StatusCode > 299 {
		return out, c.statusError(resp)
	}
	if err := decode(resp, &out); err != nil {
		return out, fmt.Errorf("the answer is not Hindsight's: %w", err)
	}
	return out, nil
}

func decode[T any](resp *http.Response, into *T) error {
	return json.NewDecoder(io.LimitReader(resp.Body, maxResponseBytes)).Decode(into)
}

// statusError keeps the token out of the detail, in case the server quotes it.
func (c Client) statusError(resp *http.Response) *StatusError {
	var failure struct{ Detail json.RawMessage } // a string or a list
	_ = decode(resp, &failure)                   // a proxy's page has no detail
	detail := cmp.Or(string(failure.Detail), http.StatusText(resp.StatusCode))
	if c.Token != "" {
		detail = strings.ReplaceAll(detail, c.Token, "***")
	}
	return &StatusError{
		Status:     resp.StatusCode,
		Detail:     fmt.Sprintf("%.300s", detail),
		RetryAfter: resp.Header.Get("Retry-After"),
	}
}

// Recall returns document ids, the most relevant first. They may repeat.
func (c Client) Recall(ctx context.Context, query string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	if len(query) > maxQueryBytes {
		// A trace says at its two ends what failed and why.
		const half = maxQueryBytes / 2
		query = strings.ToValidUTF8(query[:half]+" "+query[len(query)-half:], "")
	}
	type request struct {
		Query     string `json:"query"`
		MaxTokens int    `json:"max_tokens"`
	}
	type response struct {
		Results []struct {
			DocumentID string `json:"document_id"`
		} `json:"results"`
	}
	found, err := Call[response](ctx, c, http.MethodPost, "/memories/recall", &request{query, maxResultTokens})
	if err != nil {
		return nil, err
	}
	if found.Results == nil {
		return nil, errors.New("the answer is not Hindsight's: it has no results")
	}
	ids := make([]string, len(found.Results))
	for i, r := range found.Results {
		ids[i] = r.DocumentID
	}
	return ids, nil
}

// OpenWrites says how the server can be written without the write token, or returns "".
// It deletes a document that cannot exist, so nothing changes.
func (c Client) OpenWrites(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	refusals := []int{http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed}
	for _, try := range []struct{ token, how string }{{"", "with no token"}, {c.Token, "with the worker's token"}} {
		c.Token = try.token
		_, err := Call[None, None](ctx, c, http.MethodDelete, "/documents/probe-"+rand.Text(), nil)
		status := StatusOf(err)
		if err == nil || status == http.StatusNotFound {
			return "Hindsight accepts writes " + try.how, nil
		}
		if !slices.Contains(refusals, status) {
			return "", err
		}
	}
	return "", nil
}
