package admit

import (
	"context"
	"errors"

	"genie/bank"
	"genie/internal/agentqueue"
	"genie/internal/fault"
	"genie/review"
)

// Case is all that a reviewer should see of an entry.
type Case struct {
	review.Entry
	Text     string          `json:"text"`
	Refusals review.Refusals `json:"refusals,omitempty"`
	// Malformed says why an entry of genie-agent, whose limits are wider, needs an edit before it can be approved.
	Malformed string         `json:"malformed,omitempty"`
	Doubts    []review.Doubt `json:"doubts,omitempty"`
	Replaces  *bank.Entry    `json:"replaces,omitempty"`
	Similar   []bank.Entry   `json:"similar"`
	// NearDuplicates has the document ids of those in Similar that say the same as this entry.
	NearDuplicates []string `json:"near_duplicates,omitempty"`
	// Revocations are those of this document, the oldest first.
	Revocations []bank.Record `json:"revocations,omitempty"`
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
	if err := o.screen(&c); err != nil {
		return Case{}, err
	}
	err = o.Bank.Read(ctx, func(v *bank.View) error { return c.compare(ctx, v) })
	if errors.Is(err, bank.ErrNoBank) {
		return c, nil
	}
	return c, err
}

// screen notes what the checks make of a case.
func (o Owner) screen(c *Case) error {
	err := c.Check(o.Screen)
	refusals, refused := errors.AsType[review.Refusals](err)
	switch {
	case refused:
		c.Refusals = refusals
	case err != nil && agentqueue.IsID(c.ID):
		c.Malformed = err.Error()
		return nil
	case err != nil:
		return fault.Refused.Errorf("%s is damaged: %w; reject it", o.Queue.Path(c.ID), err)
	}
	c.Doubts, err = c.Proposal.Doubts(o.Screen)
	return err
}

// compare notes what the bank has, and once had, on the case's subject.
func (c *Case) compare(ctx context.Context, v *bank.View) error {
	similar, err := v.Similar(ctx, bank.Entry{DocumentID: c.DocumentID, Text: c.Text}, maxSimilar)
	if err != nil {
		return err
	}
	for _, e := range similar {
		c.Similar = append(c.Similar, e)
		if bank.NearDuplicate(c.Text, e.Text) {
			c.NearDuplicates = append(c.NearDuplicates, e.DocumentID)
		}
	}
	revocations, err := v.Revocations(ctx)
	if err != nil {
		return err
	}
	for _, r := range revocations {
		if r.DocumentID == c.DocumentID {
			c.Revocations = append(c.Revocations, r)
		}
	}
	c.Replaces, err = v.Get(ctx, c.DocumentID)
	return err
}
