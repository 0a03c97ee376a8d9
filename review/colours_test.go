package review

import (
	"strings"
	"testing"
)

func TestColoursAreDroppedBeforeTheIDIsMade(t *testing.T) {
	for _, problem := range []string{
		"\x1b[31;1mOne.\x1b[0m\nTwo.",
		"\x1b[01;31m\x1b[KOne.\x1b[m\x1b[K\r\x1b[0m\nTwo.\n\x1b[0m",
		"\x1b[38;5;8mOne.\x1b(B\x1b[m\n\x1b[1;48;2;8;8;8mTwo.",
		"\x1b[38:2::8:8:8mOne.\n\x1b[30;40mTwo.",
	} {
		p := sample()
		p.Problem = problem
		in := newInbox(t)
		r, err := in.Propose(t.Context(), p)
		if err != nil || r.Status != Pending || r.ID != sample().ID() {
			t.Fatalf("%q: %+v, %v", problem, r, err)
		}
		if e, err := in.Queue.Get(r.ID); err != nil || e.Text() != sample().Text() {
			t.Errorf("%q: %+v, %v", problem, e, err)
		}
	}
}

func TestEveryOtherEscapeIsRefused(t *testing.T) {
	for _, escape := range []string{
		"\x1b[8m", "\x1b[08m", "\x1b[1;8;31m", "\x1b[38;5;1;8m", "\x1b[2K", "\x1b[K", "\x1b[1A", "\x1b[0m\x1b[2J",
		"\x1b]8;;https://host.test\a", "\x1bPhidden\x1b\\", "\x1b[31", "\u009b31m", "\x1b[\x1b[0m8m", "\x1b(0",
	} {
		p := sample()
		p.Problem += escape + "Three."
		r, err := newInbox(t).Propose(t.Context(), p)
		if err != nil || r.Refusals.Error() != "refused: hidden-character in problem at line 2" {
			t.Errorf("%q: %+v, %v", escape, r, err)
		}
	}
}

// No release queued a text with an escape in it, so this is what keeps the ids of their entries.
func FuzzOnlyEscapesAreDropped(f *testing.F) {
	f.Add("[31m ^[[0m \\e[1m \\x1b[0m (B [K")
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\x1b", "")
		if got := withoutColours(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	})
}
