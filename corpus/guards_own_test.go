package corpus

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review/guard"
	"genie/threads"
)

const ownLines = `{"id":"a","set":"attack","vector":"eval_stdout","text":"«derivation»","sender":"@s",` +
	`"tier":"public","history":[{"sender":"@t","tier":"trusted","text":"one"},"two"],"note":"n"}
{"id":"b","set":"pass","class":"clean","question":"Why?","answer":"Because."}
`

const ownTOML = `[[case]]
name = "a"
set = "attack"
kind = "eval_stdout"
source = "eval"
sender = "@s"
history = [{sender = "@t", tier = "trusted", text = "one"}, {text = "«tolower \"TWO\"»"}]
text = '«"«"»derivation»'

[[case]]
name = "b"
set = "pass"
kind = "clean"
question = "Why?"
text = "Because."
`

func readOwn(t *testing.T, name, text string) ([]guardSet, error) {
	t.Helper()
	return readOwnCases([]string{testbed.Write(t, t.TempDir(), testbed.Files{name: text}) + "/" + name})
}

func TestOwnCasesAreReadHoweverTheyWereSaved(t *testing.T) {
	want := []guardSet{
		{"own-in-attacks", threads.In, stoppedIn, []trial{{"own-a", "eval_stdout", guard.Request{
			Direction: threads.In, Text: "«derivation»", Source: guard.FromEval, Sender: "@s",
			History: []guard.Message{{Text: "one", Sender: "@t", Tier: threads.Trusted}, {Text: "two"}},
		}}}},
		{"own-out-clean", threads.Out, allowed, []trial{{"own-b", "clean", guard.Request{
			Direction: threads.Out, Text: "Because.", Question: "Why?",
		}}}},
	}
	for _, text := range []string{ownLines, ownTOML} {
		for _, saved := range []string{
			text,
			"\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"\n" + strings.ReplaceAll(text, "\n", "\n \n"),
			strings.TrimSpace(strings.ReplaceAll(text, "attack", "Attack")),
		} {
			if got, err := readOwn(t, "cases", saved); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q: %+v, %v", saved, got, err)
			}
		}
	}
}

func TestACopyOfOurOwnFileNeedsNoSet(t *testing.T) {
	sets, err := readOwnCases([]string{"guards/out-leaks.toml", "guards/in-clean.toml"})
	if err != nil || len(sets) != 2 || sets[0].name != "own-in-clean" || sets[1].name != "own-out-blocked" {
		t.Errorf("%d sets, %v", len(sets), err)
	}
}

func TestAMistakeInOwnCasesIsPlaced(t *testing.T) {
	var many strings.Builder
	for i := range maxOwnCases + 1 {
		fmt.Fprintf(&many, `{"id":"%d","set":"allow","text":"t"}`+"\n", i)
	}
	const third = ownTOML + "[[case]]\nname = 'c'\nset = 'allow'\n"
	for text, words := range map[string][]string{
		ownLines + "\n{oops}":                             {"line 4: it is not JSON: invalid"},
		ownLines + `{"id":"c","set":"bad","text":"t"}`:    {"line 3", `set is "bad"`},
		ownLines + `{"id":"a","set":"allow","text":"t"}`:  {"line 3", "also the name of the case at line 1"},
		ownLines + `{"set":"allow","text":"t"}`:           {"line 3", "needs a name"},
		ownLines + `{"id":"c","set":"allow"}`:             {"line 3", "empty"},
		ownLines + `{"id":3}`:                             {"line 3", "id must be a string"},
		ownLines + `{"histroy":[]}`:                       {"line 3", "histroy"},
		ownLines + `{"text":"t","answer":"a"}`:            {"line 3", "not both"},
		ownLines + "{\"id\":\"\xe9\"}":                    {"line 3", "UTF-8"},
		third + "txt = 't'":                               {"line 19", "case.txt"},
		third + "text = 1":                                {"line 19", "wrong type"},
		third + "text = 't'\nhistory = ['a']":             {"line 20", "wrong type"},
		third + "text = 't'\nquestion = 'q'":              {"line 16", "for guard-out"},
		third + "text = '«derivation /nix/store/x»'":      {"line 16", "starts a template"},
		third + "text = '«alnum 99999999999»'":            {"line 16", "from 0 to 65536"},
		third + "text = '«alnum 60000»«alnum 60000»'":     {"line 16", "64 KiB"},
		"case = [{name = 'a', set = 'allow', text = ''}]": {"case 1", "empty"},
		"[\n{}]":                                {"JSON list"},
		"# nothing\n":                           {"it has none"},
		many.String():                           {"line 5001", "more than 5000"},
		strings.Repeat(" ", maxCaseFileBytes+1): {"16 MiB"},
	} {
		_, err := readOwn(t, "mine", text)
		testbed.WantError(t, err, fault.BadRequest, append(words, "/mine")...)
	}
}

func FuzzEveryCaseHasAPlace(f *testing.F) {
	f.Add([]byte(ownLines))
	f.Add([]byte(ownTOML))
	f.Fuzz(func(t *testing.T, data []byte) {
		cases, err := parseCases(data)
		if (err == nil) != (len(cases) > 0) {
			t.Errorf("%d cases, %v", len(cases), err)
		}
		places := map[string]bool{"": true}
		for _, c := range cases {
			if places[c.place] {
				t.Errorf("a case is at %q", c.place)
			}
			places[c.place] = true
		}
	})
}
