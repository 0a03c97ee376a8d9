package admit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"genie/bank"
	"genie/internal/agentqueue"
	"genie/internal/fault"
	"genie/review"
)

// step is a decision together with what it takes to undo it, which is kept nowhere else.
type step struct {
	review.Decision
	// entry has no id if the decision changed nothing that could be put back.
	entry review.Entry
	// admitted is set if an approval changed the bank, and replaced is the entry that it ended.
	admitted bool
	replaced *bank.Entry
	// madeVersion is set if an edit added its result to the queue.
	madeVersion bool
}

// Approve admits exactly what the case showed. If the queue's file or the entry that
// it replaces has changed since, nothing is admitted. Doing it twice admits one entry.
func (o Owner) Approve(ctx context.Context, shown Case) (review.Decision, error) {
	s, err := o.locked(ctx, func() (step, error) { return o.approve(ctx, shown) })
	return s.Decision, err
}

func (o Owner) locked(ctx context.Context, decide func() (step, error)) (s step, err error) {
	err = o.withLock(ctx, func() (err error) {
		s, err = decide()
		return err
	})
	return s, err
}

func (o Owner) approve(ctx context.Context, shown Case) (step, error) {
	fail := func(err error) (step, error) { return step{}, fmt.Errorf("nothing was approved: %w", err) }
	e, err := o.Queue.Get(shown.ID)
	if errors.Is(err, fs.ErrNotExist) {
		d, err := o.earlierApproval(ctx, shown.ID)
		return step{Decision: d}, err
	}
	if err != nil {
		return fail(err)
	}
	// Any other id is a hash of the text, which Get has checked.
	if agentqueue.IsID(e.ID) && e.Proposal.ID() != shown.Proposal.ID() {
		return fail(fault.Refused.Errorf("%s has changed since it was shown; look at it again", e.ID))
	}
	if err := e.Check(o.Screen); err != nil {
		return fail(err)
	}
	if err := o.filesOf(e.ID).prepare(e.ID, review.Approved); err != nil {
		return fail(err)
	}
	s := step{entry: e}
	if err := o.Write(ctx, func(c *Change) error { return s.admit(ctx, c, shown.Replaces) }); err != nil {
		return fail(err)
	}
	s.Decision, err = o.settle(review.Decision{ID: e.ID, Status: review.Approved, DocumentID: e.DocumentID})
	if err != nil {
		return s, fmt.Errorf("%s is in the bank, but still in the queue: %w; approve it again to clear it",
			e.DocumentID, err)
	}
	return s, nil
}

// admit adds the step's entry to the ledger, in place of the one that the owner saw there.
func (s *step) admit(ctx context.Context, c *Change, seen *bank.Entry) error {
	e := s.entry
	current, err := c.Get(ctx, e.DocumentID)
	switch {
	case err != nil:
		return err
	case current != nil && current.Text == e.Text():
		return nil // an earlier try got this far
	case current != nil && (seen == nil || seen.Record != current.Record):
		return fault.Refused.Errorf("the bank's entry %s has changed since this one was shown; look at it again",
			e.DocumentID)
	}
	if err := c.Admit(ctx, e.DocumentID, e.Text()); err != nil {
		return err
	}
	s.admitted = true
	s.replaced = current
	return nil
}

// earlierApproval returns the approval of an entry that has left the queue, unless it has been revoked.
func (o Owner) earlierApproval(ctx context.Context, id string) (review.Decision, error) {
	d, err := o.earlierDecision(id, review.Approved)
	if err != nil {
		return d, err
	}
	current, err := currentEntry(ctx, o.Bank, d.DocumentID)
	switch {
	case err != nil || current != nil:
		return d, err
	case agentqueue.IsID(id):
		return d, fault.BadRequest.Errorf("%s is in approved/ but not in the bank: it was revoked, or genie-agent's "+
			"own reviewer approved it; to admit it, move its file back to pending/", id)
	}
	return d, fault.BadRequest.Errorf("%s was approved and has been revoked since; "+
		"to have it back, propose it again", d.DocumentID)
}

// earlierDecision returns the decision on an entry that has left the queue, if it is the wanted one.
func (o Owner) earlierDecision(id string, want review.Status) (review.Decision, error) {
	d, err := o.Queue.Decision(id)
	switch {
	case err != nil:
		return d, err
	case d.Status == want:
		return d, nil
	case d.Status == "":
		return d, fault.BadRequest.Errorf("the entry %s is no longer in the queue", id)
	case d.Status == review.Edited:
		return d, fault.BadRequest.Errorf("the entry %s was edited by %s; decide on %s, which took its place",
			id, d.Operator, d.EditedInto())
	}
	return d, fault.BadRequest.Errorf("the entry %s was already %s by %s", id, d.Status, d.Operator)
}

// Reject takes an entry, or a damaged file, out of the queue. Its text is not kept,
// except in a queue of genie-agent, which keeps what it refuses. A file that cannot be read is left where it is.
func (o Owner) Reject(ctx context.Context, id, reason string) (review.Decision, error) {
	if err := checkNote("the reason", reason); err != nil {
		return review.Decision{}, err
	}
	s, err := o.locked(ctx, func() (step, error) { return o.reject(ctx, id, reason) })
	return s.Decision, err
}

func (o Owner) reject(ctx context.Context, id, reason string) (step, error) {
	e, err := o.Queue.Get(id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		d, err := o.earlierDecision(id, review.Rejected)
		return step{Decision: d}, err
	case fault.KindOf(err) == fault.Refused: // it is damaged
		// No decision is kept, since the true entry of this id was never seen.
		d := review.Decision{ID: id, Status: review.Rejected, Reason: "damaged", Operator: o.Operator}
		return step{Decision: d}, o.filesOf(id).discard(id)
	case err != nil:
		return step{}, err
	}
	if err := o.checkUnadmitted(ctx, e); err != nil {
		return step{}, err
	}
	if err := o.filesOf(id).prepare(id, review.Rejected); err != nil {
		return step{}, err
	}
	d, err := o.settle(o.rejection(e, reason))
	return step{Decision: d, entry: e}, err
}

// rejection names the document, for the list of decisions, unless the name might be a secret.
func (o Owner) rejection(e review.Entry, reason string) review.Decision {
	d := review.Decision{ID: e.ID, Status: review.Rejected, Reason: reason}
	nameAlone := review.Proposal{DocumentID: e.DocumentID, Title: "-", Problem: "-", Solution: "-"}
	if nameAlone.Check(o.Screen) == nil {
		d.DocumentID = e.DocumentID
	}
	return d
}

// checkUnadmitted keeps an approval that was cut off from looking undone.
func (o Owner) checkUnadmitted(ctx context.Context, e review.Entry) error {
	current, err := currentEntry(ctx, o.Bank, e.DocumentID)
	if err != nil {
		return err
	}
	if current != nil && current.Text == e.Text() {
		return fault.BadRequest.Errorf("this text is in the bank already; "+
			"approve it to clear the queue, or revoke %s first", e.DocumentID)
	}
	return nil
}

// Edit puts the reviewer's version in an entry's place, if it passes the checks, and returns its id.
func (o Owner) Edit(ctx context.Context, e review.Entry, edited review.Proposal) (string, error) {
	return (&Sitting{Owner: o}).Edit(ctx, e, edited)
}

func (o Owner) edit(e review.Entry, edited review.Proposal) (step, error) {
	// Or the edit would overwrite the record of another reviewer's decision.
	if _, err := o.Queue.Get(e.ID); err != nil {
		return step{}, err
	}
	if err := o.filesOf(e.ID).prepare(e.ID, review.Edited); err != nil {
		return step{}, err
	}
	id, existed, err := o.filesOf(e.ID).addVersion(e, edited)
	if err != nil {
		return step{}, err
	}
	d, err := o.settle(o.rejection(e, "edited into "+id))
	d.Status = review.Edited
	return step{Decision: d, entry: e, madeVersion: !existed}, err
}

// settle completes a decision and records it.
func (o Owner) settle(d review.Decision) (review.Decision, error) {
	d.Format = review.Format
	d.Operator = o.Operator
	d.Time = now()
	return d, o.filesOf(d.ID).settle(d)
}
