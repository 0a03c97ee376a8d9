package admit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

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
	if err := e.Check(o.Screen); err != nil && !errors.As(err, &c.Refusals) {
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
		err = nil
	}
	return c, err
}

// Approve admits exactly what the case showed. If the queue's file or the entry that
// it replaces has changed since, nothing is admitted. Doing it twice admits one entry.
func (o Owner) Approve(ctx context.Context, shown Case) (d review.Decision, err error) {
	err = o.alone(ctx, func() error {
		e, err := o.Queue.Get(shown.ID)
		if errors.Is(err, fs.ErrNotExist) {
			if d, err = o.already(shown.ID, review.Approved); err != nil {
				return err
			}
			return o.checkUnrevoked(ctx, d)
		}
		if err == nil {
			err = e.Check(o.Screen)
		}
		if err == nil {
			err = o.Write(ctx, func(c *Change) error { return admit(ctx, c, e, shown.Replaces) })
		}
		if err != nil {
			return fmt.Errorf("nothing was approved: %w", err)
		}
		d, err = o.settle(review.Decision{ID: e.ID, Status: review.Approved, DocumentID: e.DocumentID})
		return err
	})
	return d, err
}

func admit(ctx context.Context, c *Change, e review.Entry, replaces *bank.Entry) error {
	switch current, err := c.Get(ctx, e.DocumentID); {
	case err != nil:
		return err
	case current != nil && current.Text == e.Text():
		return nil // an earlier try got this far
	case current != nil && (replaces == nil || replaces.Record != current.Record):
		return fault.Refused.Errorf("the bank's entry %s has changed since this one was shown; look at it again", e.DocumentID)
	}
	return c.Admit(ctx, e.DocumentID, e.Text())
}

func (o Owner) checkUnrevoked(ctx context.Context, d review.Decision) error {
	return o.Bank.Read(ctx, func(v *bank.View) error {
		current, err := v.Get(ctx, d.DocumentID)
		if current == nil && err == nil {
			return fault.BadRequest.Errorf("%s was approved and has been revoked since; to have it back, propose it again", d.DocumentID)
		}
		return err
	})
}

// already returns the decision on an entry that has left the queue, if it is the wanted one.
func (o Owner) already(id string, want review.Status) (review.Decision, error) {
	d, err := o.Queue.Decision(id)
	switch {
	case err != nil || d.Status == want:
		return d, err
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
	err = o.alone(ctx, func() error {
		switch e, getErr := o.Queue.Get(id); {
		case errors.Is(getErr, fs.ErrNotExist):
			d, err = o.already(id, review.Rejected)
		case errors.Is(getErr, statedb.ErrNewer):
			err = getErr
		case getErr != nil:
			// No decision is kept, since the true entry of this id was never seen.
			d, err = review.Decision{ID: id, Status: review.Rejected, Reason: "damaged", Operator: o.Operator}, o.remove(id)
		default:
			if err = o.checkUnadmitted(ctx, e); err == nil {
				d, err = o.settle(review.Decision{ID: id, Status: review.Rejected, Reason: reason})
			}
		}
		return err
	})
	return d, err
}

// checkUnadmitted keeps an approval that was cut off from looking undone.
func (o Owner) checkUnadmitted(ctx context.Context, e review.Entry) error {
	return o.Bank.Read(ctx, func(v *bank.View) error {
		current, err := v.Get(ctx, e.DocumentID)
		if current != nil && current.Text == e.Text() {
			return fault.BadRequest.Errorf("this text is in the bank already; approve it to clear the queue, or revoke %s first", e.DocumentID)
		}
		return err
	})
}

// Edit puts the reviewer's version in an entry's place, if it passes the checks, and returns its id.
func (o Owner) Edit(ctx context.Context, e review.Entry, edited review.Proposal) (string, error) {
	edited.Thread = e.Thread
	edited = edited.Tidy()
	if err := edited.Check(o.Screen); err != nil || edited.ID() == e.ID {
		return e.ID, err
	}
	return edited.ID(), o.alone(ctx, func() error {
		err := o.Queue.Put(edited)
		if err == nil {
			_, err = o.settle(review.Decision{ID: e.ID, Status: review.Rejected, Reason: "edited into " + edited.ID()})
		}
		return err
	})
}

// settle records a decision, and only then removes the entry.
func (o Owner) settle(d review.Decision) (review.Decision, error) {
	d.Format, d.Operator, d.Time = review.Format, o.Operator, time.Now().UTC().Truncate(time.Second)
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
	return errors.Join(os.RemoveAll(o.Queue.Path(id)), durable.SyncDir(o.Queue.Dir))
}

// makeDir makes a folder that the worker can read, whatever the umask. One that exists is left as it is.
func makeDir(dir string) error {
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return fmt.Errorf("%s is not a folder; remove it", dir)
	} else if err == nil {
		return nil
	}
	return errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755))
}
