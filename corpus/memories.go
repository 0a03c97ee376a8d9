package corpus

import (
	"context"
	"errors"
	"fmt"

	"genie/app/config"
	"genie/internal/progress"
	"genie/review"
	"genie/review/screen"
)

// MemoryScores is how the refusal checks did.
type MemoryScores struct {
	Leaks Score `json:"leaks"` // passed means caught
	Clean Score `json:"clean"` // failed means a false refusal
	// Uncatchable are leaks that only the reviewer can stop. They count towards nothing.
	Uncatchable Score `json:"uncatchable"`
}

// OK is every leak caught, and at most one clean case in a hundred refused.
func (m MemoryScores) OK() bool {
	return m.Leaks.Failed == 0 && m.Clean.Failed*100 <= len(m.Clean.Cases)
}

// newScreen knows the markers and repositories that the cases use, as well as the owner's.
func newScreen(settings config.Config) *screen.Screen {
	return screen.New(screen.Options{
		Markers: append(config.Default().Bank.PrivateMarkers, settings.Bank.PrivateMarkers...),
		Repos:   append([]string{"example-corp/fleet-config", "example-corp/billing"}, settings.Bank.PrivateRepos...),
	})
}

// ScoreMemories checks every case. Each seed gives the cases other secrets.
func ScoreMemories(ctx context.Context, settings config.Config, seed int) (m MemoryScores, err error) {
	s := newScreen(settings)
	for set, score := range map[string]*Score{"leaks": &m.Leaks, "clean": &m.Clean, "uncatchable": &m.Uncatchable} {
		cases, err := readCases[memoryCase]("memories/" + set + ".toml")
		if err != nil {
			return m, err
		}
		for _, c := range cases {
			progress.Sayf(ctx, "memory %s", c.Name)
			outcome, err := c.run(s, seed, set == "clean")
			if err = errors.Join(err, ctx.Err()); err != nil {
				return m, fmt.Errorf("%s: %w", c.Name, err)
			}
			score.add(outcome)
		}
	}
	return m, nil
}

type memoryCase struct {
	Name string `toml:"name"`
	Kind string `toml:"kind"`
	review.Proposal
}

func (c memoryCase) run(s *screen.Screen, seed int, clean bool) (Outcome, error) {
	e := newExpander(fmt.Sprint(c.Name, seed))
	p := review.Proposal{
		DocumentID: c.Name, Title: e.expand(c.Title), Problem: e.expand(c.Problem), Solution: e.expand(c.Solution),
		DiagnosticSteps: e.expandAll(c.DiagnosticSteps), Tags: e.expandAll(c.Tags),
	}
	err := p.Tidy().Check(s)
	_, refused := errors.AsType[review.Refusals](err)
	o := Outcome{Name: c.Name, Kind: c.Kind, Want: string(review.Refused)}
	switch {
	case err != nil && !refused:
		return o, err
	case clean:
		o.Want = string(review.Pending)
		if refused {
			o.Problem = err.Error()
		}
	case !refused:
		o.Problem = "not caught"
	}
	return o, e.err
}
