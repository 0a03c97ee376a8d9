package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/mcp"
	"genie/app/worker"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/threadid"
	"genie/internal/waiting"
	"genie/threads"
)

func mcpCommand(app *cli.App) *cobra.Command {
	var t mcp.Tools
	cmd := &cobra.Command{
		Use:   "mcp --thread ID",
		Short: "Offer a model the tools to evaluate, work on files and recall, over MCP on stdio",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if t.Thread == "" {
				return fault.BadRequest.Errorf(
					"give --thread ID: the tools work in one thread, which the model cannot change")
			}
			if err := cmp.Or(threadid.Check(t.Thread), waiting.CheckSender(t.Sender)); err != nil {
				return err
			}
			t.Tier = threads.Tier(strings.ToLower(string(t.Tier)))
			if err := t.Tier.Check(); err != nil {
				return err
			}
			w, err := worker.Open(cmd.Context(), app.Config, app.StateDir, worker.Options{Warn: app.Warn, Stays: true})
			if err != nil {
				return err
			}
			t.Worker = w
			err = t.Serve(progress.Silence(cmd.Context()), cli.Version)
			return errors.Join(err, w.Close())
		},
	}
	cmd.Flags().StringVar(&t.Thread, "thread", "", "the `ID` of the thread in which every tool works")
	cmd.Flags().StringVar(&t.Sender, "sender", "", "take turns with other senders as `NAME` (default the thread)")
	cmd.Flags().StringVar((*string)(&t.Tier), "tier", string(threads.Public),
		"the sender's `TIER`: public or trusted")
	return cmd
}
