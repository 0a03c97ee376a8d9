// Package egress decides which hosts may be reached, and carries the traffic.
//
// Every connection takes one path: normalise the name, check the allowlist,
// resolve, refuse private addresses, dial the address that was checked. An
// empty allowlist allows nothing. Refusals are recorded here, out of reach of
// the client that provoked them.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Allowlist is a parsed egress.allow. The zero value allows nothing.
type Allowlist struct{ rules []rule }

type rule struct {
	target
	subdomains bool
}

// target is a destination in its one spelling.
type target struct {
	host string
	port uint16
}

func (t target) String() string { return net.JoinHostPort(t.host, strconv.Itoa(int(t.port))) }

const maxHostLength = 253

var (
	hostname = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
	// numeric is a last label that makes C libraries read the name as an address, as in 127.1 or 0x7f000001.
	numeric = regexp.MustCompile(`(^|\.)([0-9]+|0[xX][0-9A-Fa-f]*)$`)
)

// parseTarget reads host:port.
func parseTarget(hostport string) (target, error) {
	host, portText, err := net.SplitHostPort(hostport)
	if err != nil {
		return target{}, errors.New("it is not a host and port")
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return target{}, errors.New("its port is not a number from 1 to 65535")
	}
	if addr, err := netip.ParseAddr(host); err == nil && addr.Zone() == "" {
		return target{addr.Unmap().String(), uint16(port)}, nil
	}
	host = strings.TrimSuffix(host, ".")
	if len(host) > maxHostLength || !hostname.MatchString(host) || numeric.MatchString(host) || hostport[0] == '[' {
		return target{}, errors.New("its host name is malformed")
	}
	return target{strings.ToLower(host), uint16(port)}, nil
}

// ParseAllowlist reads entries of the forms host, host:port, *.host[:port] and address:port.
func ParseAllowlist(entries []string) (Allowlist, error) {
	var a Allowlist
	for _, entry := range entries {
		hostport, subdomains := strings.CutPrefix(entry, "*.")
		if !strings.Contains(hostport, ":") || strings.HasSuffix(hostport, "]") {
			hostport += ":443"
		}
		t, err := parseTarget(hostport)
		if _, notAddr := netip.ParseAddr(t.host); err == nil && subdomains && notAddr == nil {
			err = errors.New("an address has no subdomains")
		}
		if err != nil {
			return Allowlist{}, fmt.Errorf(`%q: %w; write "example.org", "example.org:8443", "*.example.org" or "[::1]:8080"`, entry, err)
		}
		a.rules = append(a.rules, rule{t, subdomains})
	}
	return a, nil
}

// Allows reports whether host:port is on the list. A connection may still be refused for its address.
func (a Allowlist) Allows(hostport string) bool {
	t, err := parseTarget(hostport)
	return err == nil && a.allows(t)
}

func (a Allowlist) allows(t target) bool {
	return slices.ContainsFunc(a.rules, func(r rule) bool {
		if r.subdomains {
			return r.port == t.port && strings.HasSuffix(t.host, "."+r.host)
		}
		return r.target == t
	})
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
