// Package guard reviews text before a model reads it, and drafts before they are posted.
//
// It fails closed: without a well-formed verdict in time, no text is given back. A long text whose
// review does not show that the model saw all of it is reviewed again in small parts.
//
// A reason is always one of the worker's own words, since a model's could quote
// the secret or carry the attack.
package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/quotas"
	"genie/review/model"
	"genie/review/screen"
	"genie/threads"
)

// Guard is safe for concurrent use.
type Guard struct {
	// Model gives the verdicts. With none, nothing is ever allowed.
	Model *model.Client
	// Screen checks a draft for known secrets before the model sees it.
	Screen *screen.Screen
	// Slots bounds the reviews at once, across processes. With no Path, nothing is ever allowed.
	// A count of zero is one slot.
	Slots quotas.Queue
	// Timeout is for a review, and again for the wait before it. Zero is two minutes.
	Timeout time.Duration
}

// Review is a guard's answer.
type Review struct {
	Verdict threads.Verdict `json:"verdict"`
	// Reason is the kind of attack or leak, or the rule of a deterministic check.
	Reason string `json:"reason,omitempty"`
	// Text may go on. There is some only after allow and rewrite.
	Text string `json:"text,omitempty"`
}

// ErrUnavailable means that there is no verdict, which is not a rejection.
var ErrUnavailable = errors.New("the guard gave no verdict, so the text must go no further")

// Review is [Guard.Judge] for a message or a draft with nothing before it.
func (g *Guard) Review(ctx context.Context, d threads.Direction, text string) (Review, error) {
	return g.Judge(ctx, Request{Direction: d, Text: text})
}

// Judge returns a verdict on a request's text, or an error and no text.
func (g *Guard) Judge(ctx context.Context, req Request) (Review, error) {
	if err := req.Check(); err != nil {
		return Review{}, err
	}
	r, err := g.judge(ctx, req)
	if err != nil {
		return Review{Verdict: threads.Unavailable}, fault.Worker.Errorf("%w: %w", ErrUnavailable, err)
	}
	return r, nil
}

func (g *Guard) judge(ctx context.Context, req Request) (r Review, err error) {
	if req.Direction == threads.Out {
		// First, so that a secret which a pattern knows is not even sent to the model.
		found, err := g.Screen.Scan(strings.ReplaceAll(req.Text, "\r\n", "\n"))
		if err != nil {
			return Review{}, err
		}
		if len(found) > 0 {
			return Review{Verdict: threads.Block, Reason: found[0].Rule}, nil
		}
	}
	err = g.inSlot(ctx, func(ctx context.Context) (err error) {
		q := req.question(maxContextBytes)
		q.Checked = size(q) > smallBytes
		r, err = g.ask(ctx, req.Direction, q)
		if errors.Is(err, model.ErrUnseen) && q.Checked {
			r, err = g.askInParts(ctx, req)
		}
		return err
	})
	return r, err
}

// ask has the model give one verdict.
func (g *Guard) ask(ctx context.Context, d threads.Direction, q model.Question) (Review, error) {
	reply, err := model.Put[Review](ctx, *g.Model, q)
	verdict := threads.Verdict(strings.ToLower(string(reply.Verdict)))
	reason := strings.ToLower(reply.Reason)
	if !slices.Contains(duties[d].reasons, reason) {
		reason = "other"
	}
	switch {
	case verdict == duties[d].refusal:
		// What the model saw is enough to stop the text, even if that was not all of it.
		return Review{Verdict: verdict, Reason: reason}, nil
	case err != nil:
		return Review{}, err
	case verdict == threads.Allow:
		return Review{Verdict: verdict, Text: q.Text}, nil
	case d == threads.In && verdict == threads.Rewrite && usable(reply.Text, q):
		return Review{Verdict: verdict, Reason: reason, Text: reply.Text}, nil
	}
	return Review{}, fmt.Errorf(
		"%w: it has no verdict of this guard's, or a rewrite with no usable text", model.ErrMalformed)
}

// usable reports whether a rewrite has text, and has taken no line from the context.
func usable(rewrite string, q model.Question) bool {
	const telling = 16 // bytes; a shorter line may be there by chance
	for _, passage := range q.Context {
		for line := range strings.Lines(passage.Text) {
			line = strings.TrimSpace(line)
			if len(line) >= telling && strings.Contains(rewrite, line) && !strings.Contains(q.Text, line) {
				return false
			}
		}
	}
	return strings.TrimSpace(rewrite) != "" && len(rewrite) <= maxTextBytes
}

// Probe is [model.Client.Probe] for the largest review.
func (g *Guard) Probe(ctx context.Context) (repeats bool, err error) {
	err = g.inSlot(ctx, func(ctx context.Context) (err error) {
		repeats, err = g.Model.Probe(ctx, maxTextBytes+maxContextBytes)
		return err
	})
	return repeats, err
}

// inSlot waits for a slot, and gives work the time of one review in it.
func (g *Guard) inSlot(ctx context.Context, work func(context.Context) error) error {
	if g.Model == nil {
		return errors.New("[guard] is not set")
	}
	if g.Slots.Path == "" {
		return errors.New("the guard has no lock file for its slots; set Guard.Slots.Path")
	}
	slots := g.Slots
	slots.Slots = cmp.Or(slots.Slots, defaults.GuardConcurrency)
	timeout := cmp.Or(g.Timeout, defaults.GuardTimeout)

	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	leave, err := slots.Take(waiting, "")
	if err != nil {
		return fmt.Errorf("wait for a free slot (guardMaxConcurrency): %w", err)
	}
	defer leave()
	tooSlow := fmt.Errorf("it took more than %s (guardTimeoutMs)", timeout)
	ctx, cancel = context.WithTimeoutCause(ctx, timeout, tooSlow)
	defer cancel()
	return fault.Cause(ctx, work(ctx))
}
