// Package egress decides which hosts may be reached, and carries the traffic.
//
// Every connection takes one path: normalise the name, check the allowlist,
// resolve, refuse private addresses, dial the address that was checked. An
// empty allowlist allows nothing. Refusals are recorded here, out of reach of
// the client that provoked them.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/net/http/httpproxy"

	"genie/internal/address"
	"genie/internal/audit"
	"genie/internal/fault"
)

// Policy is the rules and the way out. The zero value denies everything.
type Policy struct {
	Allow Allowlist
	// Upstream names the company proxy for a URL, or nil for a direct connection.
	Upstream func(*url.URL) (*url.URL, error)
	// CABundle is the host's file of trusted certificates. Clients in a sandbox trust it alone, and
	// a [Session] trusts it beside the system's.
	CABundle string
	// Audit gets a session's first decision on each destination.
	Audit *audit.Log

	// Resolve and Dial default to the system's.
	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)

	anyPublicHost bool
}

// AnyPublicHost is the same policy, but it also allows https on port 443 to any name that resolves to
// public addresses alone. Such a name must resolve here even behind a company proxy, which could
// otherwise be led into the company's own network.
func (p Policy) AnyPublicHost() Policy {
	p.anyPublicHost = true
	return p
}

// allowsIfPublic reports whether a target needs no place on the allowlist.
func (p Policy) allowsIfPublic(scheme string, t address.Target) bool {
	_, err := netip.ParseAddr(t.Host)
	isName := err != nil
	return p.anyPublicHost && isName && scheme == "https" && t.Port == 443
}

// Refusal is the [*DeniedError] that a URL's host would meet by its name alone, or nil.
func (p Policy) Refusal(u *url.URL) error {
	t, err := address.ParseTarget(hostportOf(u))
	if err == nil && !p.Allow.rules.Allows(t) && !p.allowsIfPublic(u.Scheme, t) {
		return &DeniedError{t.String(), notListed}
	}
	return nil
}

// NewPolicy allows the entries, which [ParseAllowlist] reads. The company proxy
// and the trusted certificates are those that this process's environment names.
func NewPolicy(allow ...string) (Policy, error) {
	list, err := ParseAllowlist(allow)
	if err != nil {
		return Policy{}, err
	}
	return Policy{Allow: list, Upstream: upstreamProxy(), CABundle: hostCertificates()}, nil
}

// upstreamProxy follows https_proxy, http_proxy and no_proxy.
func upstreamProxy() func(*url.URL) (*url.URL, error) {
	choose := httpproxy.FromEnvironment().ProxyFunc()
	return func(u *url.URL) (*url.URL, error) {
		proxy, err := choose(u)
		if proxy != nil && proxy.Scheme != "http" && proxy.Scheme != "https" {
			return nil, fmt.Errorf("a %s proxy is not supported; set https_proxy to an http:// or https:// URL",
				proxy.Scheme)
		}
		return proxy, err
	}
}

// hostCertificates finds the host's trusted certificates as Nix would, or returns "".
func hostCertificates() string {
	for _, path := range []string{
		os.Getenv("NIX_SSL_CERT_FILE"), os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	} {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && filepath.IsAbs(path) {
			return path
		}
	}
	return ""
}

// Allowlist is the hosts that may be reached. The zero value allows nothing.
type Allowlist struct{ rules address.Allowlist }

// ParseAllowlist reads entries of the forms host, host:port, *.host[:port] and address:port.
func ParseAllowlist(entries []string) (Allowlist, error) {
	rules, err := address.ParseAllowlist(entries)
	return Allowlist{rules}, fault.BadRequest.Wrap(err)
}

// Allows reports whether host:port is on the list. A connection may still be refused for its address.
func (a Allowlist) Allows(hostport string) bool {
	t, err := address.ParseTarget(hostport)
	return err == nil && a.rules.Allows(t)
}

// reserved are the special-purpose ranges (IANA) that netip does not class as private.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"), // carrier NAT, and some clouds' metadata
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"), // Teredo and 6to4 wrap any IPv4 address
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}
