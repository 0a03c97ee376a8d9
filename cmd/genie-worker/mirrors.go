package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/worker"
	"genie/eval"
	"genie/eval/inputs"
	"genie/internal/printable"
	"genie/mirrors"
)

func mirrorsCommand(app *cli.App) *cobra.Command {
	return cli.Group("mirrors", "Fetch, list, evict and maintain the git mirrors",
		mirrorCommand(app, "fetch URL", "Mirror every branch and tag of a repository",
			"fetched", (*mirrors.Store).Fetch),
		listMirrorsCommand(app),
		mirrorCommand(app, "evict URL", "Remove a mirror that is not in use",
			"evicted", (*mirrors.Store).Evict),
		maintainCommand(app))
}

// mirrorAction is a method of the store that acts on one mirror.
type mirrorAction func(*mirrors.Store, context.Context, mirrors.Remote) (mirrors.Info, error)

// mirrorCommand acts on the mirror that its argument names. done is the verb that reports success.
func mirrorCommand(app *cli.App, use, short, done string, act mirrorAction) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\n\nURL is an https URL, owner/repo, github:owner/repo or a name in eval.registry.",
		RunE: func(cmd *cobra.Command, args []string) error {
			remote, err := eval.Registry(app.Config.Eval.Registry).Remote(args[0])
			if err != nil {
				return err
			}
			return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
				info, err := act(w.Mirrors, cmd.Context(), remote)
				if err != nil {
					return err
				}
				return cli.Print(app, info, func(i mirrors.Info) string {
					return fmt.Sprintf("%s %s (%s)\n", done, i.URL, size(i.Bytes))
				})
			})
		},
	}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func listMirrorsCommand(app *cli.App) *cobra.Command {
	list := func(ctx context.Context, w *worker.Worker, _ []string) (mirrors.Listing, error) {
		return w.Mirrors.List(ctx)
	}
	return &cobra.Command{
		Use: "list", Short: "Show the mirrors, their sizes and last use, and the quota", Args: cobra.ExactArgs(0),
		RunE: printFromWorker(app, list, listingText),
	}
}

func listingText(l mirrors.Listing) string {
	var rows []string
	if len(l.Mirrors) > 0 {
		rows = append(rows, "SIZE\tLAST USED\tHOLDS\tURL")
	}
	for _, m := range l.Mirrors {
		holds := "commits"
		if m.Complete {
			holds = "all"
		}
		url := cmp.Or(m.URL, "(damaged) "+m.Path)
		rows = append(rows, strings.Join([]string{size(m.Bytes), humanize.Time(m.LastUsed), holds, url}, "\t"))
	}
	percent := 100 * float64(l.TotalBytes) / float64(l.TotalMax)
	total := fmt.Sprintf("%d mirrored: %s of %s (%.0f%%), at most %s each",
		len(l.Mirrors), size(l.TotalBytes), size(l.TotalMax), percent, size(l.PerRepoMax))
	if l.InFlightBytes > 0 {
		total += "; " + size(l.InFlightBytes) + " is being fetched"
	}
	return cli.Table(append(rows, total)...)
}

type maintenance struct {
	mirrors.Maintenance
	Inputs worker.InputMaintenance `json:"inputs"`
}

func maintainCommand(app *cli.App) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "maintain", Short: "Check the mirrors and prepared trees, refresh, repack, and enforce the quotas",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
				// A failure in one store stops neither the other nor the report.
				var m maintenance
				var mirrorsErr, inputsErr error
				m.Maintenance, mirrorsErr = w.MaintainMirrors(cmd.Context(), dryRun)
				m.Inputs, inputsErr = w.MaintainInputs(cmd.Context(), dryRun)
				if err := cli.Print(app, m, maintenanceText); err != nil {
					return err
				}
				if mirrorsErr != nil {
					return mirrorsErr
				}
				return inputsErr
			})
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be done; upstreams are still asked what has changed")
	return cmd
}

func repairsText(r inputs.Repairs, dryRun bool) string {
	text := fmt.Sprintf("prepared trees: %d checked, %d damaged", r.Checked, r.Damaged)
	switch {
	case !r.ResultsDropped:
		return text
	case dryRun:
		return text + "; the threads' cached results would be dropped"
	}
	return text + "; the threads' cached results were dropped"
}

func maintenanceText(m maintenance) string {
	var rows []string
	for _, r := range m.Mirrors {
		var words []string
		for _, action := range r.Actions {
			words = append(words, string(action))
		}
		what := strings.Join(words, ", ")
		if m.DryRun && what != "" {
			what = "would be " + what
		}
		if r.Damage != "" {
			what += " (damaged: " + r.Damage + ")"
		}
		if r.Error != "" {
			what += " FAILED: " + r.Error
		}
		rows = append(rows, printable.Line(r.URL)+"\t"+printable.Line(cmp.Or(strings.TrimSpace(what), "ok")))
	}
	rows = append(rows,
		fmt.Sprintf("mirrors: %d checked, %d failed; %s before, %s after",
			len(m.Mirrors), m.Failed, size(m.BytesBefore), size(m.BytesAfter)),
		fmt.Sprintf("inputs: %d reindexed, %d evicted; %s of %s",
			m.Inputs.Reindexed, m.Inputs.Evicted, size(m.Inputs.Bytes), size(m.Inputs.Max)),
		repairsText(m.Inputs.Repairs, m.DryRun))
	if m.DryRun {
		rows = append(rows, "dry run: nothing was changed")
	}
	return cli.Table(rows...)
}
