package eval

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakeref"
	"genie/mirrors"
)

// maxSourceBytes limits a source as it is written.
const maxSourceBytes = flakeref.MaxBytes

var errSourceTooLong = fault.BadRequest.Errorf("the source is longer than %d bytes", maxSourceBytes)

var (
	shorthand = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*/[\w.-]+(/|$)`)
	hasScheme = regexp.MustCompile(`^[\w+.@-]+:`)
	webURL    = regexp.MustCompile(`^(?i)https?://`)
	// printedPlace is how Nix names a file in an error: «reference»/path:line:column.
	printedPlace = regexp.MustCompile(`^«([^«»]*)»(/.*?)(?::\d+){0,2}:?$`)
)

// ParseRepository reads owner/repo, a flake reference, a browser's link, a tarball's URL or a name
// in [DefaultRegistry]. It never names anything on the host.
func ParseRepository(ref string) (Source, error) { return DefaultRegistry().ParseRepository(ref) }

// ParseRepository is the package's [ParseRepository] with the names in r.
func (r Registry) ParseRepository(ref string) (Source, error) {
	if len(ref) > maxSourceBytes {
		return Source{}, errSourceTooLong
	}
	ref = unquoteSource(ref)
	if place := printedPlace.FindStringSubmatch(ref); place != nil {
		return checkedSource(r.parsePrintedPlace(place[1], place[2]))
	}
	s, err := checkedSource(r.parseReference(ref))
	if before, _, ok := strings.Cut(ref, "#"); ok && err != nil {
		if _, err := checkedSource(r.parseReference(before)); err == nil {
			return Source{}, fault.BadRequest.Errorf("the source has an #attribute; give that separately")
		}
	}
	return s, err
}

// parsePrintedPlace takes the path as a link's, so that it finds its flake.
func (r Registry) parsePrintedPlace(reference, file string) (Source, error) {
	s, err := r.parseReference(reference)
	if err != nil || file == "/" || !s.isRepository() || s.Subdir != "" || s.Link != "" {
		return s, err
	}
	s.Link = cmp.Or(s.Rev, "HEAD") + strings.TrimSuffix(file, "/")
	s.Rev = ""
	return s, nil
}

func (r Registry) parseReference(ref string) (Source, error) {
	if address, ok := parseWebAddress(ref); ok {
		return address.source()
	}
	location, query, _ := strings.Cut(ref, "?")
	if !hasScheme.MatchString(location) {
		return r.parseBare(location, query)
	}
	scheme, rest, _ := strings.Cut(location, ":")
	switch scheme := strings.ToLower(scheme); scheme {
	case "github", "gitlab", "sourcehut":
		s, err := parseForge(scheme, rest, query)
		// Nix takes a forge's archive, whatever these say.
		s.Submodules, s.LFS, s.ExportIgnore = false, false, false
		return s, err
	case "flake":
		return parseName(rest, query)
	case "git+https", "git+http":
		return parseCloneURL(ref)
	case "tarball+https", "tarball+http":
		return parseTarball(ref[len("tarball+"):])
	}
	return Source{}, unfetchable(ref)
}

// parseBare reads a name in the registry or GitHub's owner/repo, each with or without a revision.
func (r Registry) parseBare(location, query string) (Source, error) {
	first, rest, _ := strings.Cut(strings.TrimRight(location, "/"), "/")
	_, named := r[first]
	switch {
	case named && !r.spellsOwnRepository(first, rest):
		return parseName(location, query)
	case strings.Contains(first, ".") && strings.Contains(rest, "/") && shorthand.MatchString(location):
		return Source{}, fmt.Errorf("%.200q is not a repository; if it is a URL, put https:// before it", location)
	case shorthand.MatchString(location):
		s, err := parseForge("github", location, query)
		return s.asGitIfNeeded(), err
	}
	return Source{}, fmt.Errorf("%.200q is not a repository: write owner/repo, github:owner/repo, an https URL "+
		"or a name in eval.registry, %s", mirrors.Redact(location), r.known())
}

// spellsOwnRepository reports whether name/rest starts with the GitHub repository that the name stands for,
// here or by default, as nix-darwin/nix-darwin does.
func (r Registry) spellsOwnRepository(name, rest string) bool {
	repo, _, _ := strings.Cut(rest, "/")
	spelled, err := forgeRemote(nix.Input{Type: "github", Owner: name, Repo: repo})
	if err != nil {
		return false
	}
	for _, text := range []string{r[name], DefaultRegistry()[name]} {
		entry, err := Registry{}.ParseRepository(text)
		if err == nil && entry.Remote.Canonical() == spelled.Canonical() {
			return true
		}
	}
	return false
}

// parseName reads name[/ref][/commit].
func parseName(location, query string) (Source, error) {
	name, rev, _ := strings.Cut(strings.TrimRight(location, "/"), "/")
	if last := rev[strings.LastIndex(rev, "/")+1:]; mirrors.IsCommitID(last) {
		rev = last
	}
	if err := checkName(name); err != nil {
		return Source{}, err
	}
	s, err := Source{Name: name, Rev: unescapeSource(rev)}.withParameters(query)
	// How it is fetched is for its entry to say, as in Nix.
	return Source{Name: name, Rev: s.Rev, Subdir: s.Subdir, NarHash: s.NarHash}, err
}

// parseForge reads owner/repo[/rev].
func parseForge(forge, names, query string) (Source, error) {
	owner, rest, _ := strings.Cut(strings.TrimRight(names, "/"), "/")
	repo, rev, _ := strings.Cut(rest, "/")
	if owner == "" || repo == "" {
		return Source{}, fmt.Errorf("%.200q lacks a part: write %s:owner/repo or %[2]s:owner/repo/branch",
			mirrors.Redact(forge+":"+names), forge)
	}
	values, err := parseSourceQuery(query)
	if err != nil {
		return Source{}, err
	}
	remote, err := forgeRemote(nix.Input{Type: forge, Host: values.Get("host"), Owner: owner, Repo: repo})
	if err != nil {
		return Source{}, err
	}
	values.Del("host")
	return Source{Remote: remote, Rev: unescapeSource(rev)}.withValues(values)
}

func forgeRemote(forge nix.Input) (mirrors.Remote, error) {
	if strings.ContainsAny(forge.Host, "/@") {
		return mirrors.Remote{}, errors.New("?host= takes a host's name alone, such as gitlab.example.org")
	}
	if forge.Host == "hg.sr.ht" {
		return mirrors.Remote{}, errMercurial
	}
	forge.Owner, forge.Repo = unescapeSource(forge.Owner), unescapeSource(forge.Repo)
	return mirrors.ParseRemote(forge.GitURL())
}

// parseCloneURL reads a URL that is known to be a git repository's, with or without git+.
func parseCloneURL(text string) (Source, error) {
	location, query, _ := strings.Cut(text, "?")
	address, saysGit := strings.CutPrefix(location, "git+")
	remote, err := mirrors.ParseRemote(harmlessEscapes.Replace(address))
	if err != nil {
		return Source{}, err
	}
	// A URL on GitHub is taken as github:, which needs one commit rather than the history.
	onGitHub := strings.HasPrefix(strings.ToLower(address), "https://github.com/")
	s, err := Source{Remote: remote, Git: saysGit || !onGitHub}.withParameters(query)
	return s.asGitIfNeeded(), err
}

// harmlessEscapes are those that Nix or a browser writes for a character that a [mirrors.Remote] may hold.
var harmlessEscapes = strings.NewReplacer("%7E", "~", "%7e", "~", "%2B", "+", "%2b", "+", "%3D", "=", "%2C", ",")

// parseTarball keeps the parameters that are not Nix's in the URL, since they are the server's.
func parseTarball(address string) (Source, error) {
	ref, err := flakeref.Parse("tarball+"+webURL.ReplaceAllStringFunc(address, strings.ToLower), true)
	if err != nil {
		return Source{}, err
	}
	return sourceOfRef(ref)
}

// unescapeSource leaves text with a malformed escape as it is, since a branch's name may hold a percent sign.
func unescapeSource(text string) string {
	plain, err := url.PathUnescape(text)
	if err != nil {
		return text
	}
	return plain
}

var (
	errMercurial = errors.New("a Mercurial repository is not fetched; give a tarball of it, or a git mirror")
	// otherTransport has the host and the rest of an ssh:// or git:// URL, or of git's user@host:path.
	otherTransport = regexp.MustCompile(
		`^(?:(?:git\+)?(?:ssh|git)://(?:[^/]*@)?|[\w.-]+@)([\w.-]+)(?::\d+/|:/?|/)(.*)$`)
)

// unfetchable says why a reference with some other scheme is refused, and what to write instead.
func unfetchable(ref string) error {
	const only = "only https:// and http:// URLs are fetched"
	if match := otherTransport.FindStringSubmatch(ref); match != nil {
		return fmt.Errorf("%s, not ssh or git://; if the repository is public, write %.300q",
			only, "git+https://"+match[1]+"/"+match[2])
	}
	scheme, _, _ := strings.Cut(ref, ":")
	shown := mirrors.Redact(ref)
	switch {
	case strings.HasPrefix(scheme, "hg+"):
		return errMercurial
	case strings.HasPrefix(scheme, "file+http"):
		return fmt.Errorf("%.200q is a single file, not a tree; paste it, or write tarball+ if it is an archive", shown)
	case scheme == "path" || scheme == "git" || strings.HasSuffix(scheme, "file"):
		return fmt.Errorf("%.200q is a local path, and %s; give a public repository or paste the files, "+
			"or on the command line name an unpacked directory", shown, only)
	}
	return fmt.Errorf("%.200q is refused: %s; write owner/repo, github:owner/repo or an https URL", shown, only)
}
