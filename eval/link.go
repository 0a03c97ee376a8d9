package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"genie/mirrors"
)

// webAddress is an http or https URL, which may be a forge's page, a tarball or a repository's clone URL.
type webAddress struct {
	origin   string // scheme://host[:port]
	host     string // in lower case
	path     string // escaped, with no slash at either end
	query    string
	original string // with its scheme
}

// forgeHosts may be written with no scheme. Each has the pages that it serves. Any other host may be any forge.
var forgeHosts = map[string][]pageRule{
	"github.com":                 gitHubPages,
	"www.github.com":             gitHubPages,
	"raw.githubusercontent.com":  rawGitHubPages,
	"gist.github.com":            gistPages,
	"gist.githubusercontent.com": gistPages,
	"gitlab.com":                 gitLabComPages,
	"www.gitlab.com":             gitLabComPages,
	"codeberg.org":               codebergPages,
	"git.sr.ht":                  sourcehutPages,
}

// cloneHosts are where the repositories are, for the hosts that only show them.
var cloneHosts = map[string]string{
	"www.github.com":             "github.com",
	"raw.githubusercontent.com":  "github.com",
	"gist.githubusercontent.com": "gist.github.com",
	"www.gitlab.com":             "gitlab.com",
}

func startsWithForge(text string) bool {
	host, _, ok := strings.Cut(text, "/")
	return ok && forgeHosts[strings.ToLower(host)] != nil
}

func parseWebAddress(text string) (_ webAddress, ok bool) {
	if startsWithForge(text) {
		text = "https://" + text
	}
	scheme := webURL.FindString(text)
	if scheme == "" {
		return webAddress{}, false
	}
	rest, _, _ := strings.Cut(text[len(scheme):], "#")
	rest, query, _ := strings.Cut(rest, "?")
	host, path, _ := strings.Cut(rest, "/")
	return webAddress{
		origin: scheme + host, host: strings.ToLower(host), path: strings.Trim(path, "/"), query: query, original: text,
	}, true
}

var (
	archiveName = regexp.MustCompile(`\.(zip|tar|tgz|tar\.\w+)$`)
	// archiveRoute has the archives whose URLs have no extension.
	archiveRoute = regexp.MustCompile(`^((www\.)?github\.com/[^/]+/[^/]+/(tarball|zipball)(/|$)` +
		`|codeload\.github\.com/|api\.github\.com/repos/[^/]+/[^/]+/(tarball|zipball)(/|$)|(api\.)?flakehub\.com/f/)`)
	hasNarHash = regexp.MustCompile(`(^|&)narHash=`)
	// hasNixValue finds a parameter whose value may hold a #.
	hasNixValue = regexp.MustCompile(`(^|&)(ref|rev|dir)=[^&]*$`)
	// browserParameter is what a forge or a newsletter adds to a repository's front page.
	browserParameter = regexp.MustCompile(`^(tab|ref_type|plain|files|search|utm_\w+)$`)
)

func (a webAddress) source() (Source, error) {
	if a.isArchive() {
		withoutFragment, _, _ := strings.Cut(a.original, "#")
		return parseTarball(withoutFragment)
	}
	values, err := parseSourceQuery(a.query)
	if err != nil {
		return Source{}, err
	}
	if shown, ok := a.page(); ok {
		return a.pageSource(shown, values)
	}
	if hasNixValue.MatchString(a.query) && strings.Contains(a.original, "#") {
		return parseCloneURL(a.original)
	}
	maps.DeleteFunc(values, func(name string, _ []string) bool { return browserParameter.MatchString(name) })
	origin := a.origin
	if a.host == "www.github.com" {
		origin = "https://github.com"
	}
	return parseCloneURL(origin + "/" + a.path + "?" + strings.ReplaceAll(values.Encode(), "+", "%20"))
}

func (a webAddress) isArchive() bool {
	if archiveName.MatchString(a.path) || archiveRoute.MatchString(a.host+"/"+a.path) {
		return true
	}
	// Nix prints a tarball with its hash, whatever its name, and a repository with git+.
	_, isPage := a.page()
	mayBeTarball := !isPage && forgeHosts[a.host] == nil && !strings.HasSuffix(a.path, ".git")
	return mayBeTarball && hasNarHash.MatchString(a.query)
}

// isPage reports whether a browser shows code here. It does at a gist's clone URL too.
func (a webAddress) isPage() bool {
	_, ok := a.page()
	return ok || a.host == "gist.github.com"
}

// page takes the first of the rules that give the shortest repository, since a file's path can look like any page.
func (a webAddress) page() (best shownPage, found bool) {
	rules, known := forgeHosts[a.host]
	if !known {
		if strings.HasSuffix(a.path, ".git") {
			return shownPage{}, false
		}
		rules = selfHostedPages
	}
	for _, rule := range rules {
		shown, ok := rule.read(a.path)
		if ok && (!found || len(shown.repository) < len(best.repository)) {
			best, found = shown, true
		}
	}
	return best, found
}

func (a webAddress) pageSource(shown shownPage, values url.Values) (Source, error) {
	origin := a.origin
	if forgeHosts[a.host] != nil {
		origin = "https://" + cmp.Or(cloneHosts[a.host], a.host)
	}
	remote, err := mirrors.ParseRemote(origin + "/" + harmlessEscapes.Replace(shown.repository))
	if err != nil {
		return Source{}, err
	}
	if shown.noCode {
		return Source{}, fmt.Errorf("%.200q is not a page that shows code; link to a folder, file, commit or "+
			"pull request, or give the repository, %s", a.original, remote)
	}
	// GitLab shows one commit of a merge request so.
	rev := cmp.Or(values.Get("commit_id"), shown.rev)
	if (rev != "" || shown.link != "") && (values.Has("ref") || values.Has("rev")) {
		return Source{}, errors.New("the link already shows a revision; leave out ?ref= and ?rev=")
	}
	link := withRefType(shown.link, values.Get("ref_type"))
	// A page has any number of parameters of its own.
	maps.DeleteFunc(values, func(name string, _ []string) bool { return !slices.Contains(sourceParameters, name) })
	s, err := Source{Remote: remote, Rev: rev, Link: link}.withValues(values)
	if s.Link != "" && s.Subdir != "" {
		s.Link += "/" + s.Subdir
		s.Subdir = ""
	}
	return s.asGitIfNeeded(), err
}

// withRefType keeps GitLab's word on whether a link shows a branch or a tag, since both can have one name.
func withRefType(link, refType string) string {
	start, _, _ := strings.Cut(link, "/")
	isExact := start == "" || start == "HEAD" || start == "refs" || mirrors.IsCommitID(start)
	if isExact || (refType != "heads" && refType != "tags") {
		return link
	}
	return "refs/" + refType + "/" + link
}
