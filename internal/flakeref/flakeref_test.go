package flakeref_test

import (
	"strings"
	"testing"
	"unicode"

	"genie/internal/flakeref"
	"genie/internal/testbed"
)

// The tests in eval compare with Nix itself. These have what Nix cannot be asked without fetching.

const rev = "a3a3dda3bacf61e8a39258a0ed9c924eeca8e293"

func TestInputsThatAreNoFlakesOrNoURLs(t *testing.T) {
	for text, want := range map[string]flakeref.Ref{
		"https://h.test/a.json":    {Type: "file", URL: "https://h.test/a.json"},
		"https://h.test/a.zip?b=c": {Type: "tarball", URL: "https://h.test/a.zip?b=c"},
		".":                        {Type: "path", Path: "."},
		"./../a b/語%20?dir=d":      {Type: "path", Path: "./../a b/語%20", Dir: "d"},
		"git@h.test:o/r.git":       {Type: "git", URL: "ssh://git@h.test/o/r.git"},
		"git+ssh://git@h.test:o/r": {Type: "git", URL: "ssh://git@h.test/o/r"},

		"git+ssh://git@h.test:22/r?ref=a": {Type: "git", URL: "ssh://git@h.test:22/r", Ref: "a"},
	} {
		if got, err := flakeref.Parse(text, false); got != want || err != nil {
			t.Errorf("%s: %#v, %v", text, got, err)
		}
	}
}

func TestMalformedReferencesAreNamed(t *testing.T) {
	for text, words := range map[string]string{
		"":                          "names nothing",
		"a/b/c":                     "NAME/BRANCH",
		"flake:1":                   "NAME/BRANCH",
		"github:o":                  "lacks a part",
		"github:o/r#a":              "fragment",
		"github:o/r/a?rev=" + rev:   "more than one",
		"github:o/r?rev=main":       "whole commit id",
		"github:o/r/main~2":         "branch or tag",
		"github:o/r?host=h.test:1":  "no port",
		"github:o/r?dir=%":          "percent-encoded",
		"https://h.test/a b":        "percent-encoded",
		"https://h.test:99999/a":    "65535",
		"https://h.test:a/b":        "malformed",
		"ssh://h.test/r":            "git+ssh",
		"file://h.test/a":           "no host",
		"path://h.test/a":           "no host",
		"github:o/r?ref=":           "branch or tag",
		"git+://h.test":             "no scheme",
		"git:/a":                    "git+file:",
		"path:a%2Fb":                "slash",
		"./a?ref=b":                 `"ref"`,
		strings.Repeat("a", 10_000): "longer than",
	} {
		if _, err := flakeref.Parse(text, true); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.40s: %v", text, err)
		}
	}
}

func TestCredentialsAreNotPrinted(t *testing.T) {
	secret := "pass" + "word"
	for _, address := range []string{
		"https://" + secret + "@h.test/r", "https://" + secret + "@h.test/a b", "ssh://u:" + secret + "@h.test/r",
		"https://h.test/r?private_token=" + secret,
	} {
		got := flakeref.Ref{Type: "git", URL: address}.String()
		if strings.Contains(got, secret) || !strings.Contains(got, "h.test") {
			t.Error(got)
		}
	}
}

func TestOnlyWhatEveryNixFindsStaleDiffers(t *testing.T) {
	type ref = flakeref.Ref
	const address = "https://h.test/r"
	for _, c := range []struct {
		declared string
		original ref
		want     bool
	}{
		{"github:o/r/v2", ref{Type: "github", Owner: "o", Repo: "r", Ref: "v1"}, true},
		{"github:O/r", ref{Type: "github", Owner: "o", Repo: "r"}, true},
		{"github:o/r?dir=d", ref{Type: "github", Owner: "o", Repo: "r"}, true},
		{"github:o/r", ref{Type: "indirect", ID: "r"}, true},
		{"git+" + address + "?submodules=1", ref{Type: "git", URL: address}, true},
		{"git+" + address + ".git", ref{Type: "git", URL: address}, true},
		{address + "?v=2", ref{Type: "tarball", URL: address + "?v=1"}, true},
		{address + "?narHash=a", ref{Type: "tarball", URL: address, NarHash: "b"}, true},
		{"./a", ref{Type: "path", Path: "./b"}, true},

		{"github:o/r", ref{}, false},
		{"github:o/r?narHash=a", ref{Type: "github", Owner: "o", Repo: "r"}, false},
		{"gitlab:g%2Fs/r", ref{Type: "gitlab", Owner: "g%252Fs", Repo: "r"}, false},
		{"git+" + address + "?dir=d&lfs=1", ref{Type: "git", URL: address + "?dir=d&lfs=1", Dir: "d"}, false},
		{"git+ssh://git@h.test/r", ref{Type: "git", URL: "git@h.test:r"}, false},
		{address, ref{Type: "file", URL: address}, false},
		{address + "?rev=" + rev, ref{Type: "tarball", URL: address + "?rev=" + rev}, false},
		{address + "/*.tar", ref{Type: "tarball", URL: address + "/%2A.tar"}, false},
		{address, ref{Type: "tarball", URL: "not a URL"}, false},
		{"./a/", ref{Type: "path", Path: "a"}, false},
		{"./a", ref{Type: "path", Path: "/nix/store/source/a"}, false},
		{"/a/b", ref{Type: "git", URL: "file:///a", Dir: "b"}, false},
	} {
		declared, err := flakeref.Parse(c.declared, true)
		testbed.Check(t, err)
		if declared.Differs(c.original) != c.want {
			t.Errorf("%s against %#v: %t", c.declared, c.original, !c.want)
		}
	}
}

func FuzzPrintedReferenceReadsBack(f *testing.F) {
	for _, seed := range []string{
		"a/b/" + rev, "gitlab:g%2Fs/r/a+b?host=h.test&dir=d", "git+https://h.test:1/r?ref=a&shallow=1&x=%2B",
		"https://[::1]/a.tar.gz?narHash=a+b=", "git@h.test:o/r", "./a b?revCount=1", "hg+file:///a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ref, err := flakeref.Parse(text, true)
		if err != nil {
			return
		}
		printed := ref.String()
		if ref.Differs(ref) || strings.ContainsFunc(printed, unicode.IsControl) {
			t.Errorf("%#v, printed as %q", ref, printed)
		}
		if strings.Contains(printed, "***@") || len(printed) > flakeref.MaxBytes {
			return
		}
		again, err := flakeref.Parse(printed, true)
		if err != nil || again.String() != printed {
			t.Errorf("%q became %q, then %q, %v", text, printed, again, err)
		}
	})
}
