package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"genie/internal/fault"
	"genie/internal/textfile"
)

const (
	// maxBodyBytes leaves room for the longest text with every character escaped.
	maxBodyBytes = 2 << 20
	bodyTimeout  = time.Minute
)

var errSlowBody = errors.New("the request's body did not arrive in time")

// timedBody is a request's body that must arrive within a limit.
type timedBody struct {
	io.ReadCloser
	limit time.Duration
}

// limitBodyTime returns the request with such a body.
func limitBodyTime(w http.ResponseWriter, r *http.Request, limit time.Duration) *http.Request {
	if r.ContentLength == 0 {
		return r
	}
	// The server lifts the deadline when the body has been read.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(limit))
	timed := *r // a handler must not change the server's own
	timed.Body = timedBody{ReadCloser: r.Body, limit: limit}
	return &timed
}

// Read gives errors in words, since the connection's own name the socket's path.
func (b timedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, fmt.Errorf("%w: the limit is %g s; send it at once, and check its Content-Length",
			errSlowBody, b.limit.Seconds())
	}
	return n, errors.New("the request's body broke off; send all that Content-Length or its chunks announce")
}

// readBody takes no body for an empty object.
func readBody[T any](r *http.Request, into *T) error {
	if r.ContentLength == 0 {
		return nil
	}
	if err := textfile.ReadJSON(r.Body, maxBodyBytes, into); err != nil {
		return fault.BadRequest.Errorf("bad request body: %w", err)
	}
	return nil
}
