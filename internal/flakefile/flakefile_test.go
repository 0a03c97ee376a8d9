package flakefile_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"genie/internal/flakefile"
	"genie/internal/testbed"
)

func oddFlakes(tb testing.TB) []txtar.File {
	tb.Helper()
	archive, err := txtar.ParseFile("testdata/odd.txtar")
	testbed.Check(tb, err)
	return archive.Files
}

func encoded(t *testing.T, flake flakefile.Flake) string {
	t.Helper()
	data, err := json.Marshal(flake)
	testbed.Check(t, err)
	return string(data)
}

func TestOddFlakesAreReadAsNixReadsThem(t *testing.T) {
	declared, err := filepath.Abs("testdata/declared.nix")
	testbed.Check(t, err)
	var texts, dirs []string
	for _, file := range oddFlakes(t) {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			text := strings.ReplaceAll(string(file.Data), "\n", newline)
			texts = append(texts, text)
			dirs = append(dirs, testbed.Write(t, t.TempDir(), testbed.Files{"flake.nix": text}))
		}
	}
	expr := fmt.Sprintf("map (import %s) [ %s ]", declared, strings.Join(dirs, " "))
	var wants []flakefile.Flake
	printed := testbed.NewNix(t).Run("eval", "--json", "--impure", "--expr", expr)
	testbed.Check(t, json.Unmarshal([]byte(printed), &wants))
	for i, text := range texts {
		flake, err := flakefile.Parse([]byte(text))
		if got, want := encoded(t, flake), encoded(t, wants[i]); err != nil || got != want {
			t.Errorf("%q: %v\n got %s\nwant %s", text, err, got, want)
		}
	}
}

// Nix 2.8 cannot be asked about these.
func TestNewerSyntax(t *testing.T) {
	flake, err := flakefile.Parse([]byte(`{
		outputs = _: { a = 1 |> f |> g; b = f <| 1; };
		inputs = { a.url = ../a; };
		inputs = { a.flake = false; };
	}`))
	if a := flake.Inputs["a"]; err != nil || a.URL != "path:../a" || !a.NotFlake {
		t.Errorf("%+v, %v", flake, err)
	}
}

func TestWhatNixRefusesIsRefused(t *testing.T) {
	nix := testbed.NewNix(t)
	flake := func(attrs string) string { return "{ outputs = _: { }; " + attrs + " }" }
	for text, cause := range map[string]string{
		``:                                     "expected a value",
		`{ }`:                                  "no outputs",
		`let a = 1; in { outputs = _: { }; }`:  "computed",
		`{ outputs = import ./o.nix; }`:        "a function must be",
		`{ outputs = { a, a }: { }; }`:         "twice",
		`{ outputs = a@{ a }: { }; }`:          "twice",
		`{ outputs = { _a }: { }; }`:           "no name for a flake",
		`{ outputs = _: ./a/; }`:               "ends in a slash",
		`{ outputs = _: "${1"; }`:              "not closed",
		`{ outputs = _: ''a; }`:                "not closed",
		"{ outputs = _:\n{ a = 1 }; }":         "line 2",
		flake(`} {`):                           "computed",
		flake(`/*`):                            "not closed",
		flake(`name = "a";`):                   "no such attribute",
		flake(`description = 1;`):              "an integer",
		flake(`inputs = { } // { };`):          "computed",
		flake(`inputs.a = "github:o/r";`):      "a set must be",
		flake(`inputs.a.url = "a" + "b";`):     "computed",
		flake(`inputs.a.url = "a${"b"}";`):     "computed",
		flake(`inputs.a.url = "";`):            "empty",
		flake(`inputs.a.url = ~/a;`):           "outside",
		flake(`inputs.${"a" + ""} = { };`):     "computed",
		flake(`inputs.a.flake = "false";`):     "a Boolean must be",
		flake(`inputs.a.follows = "b.c";`):     "followed",
		flake(`inputs.a.ref = "main";`):        "need a type",
		flake(`inputs.a.type = 1;`):            "its type",
		flake(`inputs.self.shallow = true;`):   "no such attribute",
		flake(`nixConfig.a = [ 1 ];`):          "an integer",
		flake(`inputs.a = 1; inputs.a.b = 1;`): "twice",
	} {
		if _, err := flakefile.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", text, err, cause)
		}
		dir := testbed.Write(t, t.TempDir(), testbed.Files{"flake.nix": text})
		if nix.Command("flake", "metadata", "--no-write-lock-file", "path:"+dir).Run() == nil {
			t.Errorf("Nix accepts %s", text)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for attrs, cause := range map[string]string{
		`inputs = rec { a = { }; b = a; };`:                                  "computed",
		`inputs.a = { inherit ({ url = "a"; }) url; };`:                      "computed",
		`inputs = rec { false = { }; a.flake = false; };`:                    "special",
		`inputs.a.url = ''a''$'';`:                                           "computed",
		`inputs.a = { url = "a"; follows = "b"; };`:                          "both",
		`inputs.a.inputs.self.lfs = true;`:                                   "own self",
		"inputs.a.url = \"\xff\";":                                           "UTF-8",
		"inputs.a.url = \"\x00\";":                                           "NUL",
		"a = " + strings.Repeat("(", 100_000):                                "deep",
		"a = " + strings.Repeat("[", 100_000):                                "deep",
		"a = " + strings.Repeat(`"${`, 100_000):                              "deep",
		"a = " + strings.Repeat("a: ", 100_000):                              "deep",
		strings.Repeat("a.", 400_000) + "a = 1;":                             "deep",
		"description = \"" + strings.Repeat("a", flakefile.MaxBytes) + "\";": "bytes",
	} {
		_, err := flakefile.Parse([]byte("{ outputs = _: { }; " + attrs + " }"))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60s: got %.200v, want %q", attrs, err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range oddFlakes(f) {
		f.Add(file.Data)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		flake, err := flakefile.Parse(text)
		if err != nil {
			return
		}
		// The same text as the body of outputs declares nothing, and hides nothing after it.
		wrapped, err := flakefile.Parse(fmt.Appendf(nil, "{ outputs = _: %s\n; inputs.after = { }; }", text))
		if err != nil && strings.Contains(err.Error(), "deep") {
			return
		}
		if _, found := wrapped.Inputs["after"]; !found || len(wrapped.Inputs) != 1 {
			t.Errorf("alone: %s\nwrapped: %s, %v", encoded(t, flake), encoded(t, wrapped), err)
		}
	})
}
