package review

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

func TestAnExampleIsQueuedAndPointedOut(t *testing.T) {
	p := sample()
	p.Problem = "The bar shows boxes:\nformat = \"\uf303 {}\";\nicon = \"\U000f0079\";"
	p.DiagnosticSteps[1] = `password = "foobar";`
	r, err := newInbox(t).Propose(t.Context(), p)
	if err != nil || r.Status != Pending {
		t.Fatalf("%+v, %v", r, err)
	}
	got, err := p.Doubts(checks)
	testbed.Check(t, err)
	want := []Doubt{{"icon-glyph", "problem", 2}, {"assigned-secret", "diagnostic_steps[1]", 1}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARuleBrokenOnEveryLineIsToldAFewTimes(t *testing.T) {
	p := sample()
	p.Problem = strings.Repeat("Fine.\nNot\u200b fine.\n", 100)
	p.Solution = "Nor\u200b this."
	r, err := newInbox(t).Propose(t.Context(), p)
	testbed.Check(t, err)
	var want Refusals
	for _, line := range []int{2, 4, 6, 8, 10} {
		want = append(want, Refusal{"hidden-character", "problem", line})
	}
	want = append(want, Refusal{"hidden-character", "solution", 1})
	if !slices.Equal(r.Refusals, want) {
		t.Errorf("got %v", r.Refusals)
	}
}

func TestAFoldersDoubtsAreNotProblems(t *testing.T) {
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"README.md": "\uf313\n\npassword = \"foobar\";"})
	r, err := CheckFolder(t.Context(), checks, dir)
	testbed.Check(t, err)
	var got []string
	for _, d := range r.Doubts {
		got = append(got, fmt.Sprintf("%s:%d %s", filepath.Base(d.File), d.Line, d.Rule))
	}
	want := []string{"README.md:1 icon-glyph", "README.md:3 assigned-secret"}
	if len(r.Problems) > 0 || !slices.Equal(got, want) {
		t.Errorf("%+v", r)
	}
}
