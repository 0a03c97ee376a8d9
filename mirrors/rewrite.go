package mirrors

import (
	"net/url"
	"strings"

	"genie/internal/address"
	"genie/internal/fault"
)

// Rewrites maps URL prefixes to the operator's own sources.
type Rewrites map[string]string

// Check reports the first entry that could never work.
func (rw Rewrites) Check() error { return address.CheckRewrites(rw) }

// apply returns the URL to fetch from. As in git, the longest prefix wins.
func (rw Rewrites) apply(r Remote) (target *url.URL, rewritten bool, err error) {
	spelled, best, to := r.String(), "", ""
	for prefix, candidate := range rw {
		head := spelled[:min(len(prefix), len(spelled))]
		if len(prefix) > len(best) && (head == prefix || r.foldsCase() && strings.EqualFold(head, prefix)) {
			best, to = prefix, candidate
		}
	}
	rest := spelled[len(best):]
	if target, err = url.Parse(to + rest); err != nil || best == "" {
		return target, false, err
	}
	// A prefix that ends inside a name could leave ".." or the rest of a host name as the remainder.
	base, err := url.Parse(to)
	if err != nil || target.Host != base.Host || strings.Contains(target.Path[len(base.Path):]+"/", "../") {
		return nil, false, fault.BadRequest.Errorf("%s would leave the target of mirrors.rewrite %q; end that prefix with a slash", r, best)
	}
	return target, true, nil
}
