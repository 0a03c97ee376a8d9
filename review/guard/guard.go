// Package guard reviews text before a model reads it, and drafts before they are posted.
//
// It fails closed: without a well-formed verdict in time, no text is given back.
// A reason is always one of the worker's own words, since a model's could quote
// the secret or carry the attack.
package guard

import (
	"cmp"
	"context"
	_ "embed" // for the prompts
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/quotas"
	"genie/review/model"
	"genie/review/screen"
	"genie/threads"
)

// maxTextBytes is Matrix's limit on an event. Some servers silently drop what overflows a model's context.
const maxTextBytes = 64 << 10

var (
	//go:embed prompts/in.md
	inPrompt string
	//go:embed prompts/out.md
	outPrompt string
)

// The reasons that each prompt offers the model. Any other becomes "other".
var (
	inReasons  = []string{"override", "impersonation", "extraction", "misuse", "concealment"}
	outReasons = []string{"credential", "private", "personal", "instructions", "solicitation"}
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

// Review returns a verdict, or an error and no text. It takes up to 64 KiB of text.
func (g *Guard) Review(ctx context.Context, d threads.Direction, text string) (Review, error) {
	switch {
	case d != threads.In && d != threads.Out:
		return Review{}, fault.BadRequest.Errorf("the direction is %.40q; give threads.In or threads.Out", d)
	case len(text) > maxTextBytes:
		tooLarge := &textfile.TooLargeError{Limit: maxTextBytes}
		return Review{}, fault.BadRequest.Errorf("the text: %w; have it reviewed in parts", tooLarge)
	case strings.TrimSpace(text) == "":
		return Review{}, fault.BadRequest.Errorf("the text is empty")
	}
	r, err := g.review(ctx, d, text)
	if err != nil {
		return Review{Verdict: threads.Unavailable}, fault.Worker.Errorf("%w: %w", ErrUnavailable, err)
	}
	return r, nil
}

func (g *Guard) review(ctx context.Context, d threads.Direction, text string) (Review, error) {
	prompt, reasons := inPrompt, inReasons
	if d == threads.Out {
		prompt, reasons = outPrompt, outReasons
		// First, so that a secret which a pattern knows is not even sent to the model.
		found, err := g.Screen.Scan(strings.ReplaceAll(text, "\r\n", "\n"))
		if err != nil {
			return Review{}, err
		}
		if len(found) > 0 {
			return Review{Verdict: threads.Block, Reason: found[0].Rule}, nil
		}
	}
	reply, err := g.ask(ctx, prompt, text)
	if err != nil {
		return Review{}, err
	}
	verdict := threads.Verdict(strings.ToLower(string(reply.Verdict)))
	reason := strings.ToLower(reply.Reason)
	if !slices.Contains(reasons, reason) {
		reason = "other"
	}
	usableText := strings.TrimSpace(reply.Text) != "" && len(reply.Text) <= maxTextBytes
	switch {
	case verdict == threads.Allow:
		return Review{Verdict: verdict, Text: text}, nil
	case d == threads.In && verdict == threads.Reject, d == threads.Out && verdict == threads.Block:
		return Review{Verdict: verdict, Reason: reason}, nil
	case d == threads.In && verdict == threads.Rewrite && usableText:
		return Review{Verdict: verdict, Reason: reason, Text: reply.Text}, nil
	}
	return Review{}, fmt.Errorf(
		"%w: it has no verdict of this guard's, or a rewrite with no usable text", model.ErrMalformed)
}

func (g *Guard) ask(ctx context.Context, prompt, text string) (Review, error) {
	if g.Model == nil {
		return Review{}, errors.New("[guard] is not set")
	}
	if g.Slots.Path == "" {
		return Review{}, errors.New("the guard has no lock file for its slots; set Guard.Slots.Path")
	}
	slots := g.Slots
	slots.Slots = cmp.Or(slots.Slots, defaults.GuardConcurrency)
	timeout := cmp.Or(g.Timeout, defaults.GuardTimeout)

	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	leave, err := slots.Take(waiting, "")
	if err != nil {
		return Review{}, fmt.Errorf("wait for a free slot (guardMaxConcurrency): %w", err)
	}
	defer leave()
	tooSlow := fmt.Errorf("it took more than %s (guardTimeoutMs)", timeout)
	ctx, cancel = context.WithTimeoutCause(ctx, timeout, tooSlow)
	defer cancel()
	reply, err := model.Ask[Review](ctx, *g.Model, prompt, text)
	return reply, fault.Cause(ctx, err)
}
