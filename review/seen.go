package review

import (
	"context"

	"genie/bank"
)

// checkNew spares the owner an entry that they have seen.
func (in Inbox) checkNew(ctx context.Context, p Proposal) error {
	d, err := in.Queue.Decision(p.ID())
	switch {
	case err != nil:
		return err
	case d.Status == "":
		return nil
	case d.Status == Rejected:
		return seenAs("already-rejected")
	case d.Status == Edited:
		return in.checkEdited(ctx, p.ID())
	}
	// It was approved once, but may have been revoked or replaced since.
	if current := in.current(ctx, p.DocumentID); current != nil && current.Text == p.Text() {
		return seenAs("already-approved")
	}
	return nil
}

// checkEdited refuses the original of an edit, unless the owner's version has been revoked or lost.
func (in Inbox) checkEdited(ctx context.Context, id string) error {
	last, err := in.Queue.LastVersion(id)
	switch {
	case err != nil:
		return err
	case last.ID == id: // the owner edited it back, and it waits
		return nil
	case last.Status == Rejected:
		return seenAs("already-rejected")
	case last.Status == Pending:
		return seenAs("already-edited")
	case last.Status == Approved && in.current(ctx, last.DocumentID) != nil:
		return seenAs("already-edited-and-approved")
	}
	return nil
}

func seenAs(rule string) Refusals { return Refusals{{Rule: rule, Field: "the whole entry"}} }

func (in Inbox) current(ctx context.Context, documentID string) (e *bank.Entry) {
	// A bank that cannot be read is no reason to lose a proposal.
	_ = in.Bank.Read(ctx, func(v *bank.View) (err error) {
		e, err = v.Get(ctx, documentID)
		return err
	})
	return e
}
