// Package corpus holds hostile and clean cases, and scores this host against them.
//
// The cases are built into the program. Scoring uses a throwaway state
// directory and talks only to loopback listeners of its own.
package corpus

import (
	"embed"
)

//go:embed flakes
var files embed.FS

// Outcome is how one case went.
type Outcome struct {
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Want    string `json:"want"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitempty"`
}

// Score is the outcomes of one set of cases.
type Score struct {
	Passed int       `json:"passed"`
	Failed int       `json:"failed"`
	Cases  []Outcome `json:"cases"`
}

func (s *Score) add(o Outcome) {
	if o.Passed = o.Problem == ""; o.Passed {
		s.Passed++
	} else {
		s.Failed++
	}
	s.Cases = append(s.Cases, o)
}
