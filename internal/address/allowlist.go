package address

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Allowlist is a parsed egress.allow. An empty one allows nothing.
type Allowlist []rule

type rule struct {
	Target
	subdomains bool
}

// ParseAllowlist reads entries of the forms host, host:port, *.host[:port] and address:port.
func ParseAllowlist(entries []string) (Allowlist, error) {
	const forms = `"example.org", "example.org:8443", "*.example.org" or "[::1]:8080"`
	var list Allowlist
	for _, entry := range entries {
		r, err := parseRule(entry)
		if err != nil {
			return nil, fmt.Errorf("%q: %w; write %s", entry, err, forms)
		}
		list = append(list, r)
	}
	return list, nil
}

func parseRule(entry string) (rule, error) {
	hostport, subdomains := strings.CutPrefix(entry, "*.")
	if !strings.Contains(hostport, ":") || strings.HasSuffix(hostport, "]") {
		hostport += ":443"
	}
	t, err := ParseTarget(hostport)
	if err != nil {
		return rule{}, err
	}
	if _, err := netip.ParseAddr(t.Host); err == nil && subdomains {
		return rule{}, errors.New("an address has no subdomains")
	}
	return rule{t, subdomains}, nil
}

// Allows reports whether a target is on the list.
func (list Allowlist) Allows(t Target) bool {
	return slices.ContainsFunc(list, func(r rule) bool {
		if r.subdomains {
			return r.Port == t.Port && strings.HasSuffix(t.Host, "."+r.Host)
		}
		return r.Target == t
	})
}
