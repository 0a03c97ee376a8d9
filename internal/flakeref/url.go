package flakeref

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// link is a URL as Nix holds one. Unlike net/url it keeps an escaped slash inside its path segment,
// and it prints each URL in one spelling, which is the one in a lock file.
type link struct {
	scheme    string
	authority string // with its leading "//", escaped; empty if there is none
	path      []string
	query     parameters
}

// plainCharacter is what RFC 3986 allows in every part of a URL.
const plainCharacter = `[\w.~!$&'()*+,;=-]|%[[:xdigit:]]{2}`

var (
	schemePattern    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	pathPattern      = regexp.MustCompile(`^(?:` + plainCharacter + `|[:@/])*$`)
	queryPattern     = regexp.MustCompile(`^(?:` + plainCharacter + `|[:@/? "\[\]])*$`)
	authorityPattern = regexp.MustCompile(`^(?:((?:` + plainCharacter + `|:)*)(@))?` +
		`(\[[[:xdigit:]:.]+\]|(?:` + plainCharacter + `)*)(?::(\d*))?$`)
	scpPattern = regexp.MustCompile(`^(?:(?:git\+)?ssh://)?(\w[\w.-]*@[\w.-]+):/?(\d*[^\d/].*)$`)
)

// sshOfSCP respells git's user@host:path as a URL, and leaves anything else as it is.
func sshOfSCP(text string) string { return scpPattern.ReplaceAllString(text, "ssh://$1/$2") }

func parseLink(text string) (link, error) {
	scheme := schemePattern.FindString(text)
	if scheme == "" {
		return link{}, errors.New("it is not a URL")
	}
	rest, query, _ := strings.Cut(text[len(scheme):], "?")
	u := link{scheme: strings.TrimSuffix(scheme, ":")}
	var err error
	if after, ok := strings.CutPrefix(rest, "//"); ok {
		authority, _, _ := strings.Cut(after, "/")
		rest = after[len(authority):]
		if u.authority, err = parseAuthority(authority); err != nil {
			return link{}, err
		}
	}
	if !pathPattern.MatchString(rest) {
		return link{}, errors.New("its path has a character that must be percent-encoded")
	}
	for segment := range strings.SplitSeq(rest, "/") {
		u.path = append(u.path, unescape(segment))
	}
	u.query, err = parseQuery(query)
	return u, err
}

func parseAuthority(text string) (string, error) {
	match := authorityPattern.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("its host or port is malformed")
	}
	userinfo, at, host, port := match[1], match[2], match[3], match[4]
	if !strings.HasPrefix(host, "[") {
		host = escape(unescape(host), "")
	}
	if port != "" {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return "", errors.New("its port is not between 1 and 65535")
		}
		host += ":" + strconv.FormatUint(number, 10)
	}
	return "//" + escape(unescape(userinfo), ":") + at + host, nil
}

// parseQuery reads a plus as a plus. The first of two values counts, and a name without a value does not.
func parseQuery(query string) (parameters, error) {
	if !queryPattern.MatchString(query) {
		return nil, errors.New("its ?parameters have a character that must be percent-encoded")
	}
	values := parameters{}
	for _, pair := range slices.Backward(strings.Split(query, "&")) {
		if name, value, ok := strings.Cut(pair, "="); ok {
			values[unescape(name)] = unescape(value)
		}
	}
	return values, nil
}

func (u link) String() string {
	var segments, pairs []string
	for _, segment := range u.path {
		segments = append(segments, escape(segment, ":@"))
	}
	for _, name := range slices.Sorted(maps.Keys(u.query)) {
		pairs = append(pairs, escape(name, ":@/?")+"="+escape(u.query[name], ":@/?"))
	}
	text := u.scheme + ":" + u.authority + strings.Join(segments, "/")
	if len(pairs) > 0 {
		text += "?" + strings.Join(pairs, "&")
	}
	return text
}

const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

// escape percent-encodes all but the unreserved characters and those in keep.
func escape(text, keep string) string {
	var escaped strings.Builder
	for _, c := range []byte(text) {
		if strings.IndexByte(unreserved, c) >= 0 || strings.IndexByte(keep, c) >= 0 {
			escaped.WriteByte(c)
		} else {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
	}
	return escaped.String()
}

// unescape leaves text with a malformed escape as it is.
func unescape(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

func nonEmpty(parts []string) []string {
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" })
}
