package inputs

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/waiting"
	"genie/mirrors"
)

const (
	// maxURLBytes leaves room for a signed query.
	maxURLBytes = 4096
	// maxRedirects is as in Nix.
	maxRedirects = 10
)

func parseURL(raw string) (*url.URL, error) {
	shown, _, _ := strings.Cut(mirrors.Redact(raw), "?")
	if len(raw) > maxURLBytes {
		return nil, fault.BadRequest.Errorf("the URL %.200q is longer than the limit of %d bytes", shown, maxURLBytes)
	}
	u, err := url.Parse(raw)
	if err != nil || u.User != nil || !isWeb(u) {
		return nil, fault.BadRequest.Errorf("%.200q is not an https or http URL without credentials", shown)
	}
	return u, nil
}

func isWeb(u *url.URL) bool { return (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" }

// withoutQuery is a URL as it may be shown. Its query may be a signature.
func withoutQuery(u *url.URL) string { return u.Scheme + "://" + u.Host + u.EscapedPath() }

// errUnchanged means that a URL still has the ETag that was asked about.
var errUnchanged = errors.New("unchanged")

// response is a download that has begun. Its body must be closed.
type response struct {
	body      io.ReadCloser
	encoding  string
	etag      string
	immutable string // the last such link on the way, if any
}

// get holds a place to fetch until the response's body is closed.
func (s *Store) get(ctx context.Context, u *url.URL, etag string) (response, error) {
	leave, err := waiting.ToFetch(ctx)
	if err != nil {
		return response{}, err
	}
	resp, err := s.follow(ctx, u, etag)
	if err != nil {
		leave()
		return response{}, err
	}
	resp.body = leavingBody{resp.body, leave}
	return resp, nil
}

type leavingBody struct {
	io.ReadCloser
	leave func()
}

func (b leavingBody) Close() error {
	defer b.leave()
	return b.ReadCloser.Close()
}

// follow follows redirects itself: http.Client would put the query in its errors, and tell it to the next host.
func (s *Store) follow(ctx context.Context, u *url.URL, etag string) (response, error) {
	progress.Sayf(ctx, "download %s", withoutQuery(u))
	session := s.opts.Egress.NewSession()
	var immutable string
	for range maxRedirects + 1 {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
		if err != nil {
			return response{}, errors.New("it leads to a malformed URL")
		}
		if etag != "" {
			req.Header.Set("If-None-Match", etag)
		}
		resp, err := session.RoundTrip(req)
		if err != nil {
			return response{}, err
		}
		if link := immutableLink(resp.Header); link != "" {
			immutable = link
		}
		// Some servers send an ETag, and ignore If-None-Match.
		sameTag := resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") == etag
		if etag != "" && (sameTag || resp.StatusCode == http.StatusNotModified) {
			_ = resp.Body.Close()
			return response{}, errUnchanged
		}
		if resp.StatusCode == http.StatusOK {
			return response{resp.Body, resp.Header.Get("Content-Encoding"), resp.Header.Get("ETag"), immutable}, nil
		}
		u, err = redirection(resp)
		_ = resp.Body.Close()
		if err != nil {
			return response{}, err
		}
	}
	return response{}, fmt.Errorf("it redirects more than the limit of %d times", maxRedirects)
}

var redirects = []int{
	http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
	http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
}

// redirection is where a response without the content leads, or why it leads nowhere.
func redirection(resp *http.Response) (*url.URL, error) {
	if !slices.Contains(redirects, resp.StatusCode) {
		return nil, explainStatus(resp)
	}
	next, err := resp.Location()
	if err != nil || !isWeb(next) {
		return nil, errors.New("it redirects to what is not an https or http URL")
	}
	return next, nil
}

func explainStatus(resp *http.Response) error {
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests || (status == http.StatusForbidden && saysRateLimit(resp)):
		return fmt.Errorf("the server's rate limit was reached (HTTP status %d); try again later", status)
	case status == http.StatusUnavailableForLegalReasons:
		return fault.BadRequest.Errorf(
			"the server withholds it for legal reasons (HTTP status %d); use another source", status)
	case status == http.StatusNotFound || status == http.StatusGone:
		return fault.BadRequest.Errorf(
			"it was not found (HTTP status %d); check the URL, and that it is public", status)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.BadRequest.Errorf(
			"the server refuses it without credentials (HTTP status %d); use a public URL", status)
	default:
		return fmt.Errorf("the server answered with HTTP status %d", status)
	}
}

func saysRateLimit(resp *http.Response) bool {
	if resp.Header.Get("X-Ratelimit-Remaining") == "0" || resp.Header.Get("Retry-After") != "" {
		return true
	}
	start, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10)) // whatever came is enough to go by
	return bytes.Contains(bytes.ToLower(start), []byte("rate limit"))
}
