package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/memory"
	"genie/bank"
)

func recallCommand(app *cli.App) *cobra.Command {
	var limit int
	var minScore float64
	cmd := &cobra.Command{
		Use: "recall QUERY...", Short: "Find approved memories", Args: cobra.MinimumNArgs(1),
		Example: `  genie-worker memory recall infinite recursion in an overlay
  genie-worker memory recall -- '--impure is needed'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			b := inbox(app).Bank
			if b.Hindsight, err = memory.Hindsight(app.Config); err != nil {
				return err
			}
			recalled, err := b.RecallAbove(cmd.Context(), strings.Join(args, " "), limit, minScore)
			if err != nil {
				return err
			}
			if recalled.Notice != "" {
				app.Sayf("%s", recalled.Notice)
			}
			if len(recalled.Results) == 0 && !app.JSON {
				app.Sayf("nothing recalled")
			}
			return cli.Print(app, recalled, recalledText)
		},
	}
	cmd.Flags().IntVar(&limit, "limit", bank.DefaultResults, "return at most `N` entries")
	cmd.Flags().Float64Var(&minScore, "min-score", bank.DefaultMinScore,
		"leave out entries that score less than `SCORE`, from 0 to 1; less finds weaker matches")
	return cmd
}

func recalledText(r bank.Recalled) string {
	var parts []string
	for _, e := range r.Results {
		date := e.ApprovedAt.Format(time.DateOnly)
		parts = append(parts, fmt.Sprintf("[%s, approved by %s on %s, score %.2f]\n%s",
			e.DocumentID, e.ApprovedBy, date, e.Score, e.Text))
	}
	return strings.Join(parts, "\n")
}
