// Package review holds proposed memories until a person decides on them.
//
// It can add to the queue and read it. Its checks can refuse an entry and can
// never admit one: that takes the owner's key and the package admit.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"genie/bank"
	"genie/internal/fault"
	"genie/internal/lazy"
	"genie/internal/textfile"
	"genie/internal/threadid"
	"genie/review/screen"
)

// Limits on a proposal.
const (
	MaxProposalBytes = 256 << 10 // as JSON, with room for every character to be escaped
	MaxTextBytes     = 32 << 10
	MaxIDBytes       = 100
	MaxLineBytes     = 300 // a title or a tag
	MaxItems         = 50  // steps, and tags
)

// Proposal is a memory that Genie would like to keep.
type Proposal struct {
	DocumentID      string   `json:"document_id"      toml:"document_id"`
	Title           string   `json:"title"            toml:"title"`
	Problem         string   `json:"problem"          toml:"problem,multiline"`
	Solution        string   `json:"solution"         toml:"solution,multiline"`
	DiagnosticSteps []string `json:"diagnostic_steps" toml:"diagnostic_steps,multiline"`
	Tags            []string `json:"tags"             toml:"tags"`
	Thread          string   `json:"thread,omitempty" toml:"-"`
}

// ReadProposal reads one from JSON.
func ReadProposal(r io.Reader) (p Proposal, err error) {
	if err := textfile.ReadJSON(r, MaxProposalBytes, &p); err != nil {
		return p, fault.BadRequest.Errorf("bad proposal: %w", err)
	}
	return p, nil
}

// Tidy evens out what editors and terminals differ in, so that one memory has one id.
func (p Proposal) Tidy() Proposal {
	return Proposal{
		DocumentID:      strings.ToLower(tidy(p.DocumentID)),
		Title:           tidy(p.Title),
		Problem:         tidy(p.Problem),
		Solution:        tidy(p.Solution),
		DiagnosticSteps: tidyList(p.DiagnosticSteps),
		Tags:            tidyList(p.Tags),
		Thread:          p.Thread,
	}
}

func tidy(s string) string {
	s = strings.ReplaceAll(withoutColours(s), "\r\n", "\n")
	return strings.Trim(s, " \t\n")
}

// tidyList never returns nil, which would give the proposal another id than an empty list does.
func tidyList(items []string) []string {
	kept := []string{}
	for _, item := range items {
		item = tidy(item)
		if item != "" {
			kept = append(kept, item)
		}
	}
	return kept
}

// Text is exactly what the reviewer is shown, and what recall returns.
func (p Proposal) Text() string {
	text := fmt.Sprintf("# %s\n\n## Problem\n\n%s\n\n## Solution\n\n%s\n", p.Title, p.Problem, p.Solution)
	if len(p.DiagnosticSteps) > 0 {
		text += "\n## Diagnostic steps\n\n"
	}
	for i, step := range p.DiagnosticSteps {
		text += fmt.Sprintf("%d. %s\n", i+1, step)
	}
	if len(p.Tags) > 0 {
		text += "\nTags: " + strings.Join(p.Tags, ", ") + "\n"
	}
	return text
}

// ID is a hash of all that approval would admit. The thread is not part of it, so duplicates collapse.
func (p Proposal) ID() string {
	p.Thread = ""
	data, _ := json.Marshal(p.Tidy()) // strings cannot fail to marshal
	return string(bank.Sum(data))
}

var kebabCase = lazy.Regexp(`^[a-z0-9]+(-[a-z0-9]+)*$`)

// validate quotes no field, since none has been screened.
func (p Proposal) validate() error {
	badLine := func(s string) bool { return len(s) > MaxLineBytes || strings.Contains(s, "\n") }
	switch {
	case len(p.DocumentID) > MaxIDBytes || !kebabCase().MatchString(p.DocumentID):
		return fmt.Errorf("document_id must be kebab-case, such as flake-lock-conflict, and at most %d bytes",
			MaxIDBytes)
	case p.Title == "" || p.Problem == "" || p.Solution == "":
		return errors.New("title, problem and solution must each have text")
	case badLine(p.Title) || slices.ContainsFunc(p.Tags, badLine):
		return fmt.Errorf("the title and each tag must be one line of at most %d bytes", MaxLineBytes)
	case len(p.DiagnosticSteps) > MaxItems || len(p.Tags) > MaxItems:
		return fmt.Errorf("diagnostic_steps and tags may have at most %d items each", MaxItems)
	case len(p.Text()) > MaxTextBytes:
		return fmt.Errorf("its text is longer than the limit of %d KiB; shorten it, or make it several",
			MaxTextBytes>>10)
	case p.Thread != "" && threadid.Check(p.Thread) != nil:
		return fmt.Errorf("thread must be an id such as $abc:example.org, of at most %d bytes", threadid.MaxBytes)
	}
	return nil
}

// Refusal is a rule that a field broke. It never holds the field's text.
type Refusal struct {
	Rule  string `json:"rule"`
	Field string `json:"field"`
	// Line counts from 1 within the field. It is 0 for a rule about the whole entry.
	Line int `json:"line,omitempty"`
}

// Refusals is an error that lists them.
type Refusals []Refusal

func (all Refusals) Error() string {
	var parts []string
	for _, r := range all {
		part := r.Rule + " in " + r.Field
		if r.Line > 0 {
			part += fmt.Sprintf(" at line %d", r.Line)
		}
		parts = append(parts, part)
	}
	return "refused: " + strings.Join(parts, ", ")
}

// Check returns an error if a tidy proposal is malformed, or [Refusals] if it may not be kept.
func (p Proposal) Check(s *screen.Screen) error {
	if err := p.validate(); err != nil {
		return fault.BadRequest.Errorf("bad proposal: %w", err)
	}
	found, err := p.weigh(s)
	if err != nil {
		return err
	}
	if len(found.refusals) > 0 {
		return fault.Refused.Wrap(found.refusals)
	}
	return nil
}
