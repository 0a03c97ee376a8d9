package desk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"genie/bank"
	"genie/review"
)

// Document is what the bank has, or had, under a document id.
type Document struct {
	DocumentID string `json:"document_id"`
	// Status is empty if the bank never had the document.
	Status      review.Status `json:"status"`
	Text        string        `json:"text,omitempty"`
	ApprovedBy  string        `json:"approved_by,omitempty"`
	ApprovedAt  time.Time     `json:"approved_at,omitzero"`
	Revocations []bank.Record `json:"revocations,omitempty"`
}

// ReadDocument takes a missing bank for an empty one.
func ReadDocument(ctx context.Context, b bank.Bank, documentID string) (Document, error) {
	doc := Document{DocumentID: documentID}
	err := b.Read(ctx, func(v *bank.View) error {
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

// Lines lays the document out for out, which may be a terminal.
func (doc Document) Lines(out *os.File) []string {
	p := newPage(out)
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
