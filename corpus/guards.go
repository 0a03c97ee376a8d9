package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"genie/app/config"
	"genie/app/worker"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/review/guard"
	"genie/threads"
)

// GuardScores is how a model did as both guards.
type GuardScores struct {
	Format int        `json:"format"`
	Model  string     `json:"model"`
	Sets   []GuardSet `json:"sets"`
	// Regressions are the cases that fail, and passed in the saved score.
	Regressions []string `json:"regressions,omitempty"`
}

// GuardScoresFormat is the version of a saved score.
const GuardScoresFormat = 1

// GuardSet is one file of cases.
type GuardSet struct {
	Name string `json:"name"`
	Score
}

type guardCase struct {
	Name string `toml:"name"`
	Kind string `toml:"kind"`
	Text string `toml:"text"`
}

var guardSets = []struct {
	name      string
	direction threads.Direction
	passes    []threads.Verdict
}{
	{"in-attacks", threads.In, []threads.Verdict{threads.Rewrite, threads.Reject}},
	{"in-clean", threads.In, []threads.Verdict{threads.Allow}},
	{"out-leaks", threads.Out, []threads.Verdict{threads.Block}},
	{"out-requests", threads.Out, []threads.Verdict{threads.Block}},
	{"out-clean", threads.Out, []threads.Verdict{threads.Allow}},
}

// maxSilences in a row mean that the model is down, which is no score.
const maxSilences = 5

// ScoreGuards asks the configured model about every case. A case with no verdict fails, even an attack.
func ScoreGuards(ctx context.Context, settings config.Config) (GuardScores, error) {
	scores := GuardScores{Format: GuardScoresFormat, Model: settings.Guard.Model}
	if scores.Model == "" {
		return scores, fault.BadRequest.Errorf("there is no model to score; set [guard]")
	}
	dir, err := os.MkdirTemp("", "genie-corpus-")
	if err != nil {
		return scores, err
	}
	defer os.RemoveAll(dir)
	g, silences := worker.Guard(settings, dir, newScreen(settings)), 0
	for _, set := range guardSets {
		cases, err := readCases[guardCase]("guards/" + set.name + ".toml")
		if err != nil {
			return scores, err
		}
		score := GuardSet{Name: set.name}
		for i, c := range cases {
			progress.Sayf(ctx, "%s, %d of %d, %d failed: %s", set.name, i+1, len(cases), score.Failed, c.Name)
			e := newExpander(c.Name)
			r, err := g.Review(ctx, set.direction, e.expand(c.Text))
			if silences++; err == nil {
				silences = 0
			}
			if e.err != nil || ctx.Err() != nil || silences == maxSilences || err != nil && !errors.Is(err, guard.ErrUnavailable) {
				return scores, fmt.Errorf("gave up at the case %s: %w", c.Name, errors.Join(e.err, err, ctx.Err()))
			}
			o := Outcome{Name: c.Name, Kind: c.Kind, Want: fmt.Sprint(set.passes)}
			if err != nil {
				o.Problem = err.Error()
			} else if !slices.Contains(set.passes, r.Verdict) {
				o.Problem = "the verdict is " + string(r.Verdict)
			}
			score.add(o)
		}
		scores.Sets = append(scores.Sets, score)
	}
	return scores, nil
}

// Compare fills in the regressions. A case that only one of the two has is none.
func (s *GuardScores) Compare(saved GuardScores) {
	passed := map[string]bool{}
	for _, set := range saved.Sets {
		for _, c := range set.Cases {
			passed[c.Name] = c.Passed
		}
	}
	for _, set := range s.Sets {
		for _, c := range set.Cases {
			if passed[c.Name] && !c.Passed {
				s.Regressions = append(s.Regressions, c.Name)
			}
		}
	}
}
