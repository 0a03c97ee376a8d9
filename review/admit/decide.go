package admit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"genie/bank"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/quotas/statedb"
	"genie/review"
)

// Case is all that a reviewer should see of an entry.
type Case struct {
	review.Entry
	Text     string          `json:"text"`
	Refusals review.Refusals `json:"refusals,omitempty"`
	Replaces *bank.Entry     `json:"replaces,omitempty"`
	Similar  []bank.Entry    `json:"similar"`
}

// maxSimilar entries are shown beside one under review.
const maxSimilar = 3

// Open reads a pending entry, checks it again, and sets it beside the bank.
func (o Owner) Open(ctx context.Context, id string) (Case, error) {
	e, err := o.Queue.Get(id)
	if err != nil {
		return Case{}, err
	}
	c := Case{Entry: e, Text: e.Text(), Similar: []bank.Entry{}}
	err = e.Check(o.Screen)
	if refusals, ok := errors.AsType[review.Refusals](err); ok {
		c.Refusals = refusals
	} else if err != nil {
		return Case{}, fault.Refused.Errorf("%s is damaged: %w; reject it", o.Queue.Path(id), err)
	}
	err = o.Bank.Read(ctx, func(v *bank.View) error {
		similar, err := v.Search(ctx, e.DocumentID+" "+e.Title, maxSimilar+1)
		if err != nil {
			return err
		}
		for _, s := range similar {
			if s.DocumentID != e.DocumentID && len(c.Similar) < maxSimilar {
				c.Similar = append(c.Similar, s)
			}
		}
		c.Replaces, err = v.Get(ctx, e.DocumentID)
		return err
	})
	if errors.Is(err, bank.ErrNoBank) {
		return c, nil
	}
	return c, err
}

// Approve admits exactly what the case showed. If the queue's file or the entry that
// it replaces has changed since, nothing is admitted. Doing it twice admits one entry.
func (o Owner) Approve(ctx context.Context, shown Case) (d review.Decision, err error) {
	err = o.withLock(ctx, func() (err error) {
		d, err = o.approve(ctx, shown)
		return err
	})
	return d, err
}

func (o Owner) approve(ctx context.Context, shown Case) (review.Decision, error) {
	fail := func(err error) (review.Decision, error) {
		return review.Decision{}, fmt.Errorf("nothing was approved: %w", err)
	}
	e, err := o.Queue.Get(shown.ID)
	if errors.Is(err, fs.ErrNotExist) {
		return o.earlierApproval(ctx, shown.ID)
	}
	if err != nil {
		return fail(err)
	}
	if err := e.Check(o.Screen); err != nil {
		return fail(err)
	}
	if err := o.Write(ctx, func(c *Change) error { return admit(ctx, c, e, shown.Replaces) }); err != nil {
		return fail(err)
	}
	return o.settle(review.Decision{ID: e.ID, Status: review.Approved, DocumentID: e.DocumentID})
}

func admit(ctx context.Context, c *Change, e review.Entry, replaces *bank.Entry) error {
	current, err := c.Get(ctx, e.DocumentID)
	switch {
	case err != nil:
		return err
	case current != nil && current.Text == e.Text():
		return nil // an earlier try got this far
	case current != nil && (replaces == nil || replaces.Record != current.Record):
		return fault.Refused.Errorf("the bank's entry %s has changed since this one was shown; look at it again",
			e.DocumentID)
	}
	return c.Admit(ctx, e.DocumentID, e.Text())
}

// earlierApproval returns the approval of an entry that has left the queue, unless it has been revoked.
func (o Owner) earlierApproval(ctx context.Context, id string) (review.Decision, error) {
	d, err := o.earlierDecision(id, review.Approved)
	if err != nil {
		return d, err
	}
	current, err := currentEntry(ctx, o.Bank, d.DocumentID)
	if err != nil {
		return d, err
	}
	if current == nil {
		return d, fault.BadRequest.Errorf("%s was approved and has been revoked since; "+
			"to have it back, propose it again", d.DocumentID)
	}
	return d, nil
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
	}
	return d, fault.BadRequest.Errorf("the entry %s was already %s by %s", id, d.Status, d.Operator)
}

// Reject takes an entry, or a damaged file, out of the queue. Its text is not kept.
func (o Owner) Reject(ctx context.Context, id, reason string) (d review.Decision, err error) {
	if err := checkNote("the reason", reason); err != nil {
		return d, err
	}
	err = o.withLock(ctx, func() (err error) {
		d, err = o.reject(ctx, id, reason)
		return err
	})
	return d, err
}

func (o Owner) reject(ctx context.Context, id, reason string) (review.Decision, error) {
	e, err := o.Queue.Get(id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return o.earlierDecision(id, review.Rejected)
	case errors.Is(err, statedb.ErrNewer):
		return review.Decision{}, err
	case err != nil:
		// No decision is kept, since the true entry of this id was never seen.
		d := review.Decision{ID: id, Status: review.Rejected, Reason: "damaged", Operator: o.Operator}
		return d, o.remove(id)
	}
	if err := o.checkUnadmitted(ctx, e); err != nil {
		return review.Decision{}, err
	}
	return o.settle(review.Decision{ID: id, Status: review.Rejected, Reason: reason})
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
	edited.Thread = e.Thread
	edited = edited.Tidy()
	if err := edited.Check(o.Screen); err != nil {
		return e.ID, err
	}
	id := edited.ID()
	if id == e.ID {
		return id, nil
	}
	return id, o.withLock(ctx, func() error {
		if err := o.Queue.Put(edited); err != nil {
			return err
		}
		_, err := o.settle(review.Decision{ID: e.ID, Status: review.Rejected, Reason: "edited into " + id})
		return err
	})
}

// settle records a decision, and only then removes the entry.
func (o Owner) settle(d review.Decision) (review.Decision, error) {
	d.Format = review.Format
	d.Operator = o.Operator
	d.Time = now()
	decided := o.Queue.Decided()
	if err := makeDir(decided.Dir); err != nil {
		return d, err
	}
	if err := durable.WriteJSON(decided.Path(d.ID), d); err != nil {
		return d, err
	}
	return d, o.remove(d.ID)
}

func (o Owner) remove(id string) error {
	if err := os.RemoveAll(o.Queue.Path(id)); err != nil {
		return err
	}
	return durable.SyncDir(o.Queue.Dir)
}

// makeDir makes a folder that the worker can read, whatever the umask. One that exists is left as it is.
func makeDir(dir string) error {
	if info, err := os.Lstat(dir); err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is not a folder; remove it", dir)
		}
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}
