package flakeref

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"genie/internal/address"
)

// MaxBytes limits a reference. A signed download URL, the longest in real use, has about 2,000.
const MaxBytes = 8 << 10

var (
	idPattern     = regexp.MustCompile(`^[A-Za-z][\w-]*$`)
	bareIndirect  = regexp.MustCompile(`^[A-Za-z][\w-]*(/[A-Za-z0-9@][\w./@+-]*)?$`)
	revPattern    = regexp.MustCompile(`^[[:xdigit:]]{40}$`)
	hostPattern   = regexp.MustCompile(`^[A-Za-z0-9.-]*$`)
	transportName = regexp.MustCompile(`^[A-Za-z]+$`)
	archiveName   = regexp.MustCompile(`\.(zip|tar|tgz|tar\.(gz|xz|bz2|zst))$`)
	// illegalRef finds what git forbids in the name of a branch or tag.
	illegalRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(^|/)\.|\.lock(/|$)|[./]$|^@$`)
)

// Parse reads the url of a flake's input. A relative path stays relative. isFlake is the input's flake
// attribute: without it, a URL that does not end like an archive is a file.
//
// It parts from Nix only where Nix, failing to read a URL, takes it for a relative path that will not
// exist: user@host:path is git over ssh, and any other malformed URL is an error.
func Parse(text string, isFlake bool) (Ref, error) {
	if len(text) > MaxBytes {
		return Ref{}, fmt.Errorf("the flake reference is longer than %d bytes", MaxBytes)
	}
	ref, err := parse(text, isFlake)
	if err != nil {
		return Ref{}, fmt.Errorf("the flake reference %.200q is refused: %w", address.Redact(text), err)
	}
	return ref, nil
}

func parse(text string, isFlake bool) (Ref, error) {
	text, fragment, _ := strings.Cut(text, "#")
	if fragment != "" {
		return Ref{}, errors.New("it cannot have a #fragment; leave that out")
	}
	u, err := asLink(text)
	if err != nil {
		return Ref{}, err
	}
	name, hasRef := u.query["ref"]
	dir := u.query.take("dir")
	ref, err := fromLink(u, isFlake)
	if err != nil {
		return Ref{}, err
	}
	takesRef := ref.Type == "git" || ref.Type == "hg" || ref.Owner != ""
	if illegalRef.MatchString(ref.Ref) || (takesRef && hasRef && name == "") {
		return Ref{}, fmt.Errorf("%.80q cannot be the name of a branch or tag", ref.Ref)
	}
	ref.Dir = dir
	return ref, nil
}

// asLink supplies the scheme that a name in the registry, a path and git's user@host:path go without.
func asLink(text string) (link, error) {
	switch {
	case bareIndirect.MatchString(text):
		return parseLink("flake:" + text)
	case scpPattern.MatchString(text):
		return parseLink("git+" + sshOfSCP(text))
	case schemePattern.MatchString(text):
		return parseLink(text)
	}
	location, query, _ := strings.Cut(text, "?")
	if location == "" {
		return link{}, errors.New("it names nothing")
	}
	values, err := parseQuery(query)
	return link{scheme: "path", path: strings.Split(location, "/"), query: values}, err
}

func fromLink(u link, isFlake bool) (Ref, error) {
	kind, transport, ok := strings.Cut(u.scheme, "+")
	if !ok {
		kind, transport = "", u.scheme
	}
	if transport == "file" && len(u.authority) > len("//") {
		return Ref{}, errors.New("a file: URL has no host; write file:///path")
	}
	if (transport == "file" || transport == "path") && slices.Equal(u.path, []string{""}) {
		u.path = []string{"", ""} // the root
	}
	downloads := transport == "http" || transport == "https" || transport == "file"
	switch {
	case u.scheme == "flake":
		return indirect(nonEmpty(u.path))
	case u.scheme == "github" || u.scheme == "gitlab" || u.scheme == "sourcehut":
		return forge(u)
	case u.scheme == "path":
		return localPath(u)
	case transport != "file" && u.authority == "" && (u.scheme == "git" || kind == "git"):
		return Ref{}, errors.New("it has no host; write git+https://host/path or git+file:///path")
	case u.scheme == "git" || (kind == "git" && transportName.MatchString(transport)):
		u.scheme = transport
		return git(u), nil
	case kind == "hg" && (downloads || transport == "ssh"):
		u.scheme = transport
		ref := Ref{Type: "hg", Ref: u.query.take("ref"), Rev: u.query.take("rev")}
		ref.URL = u.String()
		return ref, nil
	case downloads && (kind == "" || kind == "tarball" || kind == "file"):
		u.scheme = transport
		return download(u, kind, isFlake), nil
	}
	return Ref{}, fmt.Errorf("%.40q is no scheme of Nix; use github, git+https, git+ssh or path", u.scheme)
}

func indirect(parts []string) (Ref, error) {
	malformed := errors.New("write NAME, NAME/BRANCH, NAME/COMMIT or NAME/BRANCH/COMMIT, or ./PATH for a folder")
	if len(parts) == 0 || !idPattern.MatchString(parts[0]) {
		return Ref{}, malformed
	}
	ref := Ref{Type: "indirect", ID: parts[0]}
	rest := parts[1:]
	if last := len(rest) - 1; last >= 0 && revPattern.MatchString(rest[last]) {
		ref.Rev = strings.ToLower(rest[last])
		rest = rest[:last]
	}
	if len(rest) > 1 {
		return Ref{}, malformed
	}
	ref.Ref = strings.Join(rest, "")
	return ref, nil
}

// forge ignores the parameters that it does not know, as Nix does.
func forge(u link) (Ref, error) {
	parts := nonEmpty(u.path)
	if len(parts) < 2 {
		return Ref{}, fmt.Errorf("it lacks a part; write %s:owner/repo", u.scheme)
	}
	ref := Ref{
		Type: u.scheme, Owner: parts[0], Repo: parts[1],
		Ref: u.query["ref"], Rev: u.query["rev"], Host: u.query["host"], NarHash: u.query["narHash"],
	}
	inPath := strings.Join(parts[2:], "/")
	switch {
	case len(nonEmpty([]string{inPath, ref.Ref, ref.Rev})) > 1:
		return Ref{}, errors.New("it names more than one branch, tag or commit; keep one")
	case ref.Rev != "" && !revPattern.MatchString(ref.Rev):
		return Ref{}, errors.New("its rev must be a whole commit id; give a branch or tag as ref")
	case !hostPattern.MatchString(ref.Host):
		return Ref{}, errors.New("its host must be a plain name, with no port")
	case revPattern.MatchString(inPath):
		ref.Rev = inPath
	case inPath != "":
		ref.Ref = inPath
	}
	return ref, nil
}

func localPath(u link) (Ref, error) {
	if len(u.authority) > len("//") {
		return Ref{}, errors.New("a path has no host; write path:/absolute or path:./relative")
	}
	if strings.ContainsAny(strings.Join(u.path, ""), "/\x00") {
		return Ref{}, errors.New("a file's name cannot hold an escaped slash or a NUL")
	}
	ref := Ref{Type: "path", Path: joinPath(u.path), Rev: u.query.take("rev"), NarHash: u.query.take("narHash")}
	for _, name := range slices.Sorted(maps.Keys(u.query)) {
		n, ok := number(u.query[name])
		switch {
		case ok && name == "revCount":
			ref.RevCount = n
		case ok && name == "lastModified":
			ref.LastModified = n
		default:
			return Ref{}, fmt.Errorf(
				"a path cannot take that %.40q; it takes dir, narHash, rev, and the numbers revCount and lastModified",
				name)
		}
	}
	return ref, nil
}

var slashes = regexp.MustCompile(`//+`)

// joinPath merges slashes, but keeps dots and a final slash.
func joinPath(segments []string) string {
	return slashes.ReplaceAllString(strings.Join(segments, "/"), "/")
}

// git leaves the parameters that it does not know in the URL. To Nix 2.34, narHash is one of those.
func git(u link) Ref {
	ref := Ref{
		Type: "git", Ref: u.query.take("ref"), Rev: u.query.take("rev"),
		Shallow:      u.query.take("shallow") == "1",
		Submodules:   u.query.take("submodules") == "1",
		LFS:          u.query.take("lfs") == "1",
		ExportIgnore: u.query.take("exportIgnore") == "1",
		AllRefs:      u.query.take("allRefs") == "1",
	}
	for _, signing := range []string{"verifyCommit", "keytype", "publicKey", "publicKeys"} {
		delete(u.query, signing)
	}
	ref.URL = u.String()
	return ref
}

// download is a tarball or a file. kind says which, if the scheme did.
func download(u link, kind string, isFlake bool) Ref {
	ref := Ref{Type: kind, NarHash: u.query.take("narHash"), Rev: u.query.take("rev")}
	if kind == "" {
		ref.Type = "file"
		if isFlake || archiveName.MatchString(u.path[len(u.path)-1]) {
			ref.Type = "tarball"
		}
	}
	ref.RevCount, _ = number(u.query.take("revCount"))
	ref.LastModified, _ = number(u.query.take("lastModified"))
	for _, attribute := range []string{"type", "url", "name", "unpack"} {
		delete(u.query, attribute)
	}
	ref.URL = u.String()
	return ref
}

func number(text string) (int64, bool) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 {
		return 0, false
	}
	return n, true
}
