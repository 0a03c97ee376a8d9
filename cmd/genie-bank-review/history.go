package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/internal/fault"
	"genie/review"
)

var decidedStatuses = []review.Status{review.Approved, review.Rejected, review.Edited, review.Revoked, review.Refused}

const decidedNames = "approved, rejected, edited, revoked or refused"

func (p *program) historyCommand() *cobra.Command {
	var status, search string
	var last uint
	cmd := &cobra.Command{
		Use: "history", Short: "List past decisions with their reasons, the oldest first", Args: cobra.NoArgs,
		RunE: p.run(reads, func(ctx context.Context, _ []string) error {
			if status != "" && !slices.Contains(decidedStatuses, review.Status(status)) {
				return fault.BadRequest.Errorf("--status must be %s", decidedNames)
			}
			h, err := desk.ReadHistory(ctx, p.owner)
			if err != nil {
				return err
			}
			h.Decisions = slices.DeleteFunc(h.Decisions, func(o desk.Outcome) bool {
				return (status != "" && string(o.Status) != status) || !o.Matches(search)
			})
			if count := uint(len(h.Decisions)); last > 0 && last < count {
				h.Decisions = h.Decisions[count-last:]
			}
			return cli.Print(p.App, h, desk.History.Text)
		}),
	}
	cmd.Flags().StringVar(&status, "status", "", "only decisions with this `STATUS`: "+decidedNames)
	cmd.Flags().StringVar(&search, "search", "", "only those with each of these `WORDS` in an id, name or reason")
	cmd.Flags().UintVar(&last, "last", 0, "only the newest `N`")
	return cmd
}
