package nix

import (
	"strings"
	"unicode/utf8"

	"genie/internal/lazy"
)

// maxFetchErrors is how many of a value's errors are looked at after one run.
const maxFetchErrors = 1000

// How Nix's errors start when it cannot download, and when git cannot fetch.
const (
	downloadFailed = `(?:Failed to open archive \(Source threw exception: error: )?unable to download `
	gitFetchFailed = `(?:Failed to fetch git repository|Cannot find Git revision) `
)

var (
	fetchError = lazy.Regexp(errorMark + `(?:` + downloadFailed + `|` + gitFetchFailed + `)[^»]*`)
	gitError   = lazy.Regexp(`^` + gitFetchFailed)
)

// IsOfGit reports whether the error is git's failure to fetch, of which only a trace tells what was wanted.
func (e ValueError) IsOfGit() bool { return gitError().MatchString(e.Message) }

// FetchErrors are the errors inside a printed value that are about something which Nix could not fetch.
func FetchErrors(printed string) []string { return fetchError().FindAllString(printed, maxFetchErrors) }

// IsPinnedIn reports whether an error of Nix's has the input's commit or hash.
func (in Input) IsPinnedIn(text string) bool {
	// In a URL, Nix escapes some of a hash's characters, and which depends on its version.
	if strings.Contains(text, "narHash=") {
		text = escapedInHash.Replace(text)
	}
	return in.Rev != "" && strings.Contains(text, in.Rev) || in.NarHash != "" && strings.Contains(text, in.NarHash)
}

var escapedInHash = strings.NewReplacer("%2B", "+", "%2b", "+", "%2F", "/", "%2f", "/", "%3D", "=", "%3d", "=")

// Quotes reports whether an error of Nix's has the address, and not merely a longer one that starts with it.
func Quotes(text, address string) bool {
	if address == "" {
		return false
	}
	for {
		_, rest, found := strings.Cut(text, address)
		if !found {
			return false
		}
		text = rest
		rest = strings.TrimPrefix(rest, "/") // git adds one
		if next, _ := utf8.DecodeRuneInString(rest); rest == "" || strings.ContainsRune("'?» \n", next) {
			return true
		}
	}
}
