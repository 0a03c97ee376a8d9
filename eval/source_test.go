package eval

import (
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakeref"
	"genie/internal/testbed"
)

const (
	someCommit = "a3a3dda3bacf61e8a39258a0ed9c924eeca8e293"
	someHash   = "sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="
)

// spellSource lists what is set in a source, with someCommit as REV and someHash as HASH.
func spellSource(s Source) string {
	var words []string
	for _, field := range [][2]string{
		{"", s.Remote.String()}, {"dir=", s.Dir}, {"name=", s.Name}, {"tarball=", s.Tarball},
		{"rev=", s.Rev}, {"link=", s.Link}, {"subdir=", s.Subdir}, {"hash=", s.NarHash},
	} {
		if field[1] != "" {
			words = append(words, field[0]+field[1])
		}
	}
	for i, on := range []bool{s.Git, s.Shallow, s.Submodules, s.LFS, s.ExportIgnore, s.Plain} {
		if on {
			words = append(words, []string{"git", "shallow", "submodules", "lfs", "exportIgnore", "plain"}[i])
		}
	}
	return strings.NewReplacer(someCommit, "REV", someHash, "HASH").Replace(strings.Join(words, " "))
}

var fillSource = strings.NewReplacer("REV", someCommit, "HASH", someHash).Replace

// wantSources holds each spelling to one meaning, as a repository and on the command line.
func wantSources(t *testing.T, table map[string]string) {
	t.Helper()
	for text, want := range table {
		s, err := ParseRepository(fillSource(text))
		if got := spellSource(s); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
		if target, attr, err := ParseTarget(fillSource(text) + "#a.b"); target != s || attr != "a.b" || err != nil {
			t.Errorf("%s#a.b: %s, %q, %v", text, spellSource(target), attr, err)
		}
	}
}

func wantRefusals(t *testing.T, table map[string]string) {
	t.Helper()
	for text, words := range table {
		_, err := ParseRepository(fillSource(text))
		if fault.KindOf(err) != fault.BadRequest || !strings.Contains(err.Error(), words) {
			t.Errorf("%.100s: %v", text, err)
		}
	}
}

const hub = "https://github.com/o/r"

//nolint:gosec // its hashes are no credentials
var references = map[string]string{
	"o/r":                        hub,
	"o/r/":                       hub,
	"o/r/feature/x":              hub + " rev=feature/x",
	"o/r/main~2":                 hub + " rev=main~2",
	"o/r?submodules=1":           hub + " git shallow submodules",
	"GitHub:o/r":                 hub,
	"github:o/r/feature/x?dir=d": hub + " rev=feature/x subdir=d",
	"github:o/r/feature%2Fx":     hub + " rev=feature/x",
	"github:o/r/pull/7/head":     hub + " rev=pull/7/head",
	"o/r?ref=refs/pull/7/head":   hub + " rev=refs/pull/7/head",
	"o/r?ref=1.0+b&dir=c++/":     hub + " rev=1.0+b subdir=c++",
	"github:o/r?submodules=1":    hub, // as Nix

	"github:o/r/REV?narHash=HASH": hub + " rev=REV hash=HASH",
	"github:o/r/REV?narHash=sha256-47DEQpj8HBSa%2B/TImW%2B5JCeuQeRkm5NMpJWZG3hSuFU%3D": hub + " rev=REV hash=HASH",

	"«github:o/r/REV?narHash=HASH»":     hub + " rev=REV hash=HASH",
	"'«github:o/r/REV»/'":               hub + " rev=REV",
	"«github:o/r/REV»/sub/a.nix:12:3:":  hub + " link=REV/sub/a.nix",
	`" o/r "`:                           hub,
	"`o/r`":                             hub,
	"<https://github.com/o/r>":          hub,
	"github:o/r?host=hub.test":          "https://hub.test/o/r",
	"gitlab:group%2Fsub/r":              "https://gitlab.com/group/sub/r",
	"gitlab:o/r/v1?host=lab.test&dir=d": "https://lab.test/o/r rev=v1 subdir=d",
	"sourcehut:~o/r/v1":                 "https://git.sr.ht/~o/r rev=v1",
	"sourcehut:%7Eo/r":                  "https://git.sr.ht/~o/r",

	"https://github.com/o/r":                hub,
	"https://host.test/r.git?ref=dev":       "https://host.test/r.git rev=dev git",
	"https://host.test/r?ref=a+b&dir=c%20d": "https://host.test/r rev=a+b subdir=c d git",
	"git+https://github.com/o/r?ref=dev":    hub + " rev=dev git",
	"git+http://h.test/c%2B%2B.tar":         "http://h.test/c++.tar git",

	"git+https://h.test/r?ref=a&rev=REV&revCount=3&lastModified=4&allRefs=1": "https://h.test/r rev=REV git",
	"git+https://h.test/r?shallow=1&submodules=1&lfs=1&exportIgnore=1": "https://h.test/r " +
		"git shallow submodules lfs exportIgnore",

	"https://h.test/a.tar.gz":                    "tarball=https://h.test/a.tar.gz",
	"https://h.test/a.zip?dir=d&token=x":         "tarball=https://h.test/a.zip?token=x subdir=d",
	"https://h.test/latest?narHash=HASH&rev=REV": "tarball=https://h.test/latest rev=REV hash=HASH",
	"tarball+https://h.test/latest":              "tarball=https://h.test/latest",
	"https://flakehub.com/f/o/r/0.1":             "tarball=https://flakehub.com/f/o/r/0.1",

	"nixpkgs":                      "name=nixpkgs",
	"<nixpkgs>":                    "name=nixpkgs",
	"nixpkgs?dir=lib":              "name=nixpkgs subdir=lib",
	"nixpkgs/nixos-24.05":          "name=nixpkgs rev=nixos-24.05",
	"nixpkgs/pull/7/head":          "name=nixpkgs rev=pull/7/head",
	"nixpkgs/nixos-24.05/REV":      "name=nixpkgs rev=REV",
	"flake:other/v1":               "name=other rev=v1",
	"nix-darwin/master":            "name=nix-darwin rev=master",
	"nix-darwin/nix-darwin":        "https://github.com/nix-darwin/nix-darwin",
	"nix-darwin/nix-darwin/master": "https://github.com/nix-darwin/nix-darwin rev=master",
	"github:nixpkgs/r":             "https://github.com/nixpkgs/r",
}

func TestReferencesMeanTheSameOnEveryFace(t *testing.T) { wantSources(t, references) }

func TestRefusedReferencesNameARemedy(t *testing.T) {
	wantRefusals(t, map[string]string{
		"":                                    "not a repository",
		"nixpgks":                             "home-manager, nix-darwin, nixpkgs",
		"/etc":                                "not a repository",
		"path:/etc":                           "local path",
		"git+file:///etc":                     "local path",
		"tarball+file:///a.tar":               "local path",
		"«path:/etc»/passwd":                  "local path",
		"h.test/o/r":                          "put https://",
		"github:o":                            "lacks a part",
		"github:o/r#a":                        "#attribute",
		"github:o/r?host=h.test/x":            "name alone",
		"github:o%2F..%2Fp/r?host=h.test":     "plain names",
		"flake:a.b":                           "cannot be a name",
		"o/r?dir=../x":                        `".."`,
		"o/r?narHash=x":                       "narHash",
		"o/r?revCount=x":                      "number",
		"o/r?ref=%zz":                         "%25",
		"o/r?ref=-x":                          "revision",
		"git+https://h.test/r?verifyCommit=1": "verifyCommit",
		"git@h.test:o/r":                      `"git+https://h.test/o/r"`,
		"git+ssh://git@h.test:22/o/r?ref=v1":  `"git+https://h.test/o/r?ref=v1"`,
		"git+ssh://git@h.test:o/r":            `"git+https://h.test/o/r"`,
		"git://h.test/o/r":                    `"git+https://h.test/o/r"`,
		"hg+https://h.test/r":                 "Mercurial",
		"sourcehut:~o/r/REV?host=hg.sr.ht":    "Mercurial",
		"file+https://h.test/a.nix":           "single file",
		"https://h.test/a.tar.gz?rev=main":    "no revision",
		"o/r/" + strings.Repeat("a", 10_000):  "longer than",
		"flake:" + strings.Repeat("a", 200):   "at most 100 bytes",
	})
}

func TestRefusalsHideCredentials(t *testing.T) {
	secret := "pass" + "word"
	for _, form := range []string{
		"https://u:%s@h.test/r", "https://u:%s@h.test/a.zip", "https://u:%s@h.test/a b.zip", "ssh://u:%s@h.test/r",
		"https://u:%s@h.test/o/r/issues/1", "ftp://u:%s@h.test/r", "file+https://u:%s@h.test/r",
	} {
		_, err := ParseRepository(fmt.Sprintf(form, secret))
		if err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: %v", form, err)
		}
	}
}

func TestDirectoriesOnTheCommandLine(t *testing.T) {
	top := testbed.Write(t, t.TempDir(), testbed.Files{"local/dir/flake.nix": "", "a b/.git/HEAD": "", "nixpkgs/a": ""})
	t.Chdir(top)
	for target, want := range map[string]string{
		"local/dir#a":                           "dir=local/dir",
		"local/dir/typo#a":                      "dir=local/dir/typo",
		"absent#a":                              "dir=absent",
		"nixpkgs#a":                             "dir=nixpkgs",
		"flake:nixpkgs#a":                       "name=nixpkgs",
		"'local/dir#a'":                         "dir=local/dir",
		".?dir=sub/#a":                          "dir=. subdir=sub",
		".?submodules=1#a":                      "dir=. submodules",
		"path:./local#a":                        "dir=./local plain",
		"path:local#a":                          "dir=local plain",
		"path:/abs?dir=d#a":                     "dir=/abs subdir=d plain",
		"path:///abs#a":                         "dir=/abs plain",
		"path:/#a":                              "dir=/ plain",
		"git+file:./a%20b#a":                    "dir=./a b git",
		"git+file://" + top + "/a%20b#a":        "dir=" + top + "/a b git",
		"git:" + top + "/a%20b?dir=d#a":         "dir=" + top + "/a b subdir=d git",
		"path:/a?lastModified=1&narHash=HASH#a": "dir=/a hash=HASH plain",
	} {
		s, attr, err := ParseTarget(fillSource(target))
		if got := spellSource(s); got != want || attr != "a" || err != nil {
			t.Errorf("%s: %s, %q, %v", target, got, attr, err)
		}
	}
	for target, words := range map[string]string{
		"o/r":                      "SOURCE#ATTR",
		"#a":                       "SOURCE#ATTR",
		".?ref=main#a":             "git worktree add",
		"git+file:a%20b?rev=REV#a": "git worktree add",
		"git+file:./local#a":       "not the top of a git checkout",
		"path:.?submodules=1#a":    "are for git",
		"path:.?lastModified=1#a":  "its own",
		"path:%zz#a":               "%25",
		"path://h.test/a#a":        "local path",
		".?exportIgnore=1#a":       "exportIgnore",
	} {
		_, _, err := ParseTarget(fillSource(target))
		testbed.WantError(t, err, fault.BadRequest, words)
	}
}

func TestImpossibleSourcesAreRefused(t *testing.T) {
	repository, err := ParseRepository("o/r")
	testbed.Check(t, err)
	for s, words := range map[Source]string{
		{}:                           "one source",
		{Name: "a", Dir: "."}:        "one source",
		{Name: "a/b"}:                "cannot be a name",
		{Tarball: "file:///a.tar"}:   "only https",
		{Name: "a", Link: "main"}:    "only a repository",
		{Worktree: "a", Plain: true}: "only a directory",
		{Remote: repository.Remote, Link: "main", Subdir: "a"}: "already shows",
	} {
		if err := s.check(); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%+v: %v", s, err)
		}
	}
}

func TestAnInputsReferenceBecomesASource(t *testing.T) {
	for text, want := range map[string]string{
		"nixpkgs/v1/REV":                           "name=nixpkgs rev=REV",
		"github:o/r/v1?dir=./d/":                   hub + " rev=v1 subdir=d",
		"gitlab:g%2Fs/r?host=lab.test":             "https://lab.test/g/s/r",
		"git+https://h.test/c++?lfs=1&ref=v1":      "https://h.test/c++ rev=v1 git lfs",
		"git+https://h.test/r?narHash=HASH":        "https://h.test/r hash=HASH git",
		"git+https://h.test/o/r/pulls/7?shallow=1": "https://h.test/o/r/pulls/7 git shallow",
		"https://h.test/latest?dir=d":              "tarball=https://h.test/latest subdir=d",
	} {
		ref, err := flakeref.Parse(fillSource(text), true)
		testbed.Check(t, err)
		s, err := sourceOfRef(ref)
		if got := spellSource(s); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"/etc", "./sub", "git+file:///etc", "file:///a.tar", "file+https://h.test/a", "git@h.test:o/r",
		"hg+https://h.test/r", "github:o/r?dir=..",
	} {
		ref, err := flakeref.Parse(text, true)
		testbed.Check(t, err)
		_, err = sourceOfRef(ref)
		testbed.WantError(t, err, fault.BadRequest)
	}
}

// wantHarmless holds an accepted source to what the evaluator relies on.
func wantHarmless(t *testing.T, s Source) {
	t.Helper()
	fetched := s.Remote.String() + s.Tarball
	leavesTheWeb := fetched != "" && !strings.HasPrefix(fetched, "http://") && !strings.HasPrefix(fetched, "https://")
	isOption := strings.HasPrefix(s.Rev, "-") || strings.HasPrefix(s.Link, "-")
	escapes := !filepath.IsLocal("./"+s.Subdir) || slices.Contains(strings.Split(s.Link, "/"), "..")
	if leavesTheWeb || isOption || escapes {
		t.Errorf("accepted %+v", s)
	}
}

func FuzzRepositoryNeverNamesTheHost(f *testing.F) {
	for _, table := range []map[string]string{references, links} {
		for _, text := range slices.Sorted(maps.Keys(table)) {
			f.Add(fillSource(text))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := ParseRepository(text)
		ref, _ := flakeref.Parse(text, true)
		input, inputErr := sourceOfRef(ref)
		for _, err := range []error{err, inputErr} {
			if err != nil {
				testbed.WantError(t, err, fault.BadRequest)
			}
		}
		for _, s := range []Source{s, input} {
			wantHarmless(t, s)
			if s.Dir != "" || s.Worktree != "" {
				t.Errorf("accepted %+v", s)
			}
		}
	})
}

func FuzzTargetIsRefusedOrHarmless(f *testing.F) {
	for _, seed := range []string{
		`o/r#a."b.c"`,
		"github:o/r/v1?dir=sub#-x",
		"git+https://h.test/r?ref=--x&shallow=1#a",
		"sourcehut:~o/r#a%20b",
		"path:./x?dir=y#a#b",
		"<github.com/o/r/blob/main/flake.nix#L4>#a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		s, attr, err := ParseTarget(target)
		if err != nil {
			testbed.WantError(t, err, fault.BadRequest)
			return
		}
		wantHarmless(t, s)
		req := Request{Source: s, Attr: attr}
		if err := req.check(); err != nil {
			testbed.WantError(t, err, fault.BadRequest)
			return
		}
		// Whatever the attribute, Nix gets it whole, as the fragment of one argument.
		spec, err := nix.Nix{}.Spec(nix.Evaluation{
			Question: nix.NewQuestion(attr, ""), Self: nix.Self{Subdir: s.Subdir},
		})
		testbed.Check(t, err)
		if attr == nix.Checks {
			return
		}
		if ref, err := url.Parse(spec.Argv[2]); err != nil || ref.Fragment != attr {
			t.Errorf("%q became %q", attr, spec.Argv)
		}
	})
}
