package eval

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"genie/internal/fault"
	"genie/internal/testbed"
)

const goodLaunch = `{"thread": "$abc:example.org", "sender_tier": "public",
 "request": {"repo": "owner/name", "rev": "main", "attr": "lib.version", "apply": "x: x",
  "trusted": "no", "secrets": "none"}}`

func TestLaunchAsEditorsSaveIt(t *testing.T) {
	want, err := ReadLaunch(strings.NewReader(goodLaunch))
	testbed.Check(t, err)
	remote := want.Source.Remote.String()
	if remote != "https://github.com/owner/name" || want.Source.Rev != "main" || want.Apply != "x: x" {
		t.Fatalf("%+v", want)
	}
	utf16 := "\xff\xfe" + strings.Join(strings.Split(goodLaunch, ""), "\x00") + "\x00"
	shouted := strings.NewReplacer("public", "PUBLIC", `"no`, `"No`, "request", "Request").Replace(goodLaunch)
	crlf := strings.ReplaceAll(goodLaunch+"\n", "\n", "\r\n")
	for _, text := range []string{"\ufeff" + goodLaunch, crlf, utf16, shouted} {
		if got, err := ReadLaunch(strings.NewReader(text)); got != want || err != nil {
			t.Errorf("%.20q: %+v, %v", text, got, err)
		}
	}
}

func TestBadLaunchesAreNamed(t *testing.T) {
	for _, c := range []struct{ from, to, cause string }{
		{`"none"`, `"real"`, `"none" or "stub"`},
		{`"lib.version"`, `1`, "request.attr must be a string"},
		{`"attr"`, `"expr": "1", "attr"`, "expr stands in place of a source"},
		{`"attr"`, `"module": "nixvim", "attr"`, "nixos, home-manager or darwin"},
		{`"attr"`, `"system": "a-b\nstore = x", "attr"`, "like x86_64-linux"},
		{`"attr"`, `"file": "../a.nix", "attr"`, "relative path"},
		{`"attr"`, `"file": "a.nix", "update": ["a"], "attr"`, "update is for a flake"},
		{`"attr"`, `"offset": -1, "attr"`, "offset"},
		{`"attr"`, `"files": [], "attr"`, "request.files must be an object"},
		{`"attr"`, `"files": {"/etc/nixos/a.nix": ""}, "attr"`, "relative path"},
		{`"attr"`, `"files": {"a/../b": ""}, "attr"`, "relative path"},
		{`"attr"`, `"files": {".git/config": ""}, "attr"`, "relative path"},
		{`"attr"`, `"files": {"a": "", "./a": ""}, "attr"`, "give it once"},
		{`"attr"`, `"files": {"a": "", "a/b/c": ""}, "attr"`, "cannot be below"},
		{`"attr"`, `"files": {"a": "` + strings.Repeat("x", maxPastedBytes) + `"}, "attr"`, "384 KiB"},
		{`"attr"`, `"overrides": {"--x": "stub"}, "attr"`, "not an input's name"},
		{`"attr"`, `"overrides": {"a": "/etc"}, "attr"`, "not a repository"},
		{`"attr"`, `"overrides": {"a": "path:/etc"}, "attr"`, "overrides"},
		{`"attr"`, `"update": ["a//b"], "attr"`, "not an input's name"},
		{`"no"`, `"maybe"`, "trusted"},
		{`"no"`, `true`, "request.trusted must be a string"},
		{`"public"`, `"root"`, "sender_tier"},
		{`"apply"`, `"aply"`, `unknown field "aply"`},
		{`"main"`, `"--upload-pack=x"`, "revision"},
		{`"owner/name"`, `""`, "needs repo"},
		{`"lib.version"`, `""`, "attribute is missing"},
		{`"lib.version"`, `"a.\"b"`, "closing quote"},
		{`"lib.version"`, `"a\nb"`, "control character"},
		{`"lib.version"`, `"checks"`, "no value to apply"},
		{`"x: x"`, `"\u0000"`, "NUL"},
		{`"x: x"`, `"` + strings.Repeat("x", 70_000) + `"`, "longer than"},
		{`"x: x"`, `"` + strings.Repeat("x", MaxLaunchBytes) + `"`, "larger than"},
		{`"owner/name"`, `"/etc"`, "not a repository"},
		{`"owner/name"`, `"./dir"`, "not a repository"},
		{`"owner/name"`, `"path:/etc"`, "only https"},
		{`"owner/name"`, `"owner/.."`, "plain names"},
		{`"repo"`, `"worktreeSubdir"`, "not both"},
		{`"$abc:example.org"`, `"a\u001b[2Jb"`, "thread id"},
		{`"public",`, `"public"`, "line 2"},
		{`}}`, `}} {}`, "more after"},
		{`}}`, ``, "ends too soon"},
		{goodLaunch, `[]`, "JSON object"},
		{goodLaunch, ``, "empty"},
	} {
		_, err := ReadLaunch(strings.NewReader(strings.Replace(goodLaunch, c.from, c.to, 1)))
		testbed.WantError(t, err, fault.BadRequest, c.cause)
	}
}

func FuzzLaunchNeverNamesTheHost(f *testing.F) {
	f.Add([]byte(goodLaunch))
	f.Add([]byte(`{"thread":"t","request":{"worktreeSubdir":"a/../b","attr":"x"}}`))
	f.Add([]byte(`{"request":{"repo":"git+https://h.test/r?dir=a&shallow=1","rev":"HEAD","attr":"x"}}`))
	f.Add([]byte(`{"request":{"files":{"./a/b.nix":"1"},"file":"a","module":"nixos","overrides":{"a":"stub"}}}`))
	f.Add([]byte(`{"request":{"repo":"nixpkgs","attr":"x","overrides":{"a/b":"./c","d":"o/r"},"update":["e"]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		req, err := ReadLaunch(bytes.NewReader(data))
		if err != nil {
			testbed.WantError(t, err, fault.BadRequest)
			return
		}
		sources := []Source{req.Source}
		for _, o := range req.changes().Overrides {
			sources = append(sources, o.Source)
		}
		for _, s := range sources {
			escapes := !filepath.IsLocal("./"+s.Worktree) || !filepath.IsLocal("./"+s.Subdir)
			address := s.Remote.String() + strings.ToLower(s.Tarball)
			if s.Dir != "" || strings.HasPrefix(s.Rev, "-") || escapes || address != "" && address[:4] != "http" {
				t.Errorf("accepted %+v", req)
			}
		}
		for _, e := range pastedEntries(req.changes().Files) {
			if filepath.IsAbs(e.Path) || !filepath.IsLocal("./"+req.File) {
				t.Errorf("accepted %q", e.Path)
			}
		}
	})
}

func TestClassifyWeighsTheEvidence(t *testing.T) {
	for _, c := range []struct {
		exit                  int
		oom, timedOut, denied bool
		want                  Verdict
	}{
		{exit: 0, oom: true, denied: true, want: None},
		{exit: 1, want: None},
		{exit: 1, denied: true, want: Egress},
		{exit: 139, want: None},
		{exit: 134, denied: true, want: None},
		{exit: 137, denied: true, want: Unknown},
		{exit: 143, want: Unknown},
		{exit: 137, timedOut: true, denied: true, want: Timeout},
		{exit: 137, oom: true, timedOut: true, denied: true, want: OOM},
		{exit: 1, oom: true, want: OOM},
	} {
		var ev evidence
		ev.Exit, ev.TimedOut = c.exit, c.timedOut
		if c.oom {
			ev.OOMKills = 1
		}
		if c.denied {
			ev.Denied = []string{"denied.invalid:80"}
		}
		if got := classify(ev); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestTailIsCharactersAndValid(t *testing.T) {
	for input, want := range map[string]string{
		"a\xffb":                           "a\ufffdb",
		"x" + strings.Repeat("語", 4096):    strings.Repeat("語", 4096),
		strings.Repeat("\xe8", 5000) + "é": strings.Repeat("\ufffd", 4095) + "é",
	} {
		if got := tail(input); got != want || !utf8.ValidString(got) {
			t.Errorf("%.10q: %d characters, %.10q", input, utf8.RuneCountInString(got), got)
		}
	}
}
