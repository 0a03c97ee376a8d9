package inputs

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"genie/internal/fault"
)

// linkHeader is as strict as Nix, which does not heed a link in a list or with other parameters.
var linkHeader = regexp.MustCompile(`(?i)^<([^>]*)>; rel="immutable"$`)

// immutableLink is the reference that a server offers for lock files, or "".
func immutableLink(h http.Header) (link string) {
	for _, value := range slices.Concat(h.Values("Link"), h.Values("X-Amz-Meta-Link")) {
		if match := linkHeader.FindStringSubmatch(value); match != nil {
			link = match[1]
		}
	}
	return link
}

// tarballAttributes are the parameters of a reference that Nix takes out of its URL.
var tarballAttributes = []string{"lastModified", "name", "narHash", "rev", "revCount", "unpack", "url"}

var revision = regexp.MustCompile(`^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$`)

// parseImmutable reads a link as Nix does. newest is its lastModified, unless it names one.
// Its narHash counts for nothing, since Nix locks the hash of what it received.
func parseImmutable(link string, newest int64) (Download, error) {
	u, err := parseURL(strings.TrimPrefix(link, "tarball+"))
	if err != nil {
		return Download{}, fmt.Errorf("the server's immutable link: %w", err)
	}
	query, err := decodeQuery(u.RawQuery)
	if err != nil {
		return Download{}, fault.BadRequest.Errorf("the server's immutable link has a malformed query")
	}
	d := Download{Rev: query["rev"], LastModified: newest}
	if d.Rev != "" && !revision.MatchString(d.Rev) {
		return Download{}, fault.BadRequest.Errorf("the server's immutable link has a rev that is no commit id")
	}
	if n, err := strconv.ParseUint(query["revCount"], 10, 63); err == nil {
		d.RevCount = int64(n)
	}
	if n, err := strconv.ParseUint(query["lastModified"], 10, 63); err == nil {
		d.LastModified = int64(n)
	}
	for _, name := range tarballAttributes {
		delete(query, name)
	}
	u.RawQuery, u.ForceQuery = encodeQuery(query), false
	d.URL = u.String()
	_, err = parseURL(d.URL) // escapes may have made it too long
	return d, err
}

// decodeQuery differs from url.ParseQuery as Nix does: + is itself, and a name needs a value.
func decodeQuery(raw string) (map[string]string, error) {
	query := map[string]string{}
	for _, pair := range slices.Backward(strings.Split(raw, "&")) { // so that the first of a name wins
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			continue
		}
		name, err := url.PathUnescape(name)
		if err != nil {
			return nil, err
		}
		query[name], err = url.PathUnescape(value)
		if err != nil {
			return nil, err
		}
	}
	return query, nil
}

// asNixEscapes turns the result of url.QueryEscape into Nix's spelling.
var asNixEscapes = strings.NewReplacer("+", "%20", "%3A", ":", "%40", "@", "%2F", "/", "%3F", "?")

func encodeQuery(query map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		pairs = append(pairs, asNixEscapes.Replace(url.QueryEscape(name)+"="+url.QueryEscape(query[name])))
	}
	return strings.Join(pairs, "&")
}
