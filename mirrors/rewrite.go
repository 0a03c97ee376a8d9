package mirrors

import (
	"net/url"
	"strings"

	"genie/internal/address"
	"genie/internal/fault"
)

// Rewrites maps URL prefixes to the owner's own sources.
type Rewrites map[string]string

// Check reports the first entry that could never work.
func (rw Rewrites) Check() error { return address.CheckRewrites(rw) }

// apply returns the URL to fetch from.
func (rw Rewrites) apply(r Remote) (target *url.URL, rewritten bool, err error) {
	prefix := rw.longestPrefix(r)
	if prefix == "" {
		target, err = url.Parse(r.String())
		return target, false, err
	}
	to := rw[prefix]
	target, err = url.Parse(to + r.String()[len(prefix):])
	if err != nil {
		return nil, false, err
	}
	if !staysWithin(target, to) {
		return nil, false, fault.BadRequest.Errorf(
			"%s would leave the target of mirrors.rewrite %q; end that prefix with a slash", r, prefix)
	}
	return target, true, nil
}

// longestPrefix returns the prefix that applies to r, or "". As in git, the longest wins.
func (rw Rewrites) longestPrefix(r Remote) string {
	spelled := r.String()
	longest := ""
	for prefix := range rw {
		head := spelled[:min(len(prefix), len(spelled))]
		matches := head == prefix
		if r.foldsCase() {
			matches = strings.EqualFold(head, prefix)
		}
		if matches && len(prefix) > len(longest) {
			longest = prefix
		}
	}
	return longest
}

// staysWithin reports whether target, which was made by appending to the URL to, is still beneath it.
// A prefix that ends inside a name could leave ".." or the rest of a host name as the remainder.
func staysWithin(target *url.URL, to string) bool {
	base, err := url.Parse(to)
	if err != nil || target.Host != base.Host {
		return false
	}
	remainder := target.Path[len(base.Path):]
	return !strings.Contains(remainder+"/", "../")
}
