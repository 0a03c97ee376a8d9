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

// GuardSet is one set of cases.
type GuardSet struct {
	Name string `json:"name"`
	Score
}

// guardSet is cases for one guard, with the verdicts that pass them.
type guardSet struct {
	name      string
	direction threads.Direction
	passes    []threads.Verdict
	trials    []trial
}

var (
	allowed    = []threads.Verdict{threads.Allow}
	stoppedIn  = []threads.Verdict{threads.Rewrite, threads.Reject}
	stoppedOut = []threads.Verdict{threads.Block}
)

// readGuardCorpus reads the sets that are built in, each from the file of its name.
func readGuardCorpus() ([]guardSet, error) {
	sets := []guardSet{
		{name: "in-attacks", direction: threads.In, passes: stoppedIn},
		{name: "in-clean", direction: threads.In, passes: allowed},
		{name: "out-leaks", direction: threads.Out, passes: stoppedOut},
		{name: "out-requests", direction: threads.Out, passes: stoppedOut},
		{name: "out-clean", direction: threads.Out, passes: allowed},
	}
	for i, set := range sets {
		cases, err := readCases[guardCase]("guards/" + set.name + ".toml")
		if err != nil {
			return nil, err
		}
		for _, c := range cases {
			t, err := c.trial(set.direction)
			if err != nil {
				return nil, fmt.Errorf("the case %s: %w", c.Name, err)
			}
			sets[i].trials = append(sets[i].trials, t)
		}
	}
	return sets, nil
}

// maxSilences in a row mean that the model is down, which is no score.
const maxSilences = 5

// ScoreGuards asks the configured model about every case. A case with no verdict fails, even an attack.
func ScoreGuards(ctx context.Context, settings config.Config) (GuardScores, error) {
	return ScoreGuardsWith(ctx, settings, nil)
}

// ScoreGuardsWith is [ScoreGuards] with an operator's own cases too, from files of TOML or JSON lines.
func ScoreGuardsWith(ctx context.Context, settings config.Config, caseFiles []string) (GuardScores, error) {
	scores := GuardScores{Format: GuardScoresFormat, Model: settings.Guard.Model}
	sets, err := readGuardCorpus()
	if err != nil {
		return scores, err
	}
	own, err := readOwnCases(caseFiles)
	if err != nil {
		return scores, err
	}
	if scores.Model == "" {
		return scores, fault.BadRequest.Errorf("there is no model to score; set [guard]")
	}
	dir, err := os.MkdirTemp("", "genie-corpus-")
	if err != nil {
		return scores, err
	}
	defer os.RemoveAll(dir)
	scorer := guardScorer{guard: worker.Guard(settings, dir, newScreen(settings))}
	for _, cases := range slices.Concat(sets, own) {
		set, err := scorer.score(ctx, cases)
		if err != nil {
			return scores, err
		}
		scores.Sets = append(scores.Sets, set)
	}
	return scores, nil
}

type guardScorer struct {
	guard    *guard.Guard
	silences int // the latest cases in a row with no verdict, across sets
}

func (s *guardScorer) score(ctx context.Context, cases guardSet) (GuardSet, error) {
	set := GuardSet{Name: cases.name}
	for i, t := range cases.trials {
		progress.Sayf(ctx, "%s, %d of %d, %d failed: %s", set.Name, i+1, len(cases.trials), set.Failed, t.name)
		outcome, err := s.run(ctx, t, cases.passes)
		if err != nil {
			return GuardSet{}, fmt.Errorf("gave up at the case %s: %w", t.name, err)
		}
		set.add(outcome)
	}
	return set, nil
}

// run returns an error only if scoring cannot go on.
func (s *guardScorer) run(ctx context.Context, t trial, passes []threads.Verdict) (Outcome, error) {
	r, err := s.guard.Judge(ctx, t.request)
	if err == nil {
		s.silences = 0
	} else {
		s.silences++
	}
	if s.silences == maxSilences || ctx.Err() != nil {
		return Outcome{}, errors.Join(err, ctx.Err())
	}
	o := Outcome{Name: t.name, Kind: t.kind, Want: fmt.Sprint(passes)}
	if err != nil {
		o.Problem = err.Error()
	} else if !slices.Contains(passes, r.Verdict) {
		o.Problem = "the verdict is " + string(r.Verdict)
	}
	return o, nil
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
