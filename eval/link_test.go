package eval

import (
	"strings"
	"testing"
)

const (
	lab      = "https://lab.test/g/s/r"
	berg     = "https://codeberg.org/o/r"
	hut      = "https://git.sr.ht/~o/r"
	gist     = "https://gist.github.com/abc123"
	gistPage = "https://gist.github.com/o/abc123"
)

var links = map[string]string{
	hub + "/tree/feature/x/sub/":                  hub + " link=feature/x/sub",
	hub + "/tree/main?dir=sub":                    hub + " link=main/sub",
	hub + "/tree/main?submodules=1":               hub + " link=main git shallow submodules",
	hub + "/blob/main/flake.nix#L4":               hub + " link=main/flake.nix",
	hub + "/blob/REV/a.md?plain=1#L4C1-L9C2":      hub + " link=REV/a.md",
	hub + "/blob/fix%2312/a%20b/%E8%AA%9E+c.nix":  hub + " link=fix#12/a b/語+c.nix",
	hub + "/blame/v1/a.nix":                       hub + " link=v1/a.nix",
	hub + "/raw/refs/heads/main/a.nix":            hub + " link=refs/heads/main/a.nix",
	hub + "/commit/abc1234.patch":                 hub + " rev=abc1234",
	hub + "/commit/REV?diff=split&w=1":            hub + " rev=REV",
	hub + "/releases/tag/v1.0%2Bb":                hub + " rev=refs/tags/v1.0+b",
	hub + "/pull/7":                               hub + " rev=refs/pull/7/head",
	hub + "/pull/7/files?dir=d":                   hub + " rev=refs/pull/7/head subdir=d",
	hub + "/pull/7/commits#issuecomment-1":        hub + " rev=refs/pull/7/head",
	hub + "/pull/7/commits/REV":                   hub + " rev=REV",
	hub + "/pull/7/files/abc1234..REV":            hub + " rev=REV",
	hub + "?tab=readme-ov-file#install":           hub,
	hub + "/archive/main.tar.gz":                  "tarball=" + hub + "/archive/main.tar.gz",
	hub + "/tarball/main":                         "tarball=" + hub + "/tarball/main",
	"https://www.github.com/o/r":                  hub,
	"http://WWW.GitHub.com/o/r/tree/main":         hub + " link=main",
	"github.com/o/r":                              hub,
	"<github.com/o/r/blob/main/a.nix#L4>":         hub + " link=main/a.nix",
	"raw.githubusercontent.com/o/r/main/a.nix":    hub + " link=main/a.nix",
	"https://codeload.github.com/o/r/tar.gz/main": "tarball=https://codeload.github.com/o/r/tar.gz/main",

	gistPage + "#file-flake-nix-L4":                     gist,
	gistPage + "/REV":                                   gist + " rev=REV",
	gistPage + "/revisions":                             gist,
	"gist.github.com/abc123":                            "https://gist.github.com/abc123 git",
	"gist.githubusercontent.com/o/abc123/raw/REV/a.nix": gist + " link=REV/a.nix",
	"gist.githubusercontent.com/o/abc123/raw/a.nix":     gist + " link=HEAD/a.nix",

	lab + "/-/tree/feature/x/sub":                   lab + " link=feature/x/sub",
	lab + "/-/blob/main/a.nix?ref_type=heads#L4-9":  lab + " link=refs/heads/main/a.nix",
	lab + "/-/blob/REV/a.nix?ref_type=heads":        lab + " link=REV/a.nix",
	lab + "/-/raw/v1/src/tag/a?ref_type=tags":       lab + " link=refs/tags/v1/src/tag/a",
	lab + "/-/commit/REV":                           lab + " rev=REV",
	lab + "/-/tags/v1":                              lab + " rev=refs/tags/v1",
	lab + "/-/merge_requests/7/diffs#note_1":        lab + " rev=refs/merge-requests/7/head",
	lab + "/-/merge_requests/7/diffs?commit_id=REV": lab + " rev=REV",
	lab + "/-/archive/v1/r-v1.tar.gz":               "tarball=" + lab + "/-/archive/v1/r-v1.tar.gz",
	"gitlab.com/o/r/blob/main/a.nix":                "https://gitlab.com/o/r link=main/a.nix",

	berg + "/src/branch/feature/x/sub":        berg + " link=refs/heads/feature/x/sub",
	berg + "/src/branch/main/commit/abc1234":  berg + " link=refs/heads/main/commit/abc1234",
	berg + "/src/tag/v1/src/branch/a":         berg + " link=refs/tags/v1/src/branch/a",
	berg + "/raw/commit/REV/a.nix":            berg + " link=REV/a.nix",
	berg + "/src/main/a.nix":                  berg + " link=main/a.nix",
	berg + "/pulls/7/files":                   berg + " rev=refs/pull/7/head",
	berg + "/pulls/7/commits/REV":             berg + " rev=REV",
	berg + "/releases/tag/v1":                 berg + " rev=refs/tags/v1",
	"http://h.test:3000/git/o/r/commit/REV":   "http://h.test:3000/git/o/r rev=REV",
	"https://h.test/o/r/src/branch/a/-/b.nix": "https://h.test/o/r link=refs/heads/a/-/b.nix",

	hut + "/tree/feature/x/item/sub/item/a.nix#L4": hut + " link=feature/x/sub/item/a.nix",
	hut + "/tree/main":                       hut + " link=main",
	hut + "/tree":                            hut,
	hut + "/blob/main/a.nix":                 hut + " link=main/a.nix",
	hut + "/log/main/item/a.nix":             hut + " link=main/a.nix",
	hut + "/commit/REV":                      hut + " rev=REV",
	hut + "/refs/v1":                         hut + " rev=v1",
	"https://h.test/~o/r/tree/main/item/sub": "https://h.test/~o/r link=main/sub",
	"https://h.test/~o/r/commit/REV":         "https://h.test/~o/r rev=REV",
}

func TestLinksMeanTheSameOnEveryFace(t *testing.T) { wantSources(t, links) }

func TestCloneURLsAreNotLinks(t *testing.T) {
	table := map[string]string{}
	for _, address := range []string{
		berg, hut, lab, gist, gist + ".git",
		"https://gitlab.com/o/r/src/branch/x", "https://gitlab.com/o/tree/r",
		"https://h.test/o/r/tree/sitter", "https://h.test/~o/r/tree/sitter", "https://h.test/g/s/wiki",
		"https://h.test/g/s/issues", "https://h.test/g/s/commit/lint", "https://h.test/g/s/src/branch/r.git",
	} {
		table[address] = address + " git"
	}
	table["git+https://h.test/o/r/pulls/7"] = "https://h.test/o/r/pulls/7 git"
	wantSources(t, table)
}

func TestLinksThatAreRefused(t *testing.T) {
	wantRefusals(t, map[string]string{
		hub + "/issues/7":                            "give the repository, " + hub,
		hub + "/wiki":                                "shows code",
		hub + "/compare/a...b":                       "shows code",
		lab + "/-/issues/7":                          "give the repository, " + lab,
		berg + "/wiki/Home":                          "shows code",
		hut + "/licenses":                            "shows code",
		"https://h.test/o/r/issues/7":                "shows code",
		"https://github.com/o":                       "owner/name",
		hub + "/tree/main?ref=v1":                    "already shows",
		hub + "/tree/main/%2E%2E/a":                  "plain names",
		hub + "/tree/main?dir=../a":                  "plain names",
		hub + "/tree/main/a%1Bb":                     "control character",
		hub + "/tree/--upload-pack=a":                "revision",
		hub + "/tree/a/" + strings.Repeat("a", 2000): "longer than",
	})
}

func TestALinksFragmentIsNoAttribute(t *testing.T) {
	const file = hub + "/blob/main/flake.nix"
	for target, want := range map[string]string{
		file + "#L4":                          "",
		file + "#L4-L9":                       "",
		file + "#L4#L5":                       "L5",
		file + "#any-heading#a":               "a",
		file + "#lib.version":                 "lib.version",
		file + `#a."b#c"`:                     `a."b#c"`,
		file + `#L4#a."b#c"`:                  `a."b#c"`,
		`"` + file + `#a."b""`:                `a."b"`,
		hub + "/pull/7/files#diff-REVR12":     "",
		hub + "/pull/7#discussion_r123":       "",
		hub + "#L4":                           "L4",
		"github:o/r#readme":                   "readme",
		gistPage + "#file-flake-nix":          "",
		lab + "/-/merge_requests/7#REV_10_12": "",
	} {
		if _, attr, err := ParseTarget(fillSource(target)); attr != want || err != nil {
			t.Errorf("%s: %q, %v", target, attr, err)
		}
	}
}
