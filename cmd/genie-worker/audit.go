package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/config"
	"genie/app/gate"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/internal/textfile"
)

// auditReport has every record, and again those that tell what a model did.
type auditReport struct {
	Records    []audit.Record `json:"records"`
	Declared   []audit.Record `json:"declared,omitempty"`
	Undeclared []audit.Record `json:"undeclared,omitempty"`
}

func auditCommand(app *cli.App) *cobra.Command {
	var filter audit.Filter
	var logFile string
	cmd := &cobra.Command{
		Use: "audit", Short: "Show what the worker, and the agents behind it, have done", Args: cobra.NoArgs,
		Example: `  genie-worker audit --thread '$abc:example.org' --kind egress --since 2h
  genie-worker audit --run last
  genie-worker audit --log app-server.jsonl`,
		RunE: func(*cobra.Command, []string) error {
			if filter.Kind != "" && !slices.ContainsFunc(audit.Kinds, filter.Kind.Is) {
				return fault.BadRequest.Errorf("there is no kind %.40q; the kinds are %s", filter.Kind, audit.Kinds)
			}
			records, err := readRecords(app, logFile, filter)
			if err != nil {
				return err
			}
			records = audit.Settle(records)
			report := auditReport{
				Records:    records,
				Declared:   only(records, audit.Record.Declared),
				Undeclared: only(records, audit.Record.Undeclared),
			}
			return cli.Print(app, report, auditText)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&filter.Thread, "thread", "", "only the thread `ID`")
	flags.StringVar(&filter.Run, "run", "", "only the run `ID` of exec or gate, or the last one")
	flags.StringVar((*string)(&filter.Kind), "kind", "",
		"only one `KIND`, such as evaluation, egress or commandExecution")
	flags.Var((*moment)(&filter.Since), "since", "from this time, date, or time ago, such as 2h")
	flags.Var((*moment)(&filter.Until), "until", "up to this one")
	flags.StringVar(&logFile, "log", "", "read an app-server's JSON-RPC log from `FILE` (- for stdin) instead")
	return cmd
}

func readRecords(app *cli.App, logFile string, filter audit.Filter) ([]audit.Record, error) {
	if logFile != "" {
		return readAppServerLog(app, logFile, filter)
	}
	log := app.Config.AuditLog(app.StateDir, nil)
	if filter.Run == "last" {
		// Read returns what it could read along with its error.
		runs, err := log.Read(audit.Filter{Kind: audit.Run})
		started := only(runs, func(r audit.Record) bool { return r.Outcome == "started" })
		if len(started) == 0 {
			return nil, err
		}
		filter.Run = started[len(started)-1].Run
	}
	return log.Read(filter)
}

func readAppServerLog(app *cli.App, file string, filter audit.Filter) ([]audit.Record, error) {
	if filter.Run != "" || filter.Thread != "" {
		return nil, fault.BadRequest.Errorf(
			"a log has none of the worker's runs or threads; leave out --run and --thread")
	}
	in, err := cli.OpenInput(file)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	records, err := gate.ReadLog(textfile.Decode(in), inbox(app).Screen)
	if err != nil {
		return nil, fault.BadRequest.Errorf("--log: %w", err)
	}
	byTime := !filter.Since.IsZero() || !filter.Until.IsZero()
	if byTime && slices.ContainsFunc(records, func(r audit.Record) bool { return r.Time.IsZero() }) {
		return nil, fault.BadRequest.Errorf(
			"--log: some of its events have no time, so they would be missed; leave out --since and --until")
	}
	return only(records, filter.Picks), nil
}

func only(records []audit.Record, keep func(audit.Record) bool) []audit.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r audit.Record) bool { return !keep(r) })
}

func auditText(report auditReport) string {
	own := only(report.Records, func(r audit.Record) bool { return !r.Declared() && !r.Undeclared() })
	switch {
	case len(report.Records) == 0:
		return "no records\n"
	case len(own) == len(report.Records):
		return recordsTable(own)
	}
	var sections []string
	if len(own) > 0 {
		sections = append(sections, recordsTable(own))
	}
	sections = append(sections,
		fmt.Sprintf("Declared tool calls: %d\n%s", len(report.Declared), recordsTable(report.Declared)),
		fmt.Sprintf("Outside the declared tools: %d\n%s", len(report.Undeclared), recordsTable(report.Undeclared)))
	return strings.Join(sections, "\n")
}

func recordsTable(records []audit.Record) string {
	if len(records) == 0 {
		return ""
	}
	rows := []string{"TIME\tKIND\tOUTCOME\tTHREAD OR RUN\tWHAT"}
	for _, r := range records {
		when := "-"
		if !r.Time.IsZero() {
			when = r.Time.Format(time.RFC3339)
		}
		what := r.Subject
		if r.Detail != "" {
			what = strings.TrimPrefix(r.Subject+" ("+r.Detail+")", " ")
		}
		cells := []string{when, string(r.Kind), r.Outcome, cmp.Or(r.Thread, r.Run, "-"), what}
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
	if err := ago.Set(text); err == nil {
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
