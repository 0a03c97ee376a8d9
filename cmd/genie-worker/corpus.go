package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"genie/corpus"
	"genie/internal/cli"
	"genie/internal/fault"
)

type scores struct {
	Flakes corpus.Score `json:"flakes"`
}

func corpusCommand(app *cli.App) *cobra.Command {
	return cli.Group("corpus", "Prove the limits on this host", &cobra.Command{
		Use: "score", Short: "Run the hostile and clean cases, and compare each with its declared outcome", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var s scores
			if s.Flakes, err = corpus.ScoreFlakes(cmd.Context(), app.Config); err != nil {
				return err
			}
			if err := cli.Print(app, s, scoresText); err != nil || s.Flakes.Failed == 0 {
				return err
			}
			return cli.Exit(fault.Refused)
		},
	})
}

func scoresText(s scores) string {
	rows := []string{"RESULT\tFLAKE\tKIND\tVERDICT"}
	for _, c := range s.Flakes.Cases {
		row := fmt.Sprintf("ok\t%s\t%s\t%s", c.Name, c.Kind, c.Want)
		if !c.Passed {
			row = fmt.Sprintf("FAIL\t%s\t%s\t%s", c.Name, c.Kind, c.Problem)
		}
		rows = append(rows, row)
	}
	return table(append(rows, fmt.Sprintf("flakes: %d passed, %d failed", s.Flakes.Passed, s.Flakes.Failed))...)
}
