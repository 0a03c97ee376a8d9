package distill

import (
	"os"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"genie/internal/testbed"
	"genie/review"
	"genie/threads"
)

func TestATitleNamesTheProblem(t *testing.T) {
	var file struct {
		Threads []struct {
			Asked, Evaluated []string
			Title            string
		} `toml:"thread"`
	}
	data, err := os.ReadFile("testdata/titles.toml")
	testbed.Check(t, err)
	testbed.Check(t, toml.Unmarshal(data, &file))
	for _, c := range file.Threads {
		x := exchange{asked: c.Asked, answer: "Run nix-collect-garbage as root."}
		for _, text := range c.Asked {
			x.errors = append(x.errors, lastError(text).headline())
		}
		for _, text := range c.Evaluated {
			x.evaluations = append(x.evaluations, threads.Event{Note: threads.Note{Text: text}})
		}
		if got := assemble(x, id).Title; got != c.Title {
			t.Errorf("%.70q\n got %s\nwant %s", c.Asked, got, c.Title)
		}
	}
}

func TestATitleIsTheErrorThatThisNixPrints(t *testing.T) {
	nix := testbed.NewNix(t)
	for expr, want := range map[string]string{
		`let a = a; in a`:                "infinite recursion encountered",
		`{ a = 1; }.b`:                   "attribute 'b' missing",
		`{ a = 1; a = 2; }`:              "attribute 'a' already defined",
		`"${{ }}"`:                       "cannot coerce a set to a string",
		`pkgs.hello`:                     "undefined variable 'pkgs'",
		`throw "foo was removed; use a"`: "foo was removed; use a",
		`builtins.addErrorContext "while reading the error: x" (abort "no luck")`: "no luck",
	} {
		for _, trace := range []string{"--show-trace", "--no-show-trace"} {
			wrapped := "builtins.head (map (x: x) [ (" + expr + ") ])"
			printed, _ := nix.Command("eval", trace, "--expr", wrapped).CombinedOutput()
			x := exchange{asked: []string{"hi all, quick question\n" + string(printed) + "any ideas?"}, answer: "A"}
			if got := assemble(x, id).Title; got != want {
				t.Errorf("got %q, want %q, from\n%s", got, want, printed)
			}
		}
	}
}

func TestASummaryOfTheLongestThreadIsValidAndCarriesTheErrorAtThePastesEnd(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	paste := "```\nerror:\n" + strings.Repeat("       … while calling the 'head' builtin\n", 2000) +
		"       error: path '/nix/store/" + strings.Repeat("a", 32) + "-source/a.nix' does not exist " + long + "\n```"
	x := exchange{asked: []string{paste}, answer: long}
	if p := assemble(x, id); !strings.Contains(p.Problem, "```\nerror: path 'a.nix' does not exist") {
		t.Errorf("…%s", p.Problem[len(p.Problem)-200:])
	}
	long = strings.Repeat("x ", 50<<10)
	x = exchange{asked: []string{long}, answer: long}
	for n := range 2 * maxSteps {
		text := string(rune('a'+n)) + "\nerror: y " + long
		x.evaluations = append(x.evaluations, threads.Event{Note: threads.Note{Text: text}})
	}
	testbed.Check(t, assemble(x, id).Check(nil))
}

func FuzzAnyMessageGetsATitleOfOneLine(f *testing.F) {
	for _, seed := range []string{"error:", "error:\n\n> ", "it says error: `", "hi. ?", "(error: )", "error:\n```"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		x := exchange{asked: []string{tidy(text)}, answer: "Update it."}
		if title := assemble(x, id).Title; title == "" || len(title) > review.MaxLineBytes ||
			strings.Contains(title, "\n") {
			t.Errorf("%q", title)
		}
	})
}

func TestASlipOfGeniesGivesNoTitleAndNoError(t *testing.T) {
	evaluation := func(seq int64, tree, text string) threads.Event {
		outcome := &threads.Outcome{OK: !strings.Contains(text, "error"), Source: "pasted", Tree: tree}
		return threads.Event{Seq: seq, Note: threads.Note{Kind: threads.Evaluation, Text: text}, Outcome: outcome}
	}
	x := exchange{asked: []string{"wifi drops after suspend"}, answer: "Reload iwlwifi.", evaluations: []threads.Event{
		evaluation(2, "a", "x: It succeeded."),
		evaluation(3, "b", "x: It failed.\nerror: undefined variable 'oops'"),
		evaluation(4, "a", "x: It succeeded."),
	}}
	if p := assemble(x, "$t"); !strings.EqualFold(p.Title, x.asked[0]) || p.Problem != x.asked[0] {
		t.Errorf("%+v", p)
	}
}
