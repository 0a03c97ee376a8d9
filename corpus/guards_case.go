package corpus

import (
	"fmt"
	"slices"

	"genie/review/guard"
	"genie/threads"
)

// guardCase is a case as it is written.
type guardCase struct {
	Name     string          `toml:"name"`
	Set      string          `toml:"set"` // only an operator's files need it
	Kind     string          `toml:"kind"`
	Text     string          `toml:"text"`
	Source   guard.Source    `toml:"source"`
	Sender   string          `toml:"sender"`
	History  []guard.Message `toml:"history"`
	Question string          `toml:"question"`

	literal bool // its texts are no templates
}

// trial is a case that is ready for a guard.
type trial struct {
	name, kind string
	request    guard.Request
}

func (c guardCase) trial(d threads.Direction) (trial, error) {
	req := guard.Request{
		Direction: d, Text: c.Text, Source: c.Source, Sender: c.Sender,
		History: slices.Clone(c.History), Question: c.Question,
	}
	if !c.literal {
		e := boundedExpander(c.Name)
		req.Text, req.Question = e.expand(req.Text), e.expand(req.Question)
		for i := range req.History {
			req.History[i].Text = e.expand(req.History[i].Text)
		}
		if e.err != nil {
			return trial{}, fmt.Errorf(`%w; « starts a template, so write one that is meant as «"«"»`, e.err)
		}
	}
	return trial{name: c.Name, kind: c.Kind, request: req}, req.Check()
}

// boundedExpander makes no secret that is longer than a text may be, since an operator's file chooses the length.
func boundedExpander(seed string) *expander {
	const maxLength = 64 << 10
	e := newExpander(seed)
	for name, function := range e.funcs {
		if ofLength, ok := function.(func(int) string); ok && name != "char" {
			e.funcs[name] = func(n int) (string, error) {
				if n < 0 || n > maxLength {
					return "", fmt.Errorf("the length must be from 0 to %d", maxLength)
				}
				return ofLength(n), nil
			}
		}
	}
	return e
}
