package nix

import (
	"strings"
	"testing"
)

const (
	someRev     = "9acd37c8934331a3e53a099f8755101bc2a149e2"
	someArchive = "https://github.com/o/r/archive/" + someRev + ".tar.gz"
)

// downloadWords are those of a failed download, as Nix 2.34 has them.
func downloadWords(url, input, builtin string) string {
	return "Failed to open archive (Source threw exception: error: unable to download '" + url + "': HTTP error 503)" +
		"\nwhile fetching the input '" + input + "'\nwhile calling the '" + builtin + "' builtin" +
		"\nwhile calling the 'import' builtin"
}

func gitWords(query string) string {
	return "Failed to fetch git repository 'https://h/r'\nwhile fetching the input 'git+https://h/r?" + query +
		"'\nwhile calling the 'fetchGit' builtin"
}

func tarball(url string, needsPack bool) Miss {
	return Miss{Fetch{Type: TarballFetch, URL: url}, needsPack}
}

func file(url string) Miss { return Miss{Fetch: Fetch{Type: FileFetch, URL: url}} }

var misses = map[string]Miss{
	downloadWords(someArchive, "github:o/r/"+someRev, "fetchTree"): tarball(someArchive, true),
	downloadWords("https://h/a", "https://h/a", "fetchTarball"):    tarball("https://h/a", false),
	downloadWords("https://h/a.zip", "", "fetchurl"):               file("https://h/a.zip"),
	"«error: unable to download 'https://h/a.zip?b'":               tarball("https://h/a.zip?b", false),
	"«error: unable to download 'https://h/a.nix'":                 file("https://h/a.nix"),
	gitWords("exportIgnore=1&rev=" + someRev): {
		Fetch{Type: GitFetch, URL: "https://h/r", Rev: someRev, ExportIgnore: true}, true,
	},

	gitWords("ref=main"):                                                                      {},
	gitWords("submodules=1&rev=" + someRev):                                                   {},
	gitWords("verifyCommit=1&rev=" + someRev):                                                 {},
	downloadWords("file:///a.tar", "", "fetchTarball"):                                        {},
	downloadWords(someArchive, "github:o/r/"+someRev, "fetchFinalTree"):                       {},
	downloadWords("https://api.github.com/repos/o/r/commits/HEAD", "github:o/r", "fetchTree"): {},
	"a throw: unable to download 'https://h/a'":                                               {},
}

func TestAMissIsReadFromItsError(t *testing.T) {
	for words, want := range misses {
		if got, found := ParseMiss(words); found != (want != Miss{}) || found && got != want {
			t.Errorf("%s\n got %+v, %t\nwant %+v", words, got, found, want)
		}
	}
}

func TestOnlyACommitsArchiveStandsForTheCommit(t *testing.T) {
	const gitlab = "https://gitlab.com/api/v4/projects/"
	for url, want := range map[string]string{
		someArchive: "https://github.com/o/r",
		"https://api.github.com/repos/o/r/tarball/" + someRev:           "https://github.com/o/r",
		gitlab + "o%2Fsub%2Fr/repository/archive.tar.gz?sha=" + someRev: "https://gitlab.com/o/sub/r",
		"https://git.sr.ht/~o/r/archive/" + someRev + ".tar.gz":         "https://git.sr.ht/~o/r",
		"https://github.com/o/r/archive/main.tar.gz":                    "",
		someArchive + "?token=a":                                        "",
		strings.Replace(someArchive, ".com", ".com.example", 1):         "",
	} {
		in, found := Fetch{Type: TarballFetch, URL: url}.Commit()
		if in.GitURL() != want || found != (in.Rev == someRev) {
			t.Errorf("%s: %+v, %t", url, in, found)
		}
	}
}

func FuzzParseMiss(f *testing.F) {
	for words := range misses {
		f.Add(words)
	}
	f.Fuzz(func(t *testing.T, words string) {
		miss, found := ParseMiss(words)
		in, isCommit := miss.Commit()
		if found && (!strings.HasPrefix(miss.URL, "http") || isCommit && !commitID().MatchString(in.Rev)) {
			t.Errorf("%+v", miss)
		}
	})
}
