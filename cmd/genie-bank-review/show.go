package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/bank"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
	"genie/review/admit"
)

// sheet is a case, together with the other pending entries that bear on it.
type sheet struct {
	admit.Case
	Copies []copyOf `json:"pending_copies,omitempty"`
}

// copyOf is a pending entry that is a near duplicate of another, or is for the same document.
type copyOf struct {
	ID            string `json:"id"`
	DocumentID    string `json:"document_id"`
	Title         string `json:"title"`
	NearDuplicate bool   `json:"near_duplicate"`

	number int
}

func newSheet(c admit.Case, b *board) sheet {
	s := sheet{Case: c}
	own := b.find(c.ID)
	if own == nil {
		return s
	}
	twins := b.twins(own)
	for _, r := range b.pending(copiesOf(b, own)) {
		if r != own {
			s.Copies = append(s.Copies, copyOf{
				ID: r.ID, DocumentID: r.DocumentID, Title: r.Title,
				NearDuplicate: slices.Contains(twins, r), number: r.number,
			})
		}
	}
	return s
}

func (d *desk) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show {ID | DOCUMENT_ID}",
		Short: "Show an entry as recall would return it, beside what it would replace",
		Args:  cobra.ExactArgs(1),
		RunE: d.run(reads, func(ctx context.Context, args []string) error {
			id, err := d.owner.Queue.Resolve(args[0])
			if fault.KindOf(err) == fault.BadRequest {
				return d.showDocument(ctx, strings.ToLower(args[0]), err)
			}
			if err != nil {
				return err
			}
			return d.showEntry(ctx, id)
		}),
	}
}

func (d *desk) showEntry(ctx context.Context, id string) error {
	c, pending, err := d.open(ctx, id)
	if err != nil {
		return err
	}
	if !pending {
		return d.showDecision(ctx, id)
	}
	l, err := d.owner.Queue.List()
	if err != nil {
		return err
	}
	s := newSheet(c, newBoard(l.Entries))
	d.noteShown(c.Entry)
	p := newPage(os.Stdout)
	return printLines(d, s, slices.Concat(p.heading(c.Entry), p.essentials(s), p.context(s)))
}

// printLines is [cli.Print] for lines that a page has made safe, and may have coloured.
func printLines[T any](d *desk, result T, lines []string) error {
	if d.JSON {
		return printable.JSON(d.Stdout(), result)
	}
	_, err := fmt.Fprintln(d.Stdout(), strings.Join(lines, "\n"))
	return err
}

func (d *desk) showDecision(ctx context.Context, id string) error {
	decision, err := d.owner.Queue.Decision(id)
	if err != nil {
		return err
	}
	o := d.outcomeOf(decision)
	if o.Status == review.Approved || o.EditStatus == review.Approved {
		last, err := d.owner.Queue.LastVersion(id)
		if err != nil {
			return err
		}
		doc, err := d.document(ctx, last.DocumentID)
		if err != nil {
			return err
		}
		if doc.Status == review.Revoked {
			o.Revocation = &doc.Revocations[len(doc.Revocations)-1]
		}
	}
	return cli.Print(d.App, o, outcomeText)
}

// document is what the bank has, or had, under a document id.
type document struct {
	DocumentID string `json:"document_id"`
	// Status is empty if the bank never had the document.
	Status      review.Status `json:"status"`
	Text        string        `json:"text,omitempty"`
	ApprovedBy  string        `json:"approved_by,omitempty"`
	ApprovedAt  time.Time     `json:"approved_at,omitzero"`
	Revocations []bank.Record `json:"revocations,omitempty"`
}

func (d *desk) document(ctx context.Context, documentID string) (document, error) {
	doc := document{DocumentID: documentID}
	err := d.owner.Bank.Read(ctx, func(v *bank.View) error {
		all, err := v.Revocations(ctx)
		if err != nil {
			return err
		}
		doc.Revocations = slices.DeleteFunc(all, func(r bank.Record) bool { return r.DocumentID != documentID })
		e, err := v.Get(ctx, documentID)
		switch {
		case e != nil:
			doc.Status, doc.Text, doc.ApprovedBy, doc.ApprovedAt = review.Approved, e.Text, e.ApprovedBy, e.ApprovedAt
		case len(doc.Revocations) > 0:
			doc.Status = review.Revoked
		}
		return err
	})
	if errors.Is(err, bank.ErrNoBank) {
		return doc, nil
	}
	return doc, err
}

// showDocument shows a document's newest pending entry, or else what the bank has of it, or else its last decision.
func (d *desk) showDocument(ctx context.Context, documentID string, noSuchID error) error {
	l, err := d.owner.Queue.List()
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(l.Entries) {
		if e.DocumentID == documentID {
			return d.showEntry(ctx, e.ID)
		}
	}
	doc, err := d.document(ctx, documentID)
	if err != nil {
		return err
	}
	if doc.Status != "" {
		return printLines(d, doc, newPage(os.Stdout).document(doc))
	}
	decisions, _, err := d.owner.Queue.Decisions()
	if err != nil {
		return err
	}
	for _, decision := range slices.Backward(decisions) {
		if documentID != "" && decision.DocumentID == documentID {
			return d.showDecision(ctx, decision.ID)
		}
	}
	return fmt.Errorf("%w, or a document's whole id", noSuchID)
}

func (p page) document(doc document) []string {
	state := "It is not in the bank."
	if doc.Status == review.Approved {
		state = fmt.Sprintf("In the bank: approved by %s on %s", doc.ApprovedBy, doc.ApprovedAt.Format(time.DateOnly))
	}
	lines := slices.Concat(p.line(bold, doc.DocumentID), p.line(plain, state), p.revocations(doc.Revocations))
	if doc.Text == "" {
		return lines
	}
	return slices.Concat(lines, blank, p.block(plain, margin, doc.Text))
}
