package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"genie/internal/address"
	"genie/internal/audit"
	"genie/internal/printable"
)

const (
	dialTimeout = 15 * time.Second
	// maxDenials bounds what a client that tries endless names can make us remember.
	maxDenials = 32
)

// DeniedError is one refusal.
type DeniedError struct {
	Target string // host:port, safe to print
	Reason string
}

func (e *DeniedError) Error() string { return "egress to " + e.Target + " is denied: " + e.Reason }

const (
	notListed      = "it is not on egress.allow"
	privateAddress = "it resolves to a private address"
)

// PrivateAddress reports whether the name was allowed, and refused only for the address that it resolves to.
func (e *DeniedError) PrivateAddress() bool { return e.Reason == privateAddress }

// Session is one client's use of the network, and the record of it.
type Session struct {
	policy Policy
	// exempt is a destination that the owner chose, whatever its address.
	exempt   address.Target
	deferral Deferral

	mu       sync.Mutex
	denials  []*DeniedError
	allowed  []address.Target
	deferred []string
	used     bool
}

// NewSession starts an empty record.
func (p Policy) NewSession() *Session { return &Session{policy: p} }

// Exempt also lets the session reach u's host. It is for addresses from the settings, never from a request.
func (s *Session) Exempt(u *url.URL) (err error) {
	s.exempt, err = address.ParseTarget(hostportOf(u))
	return err
}

// Denials lists the first refusal of each destination, in order.
func (s *Session) Denials() []*DeniedError {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.denials)
}

// Used reports whether any connection was asked for, allowed or not.
func (s *Session) Used() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.used
}

func (s *Session) deny(ctx context.Context, hostport, reason string) error {
	if len(hostport) > address.MaxHostBytes {
		hostport = hostport[:address.MaxHostBytes] + "..."
	}
	denial := &DeniedError{printable.Line(hostport), reason}
	s.mu.Lock()
	defer s.mu.Unlock()
	known := slices.ContainsFunc(s.denials, func(d *DeniedError) bool { return d.Target == denial.Target })
	if !known && len(s.denials) < maxDenials {
		s.denials = append(s.denials, denial)
		s.policy.Audit.Note(ctx, audit.Egress, denial.Target, "denied", reason)
	}
	return denial
}

func (s *Session) allow(ctx context.Context, t address.Target) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.allowed, t) && len(s.allowed) < maxDenials {
		s.allowed = append(s.allowed, t)
		s.policy.Audit.Note(ctx, audit.Egress, t.String(), "allowed", "")
	}
}

// route is an approved way to a target: by its checked addresses, or through the company proxy.
type route struct {
	target address.Target
	addrs  []netip.Addr
	via    *url.URL
}

// approve is the one place where a destination is judged.
func (s *Session) approve(ctx context.Context, scheme, hostport string) (route, error) {
	s.mu.Lock()
	s.used = true
	s.mu.Unlock()
	t, err := address.ParseTarget(hostport)
	if err != nil {
		return route{}, s.deny(ctx, hostport, err.Error())
	}
	named := t == s.exempt || s.policy.Allow.rules.Allows(t)
	if s.defers(t, named) {
		return route{}, errDeferred
	}
	if !named && !s.policy.allowsIfPublic(scheme, t) {
		return route{}, s.deny(ctx, t.String(), notListed)
	}
	r := route{target: t}
	if s.policy.Upstream != nil {
		r.via, err = s.policy.Upstream(&url.URL{Scheme: scheme, Host: t.String()})
		if err != nil {
			return route{}, fmt.Errorf("choose the upstream proxy: %w", err)
		}
	}
	r.addrs, err = s.resolve(ctx, t.Host)
	// Behind a company proxy, outside names often do not resolve here at all.
	if err != nil && r.via == nil {
		return route{}, err
	}
	if !named && len(r.addrs) == 0 {
		return route{}, s.deny(ctx, t.String(), "it is not on egress.allow, and does not resolve here to be checked")
	}
	for _, addr := range r.addrs {
		listed := named && s.policy.Allow.rules.Allows(address.Target{Host: addr.Unmap().String(), Port: t.Port})
		if t != s.exempt && !isPublic(addr) && !listed {
			return route{}, s.deny(ctx, t.String(), privateAddress)
		}
	}
	s.allow(ctx, t)
	return r, nil
}

func (s *Session) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if s.policy.Resolve != nil {
		return s.policy.Resolve(ctx, host)
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
}

// dial reaches the route's next hop.
func (s *Session) dial(ctx context.Context, r route) (net.Conn, error) {
	if r.via != nil {
		return s.dialAddress(ctx, hostportOf(r.via), dialTimeout)
	}
	err := errors.New(r.target.Host + " has no address")
	for _, addr := range r.addrs {
		var conn net.Conn
		patience := max(dialTimeout/time.Duration(len(r.addrs)), 2*time.Second)
		conn, err = s.dialAddress(ctx, netip.AddrPortFrom(addr.Unmap(), r.target.Port).String(), patience)
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (s *Session) dialAddress(ctx context.Context, hostport string, patience time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if s.policy.Dial != nil {
		return s.policy.Dial(ctx, hostport)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", hostport)
}

// RoundTrip makes a Session the transport of an http.Client, so that each redirect is judged too.
func (s *Session) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := s.approve(req.Context(), req.URL.Scheme, hostportOf(req.URL))
	if err != nil {
		return nil, err
	}
	// The address that the transport asks for is ignored: only the approved route is dialled.
	dial := func(context.Context, string, string) (net.Conn, error) { return s.dial(req.Context(), r) }
	transport := http.Transport{
		Proxy:                  http.ProxyURL(r.via),
		DialContext:            dial,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		TLSHandshakeTimeout:    dialTimeout,
		ResponseHeaderTimeout:  2 * time.Minute,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	if req.URL.Scheme == "https" || (r.via != nil && r.via.Scheme == "https") {
		transport.TLSClientConfig, err = s.policy.tlsConfig()
		if err != nil {
			return nil, err
		}
	}
	return transport.RoundTrip(req)
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "git": "9418"}

func hostportOf(u *url.URL) string {
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	return strings.TrimSuffix(u.Host, ":"+u.Port()) + ":" + port
}
