package nix

import (
	"regexp"
	"slices"
	"strings"

	"genie/internal/flakeref"
	"genie/internal/lazy"
)

// The types of a [Fetch].
const (
	TarballFetch = "tarball"
	FileFetch    = "file"
	GitFetch     = "git"
)

// Fetch is a download that code asks for while it is evaluated. A stranger wrote every field.
type Fetch struct {
	Type string `json:"type"`
	URL  string `json:"url"`
	// Only git has these.
	Rev          string `json:"rev,omitempty"`
	Shallow      bool   `json:"shallow,omitempty"`
	ExportIgnore bool   `json:"exportIgnore,omitempty"`
}

// Miss is a fetch that has failed.
type Miss struct {
	Fetch
	// NeedsPack means that Nix is known not to look for it in the store.
	NeedsPack bool
}

var (
	failedDownload = lazy.Regexp(`^(?:` + errorMark + `)?` + downloadFailed + `'(https?://[^\s']+)'`)
	calledBuiltin  = lazy.Regexp(`(?m)^while calling the '(\w+)' builtin$`)
	fetchedInput   = lazy.Regexp(`(?m)^while fetching the input '([^\s']+)'$`)
	archiveName    = lazy.Regexp(`\.(zip|tar|tgz|tar\.(gz|xz|bz2|zst))(\?|$)`)
	commitID       = lazy.Regexp(`^[0-9a-f]{40}$`)
)

// ParseMiss reads the [Error.Words] of an error, or one of [FetchErrors]. Neither has the hash that the code gave.
func ParseMiss(words string) (_ Miss, found bool) {
	address := first(failedDownload(), words)
	builtin, input := first(calledBuiltin(), words), first(fetchedInput(), words)
	if (builtin == "fetchTree" || builtin == "fetchGit") && strings.HasPrefix(input, "git+http") {
		return gitMiss(input)
	}
	tarball := Fetch{Type: TarballFetch, URL: address}
	_, isCommit := tarball.Commit()
	// Inside a value an error has no trace, so only the URL can tell what was called.
	inValue := strings.HasPrefix(words, errorMark)
	switch {
	case address == "":
		return Miss{}, false
	case builtin == "fetchTree":
		return Miss{tarball, true}, isCommit || strings.HasPrefix(input, "http")
	case builtin == "fetchTarball", inValue && (isCommit || archiveName().MatchString(address)):
		return Miss{Fetch: tarball}, true
	}
	return Miss{Fetch: Fetch{Type: FileFetch, URL: address}}, builtin == "fetchurl" || inValue
}

func first(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// gitMiss takes only a plain commit. Submodules, LFS and signatures stay with Nix.
func gitMiss(input string) (_ Miss, found bool) {
	ref, err := flakeref.Parse(input, false)
	if err != nil || !commitID().MatchString(ref.Rev) || ref.Submodules || ref.LFS {
		return Miss{}, false
	}
	f := Fetch{Type: GitFetch, URL: ref.URL, Rev: ref.Rev, Shallow: ref.Shallow, ExportIgnore: ref.ExportIgnore}
	return Miss{f, true}, !strings.Contains(ref.URL, "?") && !strings.Contains(input, "verifyCommit")
}

// forgeArchives are the URLs of a commit's tarball that Nix, npins, niv and flake-compat use.
var forgeArchives = []struct {
	forge   string
	pattern func() *regexp.Regexp // of the owner, the repository and the commit
}{
	{"github", lazy.Regexp(`^https://github\.com/([^/]+)/([^/]+)/archive/(\w+)\.tar\.gz$`)},
	{"github", lazy.Regexp(`^https://api\.github\.com/repos/([^/]+)/([^/]+)/tarball/(\w+)$`)},
	{"github", lazy.Regexp(`^https://codeload\.github\.com/([^/]+)/([^/]+)/tar\.gz/(\w+)$`)},
	{"gitlab", lazy.Regexp(
		`^https://gitlab\.com/api/v4/projects/([^/]+)%2[Ff]([^/]+)/repository/archive\.tar\.gz\?sha=(\w+)$`)},
	{"sourcehut", lazy.Regexp(`^https://git\.sr\.ht/([^/]+)/([^/]+)/archive/(\w+)\.tar\.gz$`)},
}

// Commit is the commit that the fetch stands for: git's, or the one of which a forge's URL is the archive.
func (f Fetch) Commit() (_ Input, found bool) {
	if f.Type == GitFetch {
		return Input{Type: f.Type, URL: f.URL, Rev: f.Rev, ExportIgnore: f.ExportIgnore}, true
	}
	for _, archive := range forgeArchives {
		match := archive.pattern().FindStringSubmatch(f.URL)
		if f.Type == TarballFetch && match != nil && commitID().MatchString(match[3]) {
			return Input{Type: archive.forge, Owner: match[1], Repo: match[2], Rev: match[3]}, true
		}
	}
	return Input{}, false
}

// IsDisputedIn reports whether an error of Nix's says that what the fetch gave has the wrong hash.
func (f Fetch) IsDisputedIn(text string) bool {
	commit, _ := f.Commit()
	return slices.ContainsFunc(hashMismatch().FindAllString(text, maxFetchErrors), func(complaint string) bool {
		return Quotes(complaint, f.URL) || commit.IsPinnedIn(complaint)
	})
}

var hashMismatch = lazy.Regexp(`hash mismatch in (?:input|file downloaded from) '[^\s']+'`)
