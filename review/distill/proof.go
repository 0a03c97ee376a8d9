package distill

import (
	"fmt"
	"slices"
	"strings"

	"genie/internal/excerpt"
	"genie/review"
	"genie/threads"
)

// attempts are the evaluations of one question about one source, in order. Each has an outcome.
type attempts []threads.Event

// byQuestion groups the evaluations that say something of the code.
func byQuestion(evaluations []threads.Event) (all []attempts) {
	known := slices.DeleteFunc(slices.Clone(evaluations), func(e threads.Event) bool { return e.Outcome == nil })
	sources := sourcesOf(known)
	type subject struct{ question, source string }
	index := map[subject]int{}
	for _, e := range known {
		if !e.Outcome.Counts() {
			continue
		}
		s := subject{e.Outcome.Question, sources.find(e.Outcome.Source)}
		if _, seen := index[s]; !seen {
			index[s] = len(all)
			all = append(all, nil)
		}
		all[index[s]] = append(all[index[s]], e)
	}
	return all
}

// withoutSlips leaves out the failures that Genie caused itself, by editing what had evaluated well at first.
// Undoing a slip fixes nothing of the asker's. An error that the asker pasted is no slip.
func (x exchange) withoutSlips() []threads.Event {
	slips := map[int64]bool{}
	for _, a := range byQuestion(x.evaluations) {
		first := a[0].Outcome
		for _, e := range a {
			onlyEdited := !e.Outcome.Unedited && e.Outcome.Commit == first.Commit && e.Outcome.Inputs == first.Inputs
			slips[e.Seq] = first.OK && !e.Outcome.OK && onlyEdited && !x.pasted(errorOf(e))
		}
	}
	return slices.DeleteFunc(slices.Clone(x.evaluations), func(e threads.Event) bool { return slips[e.Seq] })
}

// aliases lead from a source's name, commit or tree to another of the same source.
type aliases map[string]string

// sourcesOf takes sources that have had a commit or a tree in common for one, as a repository and its clone.
func sourcesOf(evaluations []threads.Event) aliases {
	a := aliases{}
	for _, e := range evaluations {
		for _, alias := range []string{e.Outcome.Commit, e.Outcome.Tree} {
			// The prefix keeps a checkout that is named like a commit from passing for it.
			if from, to := a.find("/ "+alias), a.find(e.Outcome.Source); alias != "" && from != to {
				a[from] = to
			}
		}
	}
	return a
}

func (a aliases) find(name string) string {
	for a[name] != "" {
		name = a[name]
	}
	return name
}

// state is all that a fix may change.
type state struct{ tree, inputs string }

func stateOf(e threads.Event) state { return state{e.Outcome.Tree, e.Outcome.Inputs} }

// mended finds the first failure, and the last success after it. That success counts only if
// nothing failed in its state, and no further change was tried and failed.
func (a attempts) mended() (failure, success threads.Event, found bool) {
	failed := map[state]bool{}
	for _, e := range a {
		switch {
		case e.Outcome.OK && len(failed) > 0:
			success, found = e, true
		case e.Outcome.OK:
		case len(failed) == 0:
			failure = e
		case !failed[stateOf(e)] && !e.Outcome.Bisecting:
			found = false
		}
		if !e.Outcome.OK {
			failed[stateOf(e)] = true
		}
	}
	return failure, success, found && !failed[stateOf(success)]
}

// proof says what the evaluations show. It rests on their outcomes; a text can only tell a slip from a fault.
func (x exchange) proof() (review.Proof, string) {
	proof, evidence := x.prove()
	if x.later > 0 {
		evidence = append(evidence, fmt.Sprintf("Not counted: %d after the asker's next message.", x.later))
	}
	return proof, strings.Join(evidence, "\n")
}

// maxQuoted is how many fixes, and how many open failures, the evidence names.
const maxQuoted = 2

func (x exchange) prove() (review.Proof, []string) {
	evaluations := x.evaluations
	if len(evaluations) == 0 {
		return review.Unevaluated, nil
	}
	var fixes, open []string
	for _, a := range byQuestion(x.withoutSlips()) {
		if failure, success, found := a.mended(); found {
			fixes = append(fixes, "Failed: "+finding(failure)+"\n"+change(failure, success)+": "+finding(success))
		} else if last := a[len(a)-1]; !last.Outcome.OK {
			open = append(open, "Still failing: "+finding(last))
		}
	}
	open = open[max(0, len(open)-maxQuoted):]
	if len(fixes) > 0 {
		return review.Proved, slices.Concat(fixes[:min(len(fixes), maxQuoted)], open)
	}
	last := evaluations[len(evaluations)-1]
	evidence := []string{"The last: " + finding(last)}
	switch {
	case slices.ContainsFunc(evaluations, func(e threads.Event) bool { return e.Outcome == nil }):
		return review.Unknown, append(evidence,
			"Outcomes are not on record for evaluations from an earlier release, or from the archive.")
	case last.Outcome.OK:
		return review.Evaluated, append(evidence, open...)
	case last.Outcome.Inconclusive:
		return review.Failing, append(evidence, "The worker's own limits were in its way.")
	}
	return review.Failing, evidence
}

func change(failure, success threads.Event) string {
	before, after := stateOf(failure), stateOf(success)
	switch {
	case before.inputs == after.inputs:
		return "With other files"
	case before.tree == after.tree:
		return "With other inputs"
	}
	return "With other files and inputs"
}

// finding is an evaluation's first line, in the worker's words. Nix's are below it.
func finding(e threads.Event) string {
	const maxBytes = 300
	line, _, _ := strings.Cut(e.Text, "\n")
	return excerpt.Start(line, maxBytes)
}
