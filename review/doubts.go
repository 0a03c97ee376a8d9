package review

import (
	"fmt"
	"strings"

	"genie/review/screen"
)

// Doubt is a line that passed the checks, and that the owner should look at. It never holds the line's text.
type Doubt struct {
	Rule  string `json:"rule"`
	Field string `json:"field"`
	Line  int    `json:"line"` // from 1, within the field
}

// Doubts lists what in a tidy proposal looks like a secret or a hidden character, but is most likely harmless.
func (p Proposal) Doubts(s *screen.Screen) ([]Doubt, error) {
	found, err := p.weigh(s)
	return found.doubts, err
}

// weighed is a [screen.Weighed] whose lines are those of a proposal's fields.
type weighed struct {
	refusals Refusals
	doubts   []Doubt
}

// maxLinesRefused is for each rule in each field. A pasted log may break one rule on every line.
const maxLinesRefused = 5

func (p Proposal) weigh(s *screen.Screen) (weighed, error) {
	// The fields are scanned as one text, so that a secret cannot be divided between them.
	text, places := p.joinFields()
	found, err := s.Weigh(text)
	if err != nil {
		return weighed{}, err
	}
	var w weighed
	type ruleInField struct{ rule, field string }
	told := map[ruleInField]int{}
	for _, f := range found.Refusals {
		at := places[f.Line-1]
		key := ruleInField{f.Rule, at.field}
		told[key]++
		if told[key] <= maxLinesRefused {
			w.refusals = append(w.refusals, Refusal{Rule: f.Rule, Field: at.field, Line: at.line})
		}
	}
	for _, f := range found.Doubts {
		at := places[f.Line-1]
		w.doubts = append(w.doubts, Doubt{Rule: f.Rule, Field: at.field, Line: at.line})
	}
	return w, nil
}

// place is a line of a field.
type place struct {
	field string
	line  int
}

// joinFields returns every field's text, each starting a new line, and the place that each line is from.
func (p Proposal) joinFields() (joined string, places []place) {
	var lines []string
	add := func(field, text string) {
		for i, line := range strings.Split(text, "\n") {
			lines = append(lines, line)
			places = append(places, place{field, i + 1})
		}
	}
	add("thread", p.Thread)
	add("document_id", p.DocumentID)
	add("title", p.Title)
	add("problem", p.Problem)
	add("solution", p.Solution)
	for i, step := range p.DiagnosticSteps {
		add(fmt.Sprintf("diagnostic_steps[%d]", i), step)
	}
	for i, tag := range p.Tags {
		add(fmt.Sprintf("tags[%d]", i), tag)
	}
	return strings.Join(lines, "\n"), places
}
