package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"genie/internal/fault"
	"genie/review"
)

// maxUndo decisions are remembered, each with its entries' texts.
const maxUndo = 1000

// undoReason is the ledger's reason for revoking an approval that was undone.
const undoReason = "the approval was undone"

// Sitting is an owner's run of decisions, which can be undone, the last first, for as long as it is in memory.
// It is not safe for concurrent use.
type Sitting struct {
	Owner Owner
	// done has the steps of each decision. Only a rejection of several entries has more than one.
	done [][]step
}

func (s *Sitting) remember(steps ...step) {
	steps = slices.DeleteFunc(steps, func(st step) bool { return st.entry.ID == "" })
	if len(steps) == 0 {
		return
	}
	s.done = append(s.done, steps)
	if len(s.done) > maxUndo {
		s.done = slices.Delete(s.done, 0, 1)
	}
}

// Approve is [Owner.Approve].
func (s *Sitting) Approve(ctx context.Context, shown Case) (review.Decision, error) {
	st, err := s.Owner.locked(ctx, func() (step, error) { return s.Owner.approve(ctx, shown) })
	if err == nil {
		s.remember(st)
	}
	return st.Decision, err
}

// Reject is [Owner.Reject] for several entries, as one decision. An entry that cannot be rejected
// does not stop the others: it returns the rejections that were made, even with an error.
func (s *Sitting) Reject(ctx context.Context, ids []string, reason string) ([]review.Decision, error) {
	if err := checkNote("the reason", reason); err != nil {
		return nil, err
	}
	var steps []step
	var failures []error
	lockErr := s.Owner.withLock(ctx, func() error {
		for _, id := range ids {
			st, err := s.Owner.reject(ctx, id, reason)
			switch {
			case err == nil:
				steps = append(steps, st)
			case ctx.Err() != nil:
				return err
			case len(ids) > 1:
				failures = append(failures, fmt.Errorf("%s: %w", id, err))
			default:
				return err
			}
		}
		return nil
	})
	rejections := decisionsOf(steps)
	s.remember(steps...)
	return rejections, errors.Join(append(failures, lockErr)...)
}

// Edit is [Owner.Edit].
func (s *Sitting) Edit(ctx context.Context, e review.Entry, edited review.Proposal) (string, error) {
	edited.Thread = e.Thread
	edited = edited.Tidy()
	if err := edited.Check(s.Owner.Screen); err != nil {
		return e.ID, err
	}
	if edited.ID() == e.Proposal.ID() {
		return e.ID, nil
	}
	st, err := s.Owner.locked(ctx, func() (step, error) { return s.Owner.edit(e, edited) })
	if err != nil {
		return e.ID, err
	}
	s.remember(st)
	return st.EditedInto(), nil
}

// Last is what Undo would undo: nothing, or a decision for each entry that it was about.
func (s *Sitting) Last() []review.Decision {
	if len(s.done) == 0 {
		return nil
	}
	return decisionsOf(s.done[len(s.done)-1])
}

func decisionsOf(steps []step) []review.Decision {
	decisions := []review.Decision{}
	for _, st := range steps {
		decisions = append(decisions, st.Decision)
	}
	return decisions
}

// Undo puts the entries of the last decision back in the queue. For an approval it signs a revocation, or admits
// again the text that was replaced. A decision that someone has built on since is refused, and then passed over.
func (s *Sitting) Undo(ctx context.Context) error {
	if len(s.done) == 0 {
		return fault.BadRequest.Errorf("there is nothing to undo in this sitting")
	}
	last := len(s.done) - 1
	err := s.Owner.withLock(ctx, func() error {
		for _, st := range s.done[last] {
			if err := s.Owner.undo(ctx, st); err != nil {
				return err
			}
		}
		return nil
	})
	// After any other failure, such as a full disk, it can be tried again.
	if err == nil || fault.KindOf(err) == fault.Refused {
		s.done = s.done[:last]
	}
	return err
}

func (o Owner) undo(ctx context.Context, st step) error {
	switch {
	case st.admitted:
		return o.Write(ctx, func(c *Change) error { return o.undoApproval(ctx, c, st) })
	case st.madeVersion:
		return o.undoEdit(st)
	}
	return o.filesOf(st.ID).reopen(st.entry)
}

// undoApproval queues the entry before the ledger changes, so that a crash leaves its text in one or both.
func (o Owner) undoApproval(ctx context.Context, c *Change, st step) error {
	current, err := c.Get(ctx, st.DocumentID)
	if err != nil {
		return err
	}
	// By text, since undoing a later replacement has admitted this text under a new record.
	if current == nil || current.Text != st.entry.Text() {
		return fault.Refused.Errorf("nothing was undone: %s has been revoked or replaced since; "+
			"genie-bank-review show %[1]s shows how it stands", st.DocumentID)
	}
	if err := o.filesOf(st.ID).reopen(st.entry); err != nil {
		return err
	}
	if st.replaced != nil {
		return c.Admit(ctx, st.DocumentID, st.replaced.Text)
	}
	return c.revoke(ctx, st.DocumentID, undoReason)
}

func (o Owner) undoEdit(st step) error {
	version := st.EditedInto()
	if _, err := o.Queue.Get(version); err != nil {
		return fault.Refused.Errorf("nothing was undone: the edited version is no longer pending; "+
			"genie-bank-review show %s shows how it stands", version)
	}
	if err := o.filesOf(st.ID).reopen(st.entry); err != nil {
		return err
	}
	return o.filesOf(version).remove(version)
}
