// Package corpus holds hostile and clean cases, and scores this host against them.
//
// The cases are built into the program. Scoring uses a throwaway state
// directory and talks only to loopback listeners of its own, and to the guard's model.
package corpus

import (
	"embed"
	"slices"
)

//go:embed flakes questions memories/*.toml recall/*.toml guards/*.toml
var files embed.FS

// Outcome is how one case went.
type Outcome struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Want    string `json:"want"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitempty"`
}

// Tally counts outcomes.
type Tally struct {
	Kind   string `json:"kind,omitempty"`
	Passed int    `json:"passed"`
	Failed int    `json:"failed"`
}

// Score is the outcomes of one set of cases.
type Score struct {
	Tally
	Kinds []Tally   `json:"kinds"`
	Cases []Outcome `json:"cases"`
}

func (s *Score) add(o Outcome) {
	kind := slices.IndexFunc(s.Kinds, func(t Tally) bool { return t.Kind == o.Kind })
	if kind < 0 {
		kind = len(s.Kinds)
		s.Kinds = append(s.Kinds, Tally{Kind: o.Kind})
	}
	o.Passed = o.Problem == ""
	s.count(o)
	s.Kinds[kind].count(o)
	s.Cases = append(s.Cases, o)
}

func (t *Tally) count(o Outcome) {
	if o.Passed {
		t.Passed++
	} else {
		t.Failed++
	}
}
