package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"genie/internal/textfile"
)

const (
	// maxReplyBytes leaves room for a model's reasoning beside its answer.
	maxReplyBytes = 4 << 20
	// These bound the waiting for a busy server, even for a caller with no deadline.
	maxRetries   = 4
	maxRetryWait = 2 * time.Minute
)

// A redirect would take the key and the text somewhere that nobody chose.
var client = http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// The servers agree on no status or code for these, so they are known by their words.
var (
	ofFormat   = regexp.MustCompile(`(?i)response_format|json_schema`)
	ofOverflow = regexp.MustCompile(`(?i)context[ _](length|size|window)|maximum model length`)
)

// converse asks until it has a completion: without the schema if that is refused, and later if the server is busy.
func (c Client) converse(ctx context.Context, q Question) (exchange, error) {
	format := responseFormat(q)
	for retries := 0; ; {
		// Each try has its own markers, so no prompt cache holds its data, and a count of new tokens covers all of it.
		r := frame(q)
		resp, err := c.post(ctx, r, format)
		if err != nil {
			return exchange{}, err
		}
		if whole, ok := readCompletion(resp.body); ok && resp.status == http.StatusOK {
			return exchange{r, whole}, nil
		}
		switch {
		case resp.status == http.StatusTooManyRequests || resp.status == http.StatusServiceUnavailable:
			if err := resp.wait(ctx, retries); err != nil {
				return exchange{}, fmt.Errorf("%s answered %s: %w", c.Endpoint, resp.statusText(), err)
			}
			retries++
		case format != nil && resp.mayRefuseFormat():
			format = nil
		case resp.overflows():
			return exchange{}, unseenError("the server says that it does not fit the model's context")
		case resp.status == http.StatusOK:
			return exchange{}, fmt.Errorf("%w: it is not a chat completion", ErrMalformed)
		case resp.status >= http.StatusInternalServerError:
			return exchange{}, fmt.Errorf("%s answered %s; its own log should say why", c.Endpoint, resp.statusText())
		default:
			return exchange{}, fmt.Errorf("%s answered %s; check its endpoint, model and keyFile",
				c.Endpoint, resp.statusText())
		}
	}
}

type response struct {
	status     int
	retryAfter string
	body       []byte
}

func (r response) statusText() string { return fmt.Sprint(r.status, " ", http.StatusText(r.status)) }

func (r response) overflows() bool {
	return r.status == http.StatusRequestEntityTooLarge || ofOverflow.Match(r.body)
}

// mayRefuseFormat includes a bad request that gives no reason, since one more try is cheap.
func (r response) mayRefuseFormat() bool {
	badRequest := r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
	return ofFormat.Match(r.body) || (badRequest && !r.overflows())
}

// wait returns when a busy server wants to be asked again, or at once with why it will not be.
func (r response) wait(ctx context.Context, retries int) error {
	const remedy = "try again later, or check its load and quota"
	delay, named := r.delay()
	deadline, limited := ctx.Deadline()
	switch {
	case !named:
		return fmt.Errorf("it is busy or not ready; %s", remedy)
	case retries == maxRetries:
		return fmt.Errorf("it is still busy after %d tries; %s", retries+1, remedy)
	case delay > maxRetryWait || (limited && delay >= time.Until(deadline)):
		return fmt.Errorf("it asks for a wait of %s, which is more than there is time for; %s",
			delay.Round(time.Second), remedy)
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// delay reads Retry-After, which is a number of seconds or a date.
func (r response) delay() (_ time.Duration, named bool) {
	if seconds, err := strconv.ParseUint(r.retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	date, err := http.ParseTime(r.retryAfter)
	return time.Until(date), err == nil
}

func (c Client) post(ctx context.Context, r request, format json.RawMessage) (response, error) {
	key, err := textfile.ReadToken(c.KeyFile)
	if err != nil {
		return response{}, fmt.Errorf("the model's keyFile: %w", err)
	}
	body, err := c.body(r, format)
	if err != nil {
		return response{}, err
	}
	address := strings.TrimSuffix(c.Endpoint, "/chat/completions") + "/chat/completions"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return response{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	resp, err := client.Do(req)
	if err != nil {
		return response{}, fmt.Errorf("cannot reach the model: %w", err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes))
	if err != nil {
		return response{}, fmt.Errorf("read the model's reply: %w", err)
	}
	return response{status: resp.StatusCode, retryAfter: resp.Header.Get("Retry-After"), body: data}, nil
}
