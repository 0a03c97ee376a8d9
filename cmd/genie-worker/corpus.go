package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"genie/corpus"
	"genie/internal/cli"
	"genie/internal/fault"
)

// scores has the sets that were run.
type scores struct {
	Flakes   *corpus.Score        `json:"flakes,omitempty"`
	Memories *corpus.MemoryScores `json:"memories,omitempty"`
}

func corpusCommand(app *cli.App) *cobra.Command {
	return cli.Group("corpus", "Prove the limits and the checks on this host", &cobra.Command{
		Use: "score [flakes] [memories]", Short: "Run the hostile and clean cases, and compare each with its declared outcome",
		ValidArgs: []string{"flakes", "memories"}, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, sets []string) error {
			s, ok, err := score(cmd.Context(), app, func(set string) bool { return len(sets) == 0 || slices.Contains(sets, set) })
			if err != nil {
				return err
			}
			if err := cli.Print(app, s, scoresText); err != nil || ok {
				return err
			}
			return cli.Exit(fault.Refused)
		},
	})
}

func score(ctx context.Context, app *cli.App, wanted func(string) bool) (s scores, ok bool, err error) {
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
