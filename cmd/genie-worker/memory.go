package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/memory"
	"genie/app/worker"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

func memoryCommand(app *cli.App) *cobra.Command {
	return cli.Group("memory", "Propose and recall memories",
		proposeCommand(app), recallCommand(app), checkCommand(app))
}

func inbox(app *cli.App) review.Inbox {
	return memory.Inbox(app.Config, app.StateDir, app.Warn)
}

func proposeCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "propose FILE", Short: "Queue a memory for the owner's review", Args: cobra.ExactArgs(1),
		Long: `Queue a memory for the owner's review. FILE, or stdin for -, is JSON:

  {"document_id": "kebab-case", "title": "...", "problem": "...", "solution": "...",
   "diagnostic_steps": [], "tags": [], "thread": "optional"}`,
		RunE: func(cmd *cobra.Command, args []string) error {
			in, err := cli.OpenInput(args[0])
			if err != nil {
				return err
			}
			defer in.Close()
			p, err := review.ReadProposal(in)
			if err != nil {
				return err
			}
			receipt, err := worker.ProposeAlone(cmd.Context(), app.Config, app.StateDir, app.Warn, p)
			if err != nil {
				return err
			}
			if err := cli.Print(app, receipt, receiptText); err != nil {
				return err
			}
			if receipt.Status == review.Refused {
				return fault.Refused.Errorf("%w; %s", receipt.Refusals, afterRefusal(receipt.Refusals))
			}
			return nil
		},
	}
}

// afterRefusal says what is left for the proposer to do.
func afterRefusal(refusals review.Refusals) string {
	for _, r := range refusals {
		switch r.Rule {
		case "already-approved":
			return "the bank has this text, so there is nothing to do"
		case "already-edited-and-approved":
			return "the bank has the owner's version of it, so there is nothing to do"
		case "already-edited":
			return "the owner's version of it waits for review, so there is nothing to do"
		}
	}
	return "nothing was kept, and a corrected proposal is welcome"
}

func receiptText(r review.Receipt) string { return fmt.Sprintf("%s %s\n", r.Status, r.ID) }

func checkCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "check DIR", Short: "Check a folder of public support memory, for CI", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			report, err := review.CheckFolder(cmd.Context(), inbox(app).Screen, args[0])
			if err != nil {
				return err
			}
			if err := cli.Print(app, report, folderText); err != nil {
				return err
			}
			if len(report.Problems) > 0 {
				return cli.Exit(fault.Refused)
			}
			return nil
		},
	}
}

func folderText(r review.FolderReport) string {
	var text strings.Builder
	for _, d := range r.Doubts {
		fmt.Fprintf(&text, "%s:%d: doubt: %s: %s\n", printable.Line(d.File), d.Line, d.Rule, d.Remedy)
	}
	for _, p := range r.Problems {
		fmt.Fprintf(&text, "%s:%d: %s: %s\n", printable.Line(p.File), p.Line, p.Rule, p.Remedy)
	}
	if len(r.Problems) == 0 {
		fmt.Fprintf(&text,
			"%d checked, none refused. This admits nothing: an entry is admitted when a person merges it.\n", r.Files)
	}
	return text.String()
}
