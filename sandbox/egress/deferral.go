package egress

import (
	"errors"
	"net/url"
	"slices"
	"strings"

	"genie/internal/address"
)

// Deferral names the connections that a session turns down at once, without judging or recording a denial.
// It is for a client that can be run again when its owner has fetched what it wanted. The zero value names none.
type Deferral struct {
	All bool
	// URLs stand for their hosts and the names below those, where the allowlist has them.
	URLs []string
}

var errDeferred = errors.New("the worker fetches this itself, and does not have it")

// Defer sets what the session turns down. It comes before any use.
func (s *Session) Defer(d Deferral) { s.deferral = d }

// Deferred lists the destinations that were turned down, as host:port.
func (s *Session) Deferred() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.deferred)
}

// defers reports whether the destination is turned down, and notes one that is.
func (s *Session) defers(t address.Target, allowed bool) bool {
	serves := func(rawURL string) bool { return Serves(t.String(), rawURL) }
	listed := allowed && slices.ContainsFunc(s.deferral.URLs, serves)
	if !s.deferral.All && !listed {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.deferred, t.String()) && len(s.deferred) < maxDenials {
		s.deferred = append(s.deferred, t.String())
	}
	return true
}

// Serves reports whether a destination of [Session.Deferred] is the URL's host or, as a forge's API is, one below it.
func Serves(hostport, rawURL string) bool {
	u, err := url.Parse(rawURL)
	if err != nil {
		return false
	}
	t, err := address.ParseTarget(hostportOf(u))
	return err == nil && strings.HasSuffix("."+hostport, "."+t.String())
}
