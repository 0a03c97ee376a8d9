package eval

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"genie/internal/fault"
	"genie/mirrors"
)

// ParseTarget reads SOURCE#ATTR from a command line, with the names of [DefaultRegistry].
// SOURCE is a directory, or anything that [ParseRepository] reads. A directory that exists wins.
func ParseTarget(target string) (s Source, attr string, err error) {
	return DefaultRegistry().ParseTarget(target)
}

// ParseTarget is the package's [ParseTarget] with the names in r.
func (r Registry) ParseTarget(target string) (s Source, attr string, err error) {
	text, attr, ok := strings.Cut(target, "#")
	if ok && exists(text) {
		return Source{Dir: text}, unescaped(attr), nil
	}
	text, attr, ok = strings.Cut(unquoteSource(target), "#")
	if !ok || text == "" {
		return Source{}, "", fault.BadRequest.Errorf(
			"%.200q is not SOURCE#ATTR, such as .#lib.version or owner/repo#lib.version", mirrors.Redact(target))
	}
	if s, err = r.parseSource(text); err != nil {
		return Source{}, "", err
	}
	return s, unescaped(withoutAnchor(strings.TrimSpace(text), attr)), nil
}

// unescaped reads an attribute as Nix reads a URL's fragment. One with a stray percent sign stays as it is.
func unescaped(attr string) string {
	if decoded, err := url.PathUnescape(attr); err == nil {
		return decoded
	}
	return attr
}

// parseSource reads a source that has no #ATTR and may be a directory.
func (r Registry) parseSource(text string) (Source, error) {
	if len(text) > maxSourceBytes {
		return Source{}, errSourceTooLong
	}
	if exists(text) {
		return Source{Dir: text}, nil
	}
	text = unquoteSource(text)
	if exists(text) {
		return Source{Dir: text}, nil
	}
	location, query, _ := strings.Cut(text, "?")
	switch {
	case directoryURL.MatchString(location):
		return checkedSource(parseDirectoryURL(location, query))
	case r.looksRemote(location) && !exists(location):
		return r.ParseRepository(text)
	}
	return checkedSource(Source{Dir: location}.withParameters(query))
}

func (r Registry) looksRemote(location string) bool {
	first, rest, _ := strings.Cut(strings.TrimSuffix(location, "/"), "/")
	if _, named := r[first]; named || hasScheme.MatchString(location) || strings.HasPrefix(location, "«") {
		return true
	}
	// Of a long path whose first folder is here, the rest is more likely mistyped than on GitHub.
	mistyped := strings.Contains(rest, "/") && exists(first)
	return shorthand.MatchString(location) && !mistyped || startsWithForge(location)
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// directoryURL has a scheme and a path. Two slashes and a name would be a host.
var directoryURL = regexp.MustCompile(`^(path|git\+file|git):(?://(/.*)|(/?[^/].*|/))$`)

func parseDirectoryURL(location, query string) (Source, error) {
	match := directoryURL.FindStringSubmatch(location)
	dir, err := url.PathUnescape(match[2] + match[3])
	if err != nil {
		return Source{}, errors.New("the directory has a malformed escape; write a percent sign as %25")
	}
	s := Source{Dir: dir, Plain: match[1] == "path"}
	s.Git = !s.Plain
	if !s.Plain && !exists(filepath.Join(dir, ".git")) {
		return Source{}, fmt.Errorf("%.200q is not the top of a git checkout; name that, with ?dir= for a "+
			"folder in it, or write path: for a plain directory", dir)
	}
	return s.withParameters(query)
}

// sourceQuotes are what a shell's user, a chat or Nix puts around a reference.
var sourceQuotes = map[string]string{`"`: `"`, "'": "'", "`": "`", "<": ">", "«": "»", "‘": "’", "“": "”"}

// unquoteSource removes spaces and quotes from around a source, or from around a source and its #ATTR.
func unquoteSource(text string) string {
	text = strings.TrimSpace(text)
	// Nix's own brackets may be inside the quotes of an error, inside a chat's.
	for range 3 {
		text = strings.TrimSpace(unquoteOnce(text))
	}
	return text
}

func unquoteOnce(text string) string {
	for opening, closing := range sourceQuotes {
		inside, ok := strings.CutPrefix(text, opening)
		if !ok {
			continue
		}
		if source, attr, ok := strings.Cut(inside, closing+"#"); ok {
			return source + "#" + attr
		}
		if whole, ok := strings.CutSuffix(inside, closing); ok {
			return whole
		}
	}
	return text
}

// forgeAnchor is a fragment that a forge makes: for lines, a gist's file, a place in a diff or a comment.
// A heading's could not be told from an attribute.
var forgeAnchor = regexp.MustCompile(`^(L\d+(C\d+)?(-L?\d+(C\d+)?)?|readme|file-[\w-]+` +
	`|(diff-(content-)?)?[[:xdigit:]]{32}[\w-]*` +
	`|(\w*comment-|issue-|event-|pullrequestreview-|note_|(discussion_)?r)\d+)$`)

// withoutAnchor is the attribute in what follows the first # of a target. A link may have its own fragment there.
func withoutAnchor(source, fragment string) string {
	address, ok := parseWebAddress(source)
	if !ok {
		return fragment
	}
	anchor, attr, twice := strings.Cut(fragment, "#")
	if twice && !strings.Contains(anchor, `"`) { // an attribute can hold a # only in quotes
		return attr
	}
	if address.isPage() && forgeAnchor.MatchString(fragment) {
		return ""
	}
	return fragment
}
