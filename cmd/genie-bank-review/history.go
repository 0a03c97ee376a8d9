package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/bank"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

// outcome is a decision, and what has come of it.
type outcome struct {
	review.Decision
	// EditedInto is the owner's version of an edited entry, and EditStatus is where its last version stands.
	EditedInto string        `json:"edited_into,omitempty"`
	EditStatus review.Status `json:"edit_status,omitempty"`
	// Record is the decision's place in the ledger. Only the history sets it.
	Record     int64        `json:"record,omitempty"`
	Revocation *bank.Record `json:"revocation,omitempty"`
	Hindsight  delivery     `json:"hindsight,omitempty"`
}

func (d *desk) outcomeOf(decision review.Decision) outcome {
	o := outcome{Decision: decision}
	if decision.Status != review.Edited {
		return o
	}
	o.EditedInto = decision.EditedInto()
	// If that decision is damaged, this one is still worth showing.
	if last, err := d.owner.Queue.LastVersion(o.EditedInto); err == nil {
		o.EditStatus = last.Status
		o.DocumentID = cmp.Or(o.DocumentID, last.DocumentID)
	}
	return o
}

// why is the reason, or for an edit what became of it.
func (o outcome) why() string {
	switch {
	case o.EditedInto == "":
		return printable.Start(o.Reason, 500)
	case o.EditStatus == "":
		return "into " + shortID(o.EditedInto)
	}
	return fmt.Sprintf("into %s, now %s", shortID(o.EditedInto), o.editStatus())
}

func (o outcome) editStatus() review.Status {
	if o.Revocation != nil {
		return review.Revoked
	}
	return o.EditStatus
}

func (o outcome) searchable() searchable {
	reason := strings.TrimSuffix(o.Reason, o.EditedInto)
	return newSearchable([]string{o.ID, o.EditedInto}, o.DocumentID, o.Operator, reason)
}

func outcomeText(o outcome) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", o.Status, shortID(o.ID), cell(o.DocumentID)))
	if o.why() != "" {
		text += ": " + o.why()
	}
	text = printable.Line(text) + "\n"
	if o.Revocation != nil {
		text += printable.Line(revocationText(*o.Revocation)) + "\n"
	}
	return text
}

func revocationText(r bank.Record) string {
	return fmt.Sprintf("Revoked by %s on %s: %s",
		r.Operator, r.Time.Format(time.DateOnly), cmp.Or(r.Reason, "no reason was given"))
}

type history struct {
	Decisions []outcome        `json:"decisions"`
	Damaged   []review.Damaged `json:"damaged,omitempty"`
}

// history has the ledger's approvals and revocations and the queue's other decisions, the oldest first.
// The queue alone would not do, since it keeps only the last decision on an entry.
func (d *desk) history(ctx context.Context) (history, error) {
	decisions, damaged, err := d.owner.Queue.Decisions()
	if err != nil {
		return history{}, err
	}
	signed, err := d.signedDecisions(ctx)
	if err != nil {
		return history{}, err
	}
	approvals := map[string][]*outcome{}
	for i, o := range signed {
		if o.Status == review.Approved {
			approvals[o.DocumentID] = append(approvals[o.DocumentID], &signed[i])
		}
	}
	var edits, others []outcome
	for _, decision := range decisions {
		o := d.outcomeOf(decision)
		switch {
		case o.Status == review.Edited:
			edits = append(edits, o)
		case o.Status != review.Approved:
			others = append(others, o)
		case !nameApproval(approvals[o.DocumentID], decision):
			o.Reason = "only the queue records this approval"
			others = append(others, o)
		}
	}
	// Times are whole seconds. Within one, an edit comes before the approval of its result.
	h := history{Decisions: append([]outcome{}, slices.Concat(edits, signed, others)...), Damaged: damaged}
	slices.SortStableFunc(h.Decisions, func(a, b outcome) int { return a.Time.Compare(b.Time) })
	return h, nil
}

func (d *desk) signedDecisions(ctx context.Context) (signed []outcome, err error) {
	statuses := map[bank.Kind]review.Status{bank.Admit: review.Approved, bank.Revoke: review.Revoked}
	err = d.owner.Bank.Read(ctx, func(v *bank.View) error {
		records, err := v.History(ctx)
		for _, r := range records {
			signed = append(signed, outcome{Record: r.Seq, Decision: review.Decision{
				Format: review.Format, Status: statuses[r.Kind], DocumentID: r.DocumentID,
				Reason: r.Reason, Operator: r.Operator, Time: r.Time,
			}})
		}
		return err
	})
	if errors.Is(err, bank.ErrNoBank) {
		return nil, nil
	}
	return signed, err
}

// nameApproval gives the entry's id, which the ledger lacks, to the last of a document's approvals that was signed
// before the queue noted this one. It reports whether there is such an approval.
func nameApproval(signed []*outcome, noted review.Decision) bool {
	for _, o := range slices.Backward(signed) {
		if o.ID == "" && o.Operator == noted.Operator && !o.Time.After(noted.Time) {
			o.ID = noted.ID
			return true
		}
	}
	return false
}

var decidedStatuses = []review.Status{review.Approved, review.Rejected, review.Edited, review.Revoked, review.Refused}

const decidedNames = "approved, rejected, edited, revoked or refused"

func (d *desk) historyCommand() *cobra.Command {
	var status, search string
	var last uint
	cmd := &cobra.Command{
		Use: "history", Short: "List past decisions with their reasons, the oldest first", Args: cobra.NoArgs,
		RunE: d.run(reads, func(ctx context.Context, _ []string) error {
			if status != "" && !slices.Contains(decidedStatuses, review.Status(status)) {
				return fault.BadRequest.Errorf("--status must be %s", decidedNames)
			}
			h, err := d.history(ctx)
			if err != nil {
				return err
			}
			h.Decisions = slices.DeleteFunc(h.Decisions, func(o outcome) bool {
				return (status != "" && string(o.Status) != status) || !o.searchable().has(search)
			})
			if count := uint(len(h.Decisions)); last > 0 && last < count {
				h.Decisions = h.Decisions[count-last:]
			}
			return cli.Print(d.App, h, historyText)
		}),
	}
	cmd.Flags().StringVar(&status, "status", "", "only decisions with this `STATUS`: "+decidedNames)
	cmd.Flags().StringVar(&search, "search", "", "only those with each of these `WORDS` in a document id, name or reason")
	cmd.Flags().UintVar(&last, "last", 0, "only the newest `N`")
	return cmd
}

const toTheMinute = "2006-01-02 15:04"

func historyText(h history) string {
	var rows []string
	if len(h.Decisions) > 0 {
		rows = append(rows, "TIME (UTC)\tDECISION\tBY\tID\tDOCUMENT\tREASON")
	}
	for _, o := range h.Decisions {
		rows = append(rows, strings.Join([]string{
			o.Time.UTC().Format(toTheMinute), cell(string(o.Status)), cell(o.Operator),
			cell(cmp.Or(shortID(o.ID), "-")), cell(cmp.Or(o.DocumentID, "-")), printable.Line(cmp.Or(o.why(), "-")),
		}, "\t"))
	}
	for _, bad := range h.Damaged {
		rows = append(rows, printable.Line(bad.Error))
	}
	return cli.Table(append(rows, english.Plural(len(h.Decisions), "decision", ""))...)
}

// history lays the decisions out for a screen, the newest first.
func (p page) history(h history) (lines []string) {
	for _, o := range slices.Backward(h.Decisions) {
		lines = append(lines, p.clip(plain, fmt.Sprintf("%s %-8s %s (%s)",
			o.Time.Local().Format(toTheMinute), o.Status, cmp.Or(o.DocumentID, shortID(o.ID)), o.Operator)))
		if o.why() != "" {
			lines = append(lines, p.block(faint, "  "+margin, printable.Line(o.why()))...)
		}
	}
	if len(lines) == 0 {
		return p.line(plain, "Nothing has been decided yet.")
	}
	return lines
}
