package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/doctor"
	"genie/internal/fault"
	"genie/internal/printable"
)

func doctorCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "doctor", Short: "Try the sandbox, the limits and Nix, and say how to mend what fails", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := doctor.Run(cmd.Context(), app.Config, app.StateDir)
			// An interrupted run still prints what it found.
			interrupted := cmd.Context().Err()
			printErr := cli.Print(app, report, doctorText)
			switch {
			case interrupted != nil:
				return interrupted
			case printErr != nil:
				return printErr
			case !report.Healthy:
				return cli.Exit(fault.Worker)
			}
			return nil
		},
	}
}

func doctorText(r doctor.Report) string {
	var rows []string
	for _, c := range r.Checks {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s", c.Status, c.Name, printable.Line(c.Detail)))
		if c.Remedy != "" {
			rows = append(rows, "\t\tto mend it: "+c.Remedy)
		}
	}
	return cli.Table(rows...)
}
