package bank

import (
	"slices"
	"testing"

	"genie/internal/testbed"
)

func entryText(title, problem, solution string) string {
	return "# " + title + "\n\n## Problem\n\n" + problem + "\n\n## Solution\n\n" + solution + "\n"
}

func TestSimilarListsOnlyEntriesOnTheSameProblem(t *testing.T) {
	const problem = "An overlay that takes a package from final fails with infinite recursion encountered."
	var (
		pending   = entryText("Infinite recursion in an overlay", problem, "Take the package from prev instead.")
		duplicate = entryText("Overlay recursion", problem, "Take the package from prev.")
		related   = entryText("An overlay loops", "Overriding final.hello in an overlay gives infinite recursion.",
			"Refer to prev.hello, which is what earlier overlays made.")
		unrelated = entryText("A package is unfree", "The build of a package fails over its licence.", "Allow it.")
	)
	l := newLedger(t)
	for id, text := range map[string]string{"own": pending, "a": duplicate, "b": related, "c": unrelated} {
		l.admit(id, text)
	}
	testbed.Check(t, l.Read(t.Context(), func(v *View) error {
		similar, err := v.Similar(t.Context(), Entry{DocumentID: "own", Text: pending}, 3)
		if !slices.Equal(texts(similar), []string{duplicate, related}) {
			t.Errorf("%+v", similar)
		}
		return err
	}))
	duplicates := map[string]bool{pending: true, duplicate: true, related: false, unrelated: false, "": false}
	for text, want := range duplicates {
		if NearDuplicate(pending, text) != want {
			t.Errorf("a near duplicate is %t of %q", !want, text)
		}
	}
}
