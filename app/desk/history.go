package desk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"genie/app/cli"
	"genie/bank"
	"genie/internal/printable"
	"genie/review"
	"genie/review/admit"
)

// Outcome is a decision, and what has come of it.
type Outcome struct {
	review.Decision
	// EditedInto is the owner's version of an edited entry, and EditStatus is where its last version stands.
	EditedInto string        `json:"edited_into,omitempty"`
	EditStatus review.Status `json:"edit_status,omitempty"`
	// Record is the decision's place in the ledger. Only the history sets it.
	Record     int64        `json:"record,omitempty"`
	Revocation *bank.Record `json:"revocation,omitempty"`
}

// OutcomeOf follows an edit to its last version.
func OutcomeOf(q review.Queue, decision review.Decision) Outcome {
	o := Outcome{Decision: decision}
	if decision.Status != review.Edited {
		return o
	}
	o.EditedInto = decision.EditedInto()
	// If that decision is damaged, this one is still worth showing.
	if last, err := q.LastVersion(o.EditedInto); err == nil {
		o.EditStatus = last.Status
		o.DocumentID = cmp.Or(o.DocumentID, last.DocumentID)
	}
	return o
}

// why is the reason, or for an edit what became of it.
func (o Outcome) why() string {
	switch {
	case o.EditedInto == "":
		return printable.Start(o.Reason, 500)
	case o.EditStatus == "":
		return "into " + ShortID(o.EditedInto)
	}
	return fmt.Sprintf("into %s, now %s", ShortID(o.EditedInto), o.editStatus())
}

func (o Outcome) editStatus() review.Status {
	if o.Revocation != nil {
		return review.Revoked
	}
	return o.EditStatus
}

// Matches reports whether a search for the words finds the decision.
func (o Outcome) Matches(words string) bool {
	reason := strings.TrimSuffix(o.Reason, o.EditedInto)
	return newSearchable([]string{o.ID, o.EditedInto}, o.DocumentID, o.Operator, reason).has(words)
}

// Text is a line for the decision, and one for its revocation.
func (o Outcome) Text() string {
	text := strings.TrimSpace(fmt.Sprintf("%s %s %s", o.Status, ShortID(o.ID), Cell(o.DocumentID)))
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

// History is every past decision, and the files of decisions that could not be read.
type History struct {
	Decisions []Outcome        `json:"decisions"`
	Damaged   []review.Damaged `json:"damaged,omitempty"`
}

// ReadHistory has the ledger's approvals and revocations and the queue's other decisions, the oldest first.
// The queue alone would not do, since it keeps only the last decision on an entry.
func ReadHistory(ctx context.Context, owner admit.Owner) (History, error) {
	decisions, damaged, err := owner.Queue.Decisions()
	if err != nil {
		return History{}, err
	}
	signed, err := signedDecisions(ctx, owner.Bank)
	if err != nil {
		return History{}, err
	}
	approvals := map[string][]*Outcome{}
	for i, o := range signed {
		if o.Status == review.Approved {
			approvals[o.DocumentID] = append(approvals[o.DocumentID], &signed[i])
		}
	}
	var edits, others []Outcome
	for _, decision := range decisions {
		o := OutcomeOf(owner.Queue, decision)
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
	h := History{Decisions: append([]Outcome{}, slices.Concat(edits, signed, others)...), Damaged: damaged}
	slices.SortStableFunc(h.Decisions, func(a, b Outcome) int { return a.Time.Compare(b.Time) })
	return h, nil
}

func signedDecisions(ctx context.Context, b bank.Bank) (signed []Outcome, err error) {
	statuses := map[bank.Kind]review.Status{bank.Admit: review.Approved, bank.Revoke: review.Revoked}
	err = b.Read(ctx, func(v *bank.View) error {
		records, err := v.History(ctx)
		for _, r := range records {
			signed = append(signed, Outcome{Record: r.Seq, Decision: review.Decision{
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
func nameApproval(signed []*Outcome, noted review.Decision) bool {
	for _, o := range slices.Backward(signed) {
		if o.ID == "" && o.Operator == noted.Operator && !o.Time.After(noted.Time) {
			o.ID = noted.ID
			return true
		}
	}
	return false
}

const toTheMinute = "2006-01-02 15:04"

// Text is a table, the oldest decision first.
func (h History) Text() string {
	var rows []string
	if len(h.Decisions) > 0 {
		rows = append(rows, "TIME (UTC)\tDECISION\tBY\tID\tDOCUMENT\tREASON")
	}
	for _, o := range h.Decisions {
		rows = append(rows, strings.Join([]string{
			o.Time.UTC().Format(toTheMinute), Cell(string(o.Status)), Cell(o.Operator),
			Cell(cmp.Or(ShortID(o.ID), "-")), Cell(cmp.Or(o.DocumentID, "-")), printable.Line(cmp.Or(o.why(), "-")),
		}, "\t"))
	}
	for _, bad := range h.Damaged {
		rows = append(rows, printable.Line(bad.Error))
	}
	return cli.Table(append(rows, english.Plural(len(h.Decisions), "decision", ""))...)
}

// history lays the decisions out for a screen, the newest first.
func (p page) history(h History) (lines []string) {
	for _, o := range slices.Backward(h.Decisions) {
		lines = append(lines, p.clip(plain, fmt.Sprintf("%s %-8s %s (%s)",
			o.Time.Local().Format(toTheMinute), o.Status, cmp.Or(o.DocumentID, ShortID(o.ID)), o.Operator)))
		if o.why() != "" {
			lines = append(lines, p.block(faint, "  "+margin, printable.Line(o.why()))...)
		}
	}
	if len(lines) == 0 {
		return p.line(plain, "Nothing has been decided yet.")
	}
	return lines
}
