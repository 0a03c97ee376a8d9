package desk

import (
	"slices"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"genie/internal/testbed"
)

func TestWhatArrivesAtOnce(t *testing.T) {
	for got, want := range map[string][]key{
		"":             nil,
		"A":            {"a"},
		"a\r\n":        {"a"},
		"\x1b[1;5A":    nil,
		"\x1ba":        nil,
		"\x1bOB\x1bOB": {keyDown, keyDown},
		"kk":           {keyUp, keyUp},
		"  ":           {keyPaste},
		"ja":           {keyPaste},
	} {
		if keys := parseKeys(got); !slices.Equal(keys, want) {
			t.Errorf("%q is %q, want %q", got, keys, want)
		}
	}
}

func TestAKeyThatRepeatsOrWasTypedAheadIsDropped(t *testing.T) {
	owner, program, err := pty.Open()
	testbed.Check(t, err)
	defer owner.Close()
	defer program.Close()
	_, err = term.MakeRaw(int(program.Fd()))
	testbed.Check(t, err)
	k := keyboard{in: program}
	typed := func(keys string) {
		_, err := owner.WriteString(keys)
		testbed.Check(t, err)
	}

	typed("a")
	if alone, err := k.quiet(t.Context()); alone || err != nil {
		t.Error("a repeat went unnoticed: ", err)
	}
	typed("a")
	testbed.Check(t, k.dropTypedAhead(t.Context()))
	if alone, err := k.quiet(t.Context()); !alone || err != nil {
		t.Error("a key that was typed ahead is still there: ", err)
	}
}
