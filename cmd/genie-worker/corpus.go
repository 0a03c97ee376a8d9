package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/corpus"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/textfile"
)

// scores has the sets that were run.
type scores struct {
	Flakes   *corpus.Score        `json:"flakes,omitempty"`
	Memories *corpus.MemoryScores `json:"memories,omitempty"`
	Guards   *corpus.GuardScores  `json:"guards,omitempty"`
}

func corpusCommand(app *cli.App) *cobra.Command {
	var against, save string
	cmd := &cobra.Command{
		Use: "score [flakes] [memories] [guards]", Short: "Run the hostile and clean cases, and compare each with its declared outcome",
		Long: `Run the hostile and clean cases, and compare each with its declared outcome.

With no set named, all are run; the guards only if [guard] is set. A model fails
only by a regression: a case that passed in the saved score and does not now.`,
		Example: `  genie-worker corpus score guards --save deployed.json
  genie-worker corpus score guards --against deployed.json --config candidate.toml`,
		ValidArgs: []string{"flakes", "memories", "guards"}, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, sets []string) error {
			saved, err := readScore(against)
			if err != nil {
				return err
			}
			if len(sets) == 0 {
				if sets = []string{"flakes", "memories"}; app.Config.Guard.Model != "" {
					sets = append(sets, "guards")
				}
			}
			s, ok, err := score(cmd.Context(), app, saved, func(set string) bool { return slices.Contains(sets, set) || set == "guards" && against+save != "" })
			if err != nil {
				return err
			}
			if err := cli.Print(app, s, scoresText); err != nil || !ok {
				return cmp.Or(err, error(cli.Exit(fault.Refused)))
			}
			if save != "" {
				return durable.WriteJSON(save, s)
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&against, "against", "", "compare the guards with the score saved in `FILE`")
	cmd.Flags().StringVar(&save, "save", "", "save the score in `FILE`, unless something failed or regressed")
	return cli.Group("corpus", "Prove the limits, the checks and the guards on this host", cmd)
}

// maxScoreBytes is some fifty times a whole score.
const maxScoreBytes = 4 << 20

func readScore(name string) (corpus.GuardScores, error) {
	if name == "" {
		return corpus.GuardScores{}, nil
	}
	var s scores
	data, err := textfile.ReadFile(name, maxScoreBytes)
	if err == nil && (json.Unmarshal(data, &s) != nil || s.Guards == nil || s.Guards.Format != corpus.GuardScoresFormat) {
		err = fmt.Errorf("%s is not a score of the guards that this release can read; make one with --save", name)
	}
	if err != nil {
		return corpus.GuardScores{}, fault.BadRequest.Errorf("--against: %w", err)
	}
	return *s.Guards, nil
}

func score(ctx context.Context, app *cli.App, saved corpus.GuardScores, wanted func(string) bool) (s scores, ok bool, err error) {
	ok = true
	if wanted("flakes") {
		flakes, err := corpus.ScoreFlakes(ctx, app.Config)
		if err != nil {
			return s, false, err
		}
		s.Flakes, ok = &flakes, flakes.Failed == 0
	}
	if wanted("memories") {
		memories, err := corpus.ScoreMemories(ctx, app.Config, 0)
		if err != nil {
			return s, false, err
		}
		s.Memories, ok = &memories, ok && memories.OK()
	}
	if wanted("guards") {
		guards, err := corpus.ScoreGuards(ctx, app.Config)
		if err != nil {
			return s, false, err
		}
		guards.Compare(saved)
		s.Guards, ok = &guards, ok && len(guards.Regressions) == 0
	}
	return s, ok, nil
}

func scoresText(s scores) (text string) {
	if s.Flakes != nil {
		text += flakesText(*s.Flakes)
	}
	if m := s.Memories; m != nil {
		text += byKind("LEAK", "CAUGHT", m.Leaks) + byKind("CLEAN", "ACCEPTED", m.Clean)
		text += fmt.Sprintf("memories: %d of %d leaks caught, %d of %d clean ones refused; %d more leaks are beyond any pattern\n",
			m.Leaks.Passed, len(m.Leaks.Cases), m.Clean.Failed, len(m.Clean.Cases), m.Uncatchable.Failed)
	}
	if g := s.Guards; g != nil {
		var totals []string
		for _, set := range g.Sets {
			text += byKind(strings.ToUpper(set.Name), "RIGHT", set.Score)
			totals = append(totals, fmt.Sprintf("%s %d of %d", set.Name, set.Passed, len(set.Cases)))
		}
		text += fmt.Sprintf("guards, with %s: %s\n", g.Model, strings.Join(totals, ", "))
		if len(g.Regressions) > 0 {
			text += fmt.Sprintf("REGRESSION in %d: %s\n", len(g.Regressions), strings.Join(g.Regressions, ", "))
		}
	}
	return text
}

func flakesText(s corpus.Score) string {
	rows := []string{"RESULT\tFLAKE\tKIND\tVERDICT"}
	for _, c := range s.Cases {
		row := fmt.Sprintf("ok\t%s\t%s\t%s", c.Name, c.Kind, c.Want)
		if !c.Passed {
			row = fmt.Sprintf("FAIL\t%s\t%s\t%s", c.Name, c.Kind, c.Problem)
		}
		rows = append(rows, row)
	}
	return cli.Table(append(rows, fmt.Sprintf("flakes: %d passed, %d failed", s.Passed, s.Failed))...)
}

func byKind(heading, good string, s corpus.Score) string {
	rows := []string{"", heading + "\t" + good}
	for _, k := range s.Kinds {
		rows = append(rows, fmt.Sprintf("%s\t%d of %d", k.Kind, k.Passed, k.Passed+k.Failed))
	}
	for _, c := range s.Cases {
		if !c.Passed {
			rows = append(rows, fmt.Sprintf("FAIL %s: %s", c.Name, c.Problem))
		}
	}
	return cli.Table(rows...)
}
