package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/internal/audit"
	"genie/internal/cli"
	"genie/internal/config"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/internal/worker"
)

type auditReport struct {
	Records []audit.Record `json:"records"`
}

func auditCommand(app *cli.App) *cobra.Command {
	var filter audit.Filter
	cmd := &cobra.Command{
		Use: "audit", Short: "Show what the worker has done", Args: cobra.NoArgs,
		Example: `  genie-worker audit --thread '$abc:example.org' --kind egress --since 2h`,
		RunE: func(*cobra.Command, []string) error {
			if filter.Kind != "" && !slices.ContainsFunc(audit.Kinds, filter.Kind.Is) {
				return fault.BadRequest.Errorf("there is no kind %.40q; the kinds are %s", filter.Kind, audit.Kinds)
			}
			records, err := worker.Audit(app.Config, app.StateDir, nil).Read(filter)
			if err != nil {
				return err
			}
			return cli.Print(app, auditReport{records}, auditText)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Thread, "thread", "", "only the thread `ID`")
	flags.StringVar((*string)(&filter.Kind), "kind", "", fmt.Sprintf("only one `KIND` of %s", audit.Kinds))
	flags.Var((*moment)(&filter.Since), "since", "from this time, date, or time ago, such as 2h")
	flags.Var((*moment)(&filter.Until), "until", "up to this one")
	return cmd
}

func auditText(report auditReport) string {
	if len(report.Records) == 0 {
		return "no records\n"
	}
	return recordsTable(report.Records)
}

func recordsTable(records []audit.Record) string {
	rows := []string{"TIME\tKIND\tOUTCOME\tTHREAD\tWHAT"}
	for _, r := range records {
		what := r.Subject
		if r.Detail != "" {
			what += " (" + r.Detail + ")"
		}
		cells := []string{r.Time.Format(time.RFC3339), string(r.Kind), r.Outcome, r.Thread, what}
		for i, cell := range cells {
			cells[i] = printable.Line(cell)
		}
		rows = append(rows, strings.Join(cells, "\t"))
	}
	return cli.Table(rows...)
}

// moment is a flag for a point in time.
type moment time.Time

func (m *moment) Set(text string) error {
	var ago config.Duration
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-ago.Value))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			*m = moment(t)
			return nil
		}
	}
	return fmt.Errorf("%.40q is not like 2h, 2026-12-25 or 2026-12-25T10:00:00Z", text)
}

func (*moment) String() string { return "" }

func (*moment) Type() string { return "TIME" }
