package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

func (p *program) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show {ID | DOCUMENT_ID}",
		Short: "Show an entry as recall would return it, beside what it would replace",
		Args:  cobra.ExactArgs(1),
		RunE: p.run(reads, func(ctx context.Context, args []string) error {
			id, err := p.owner.Queue.Resolve(args[0])
			if fault.KindOf(err) == fault.BadRequest {
				return p.showDocument(ctx, strings.ToLower(args[0]), err)
			}
			if err != nil {
				return err
			}
			return p.showEntry(ctx, id)
		}),
	}
}

func (p *program) showEntry(ctx context.Context, id string) error {
	c, pending, err := p.open(ctx, id)
	if err != nil {
		return err
	}
	if !pending {
		return p.showDecision(ctx, id)
	}
	l, err := p.owner.Queue.List()
	if err != nil {
		return err
	}
	s := desk.NewSheet(c, l.Entries)
	p.noteShown(c.Entry)
	return printLines(p, s, s.Lines(os.Stdout))
}

// printLines is [cli.Print] for lines that the desk has made safe, and may have coloured.
func printLines[T any](p *program, result T, lines []string) error {
	if p.JSON {
		return printable.JSON(p.Stdout(), result)
	}
	_, err := fmt.Fprintln(p.Stdout(), strings.Join(lines, "\n"))
	return err
}

func (p *program) showDecision(ctx context.Context, id string) error {
	decision, err := p.owner.Queue.Decision(id)
	if err != nil {
		return err
	}
	o := desk.OutcomeOf(p.owner.Queue, decision)
	if o.Status == review.Approved || o.EditStatus == review.Approved {
		last, err := p.owner.Queue.LastVersion(id)
		if err != nil {
			return err
		}
		doc, err := desk.ReadDocument(ctx, p.owner.Bank, last.DocumentID)
		if err != nil {
			return err
		}
		if doc.Status == review.Revoked {
			o.Revocation = &doc.Revocations[len(doc.Revocations)-1]
		}
	}
	return cli.Print(p.App, o, desk.Outcome.Text)
}

// showDocument shows a document's newest pending entry, or else what the bank has of it, or else its last decision.
func (p *program) showDocument(ctx context.Context, documentID string, noSuchID error) error {
	l, err := p.owner.Queue.List()
	if err != nil {
		return err
	}
	for _, e := range slices.Backward(l.Entries) {
		if e.DocumentID == documentID {
			return p.showEntry(ctx, e.ID)
		}
	}
	doc, err := desk.ReadDocument(ctx, p.owner.Bank, documentID)
	if err != nil {
		return err
	}
	if doc.Status != "" {
		return printLines(p, doc, doc.Lines(os.Stdout))
	}
	decisions, _, err := p.owner.Queue.Decisions()
	if err != nil {
		return err
	}
	for _, decision := range slices.Backward(decisions) {
		if documentID != "" && decision.DocumentID == documentID {
			return p.showDecision(ctx, decision.ID)
		}
	}
	return fmt.Errorf("%w, or a document's whole id", noSuchID)
}
