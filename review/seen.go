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
		return Refusals{{Rule: "already-rejected", Field: "the whole entry"}}
	}
	// It was approved once, but may have been revoked or replaced since.
	var current *bank.Entry
	// A bank that cannot be read is no reason to lose a proposal.
	_ = in.Bank.Read(ctx, func(v *bank.View) (err error) {
		current, err = v.Get(ctx, p.DocumentID)
		return err
	})
	if current != nil && current.Text == p.Text() {
		return Refusals{{Rule: "already-approved", Field: "the whole entry"}}
	}
	return nil
}
