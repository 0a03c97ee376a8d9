package review

import (
	"slices"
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
