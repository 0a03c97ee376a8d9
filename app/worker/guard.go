package worker

import (
	"context"
	"errors"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/review/guard"
	"genie/threads"
)

// screenArchived has guard-in review an archived transcript, and records each verdict.
func (w *Worker) screenArchived(ctx context.Context, events []threads.Event) ([]threads.Event, []threads.Note, error) {
	passed, reviews, err := w.Guard.Replay(ctx, events)
	if err != nil {
		return nil, nil, err
	}
	var notes []threads.Note
	for _, r := range reviews {
		notes = append(notes, threads.Note{
			Kind: threads.Guard, Direction: threads.In, Verdict: r.Verdict, Reason: r.Reason,
			Text: "a part of the archived transcript",
		})
		w.Audit.Note(ctx, audit.Guard, "replay", string(r.Verdict), r.Reason)
	}
	return passed, notes, nil
}

// Reviewed is a guard's answer, and where in the thread it was recorded.
type Reviewed struct {
	guard.Review
	threads.Receipt
}

// Submission is a text for a guard, as root sends it.
type Submission struct {
	Text   string       `json:"text"`
	Source guard.Source `json:"source"`
	// History is for guard-in, and Question for guard-out. If nil, they are taken from the thread.
	History    []guard.Message `json:"history"`
	Question   *string         `json:"question"`
	Sender     string          `json:"sender"`
	SenderTier threads.Tier    `json:"sender_tier"`
	ExpertTier string          `json:"expert_tier"`
}

// Review has a guard review a text, and records the verdict or the lack of one.
// A verdict that could not be recorded is not given.
func (w *Worker) Review(ctx context.Context, id string, d threads.Direction, s Submission) (Reviewed, error) {
	n := threads.Note{
		Kind: threads.Guard, Direction: d, Text: s.Text,
		Sender: s.Sender, SenderTier: s.SenderTier, ExpertTier: s.ExpertTier,
		Verdict: threads.Unavailable, // until the guard has spoken
	}
	if err := n.Check(id); err != nil {
		return Reviewed{}, err
	}
	req, err := w.guardRequest(ctx, id, d, s)
	if err != nil {
		return Reviewed{}, err
	}
	r, failure := w.Guard.Judge(ctx, req)
	if failure != nil && !errors.Is(failure, guard.ErrUnavailable) {
		return Reviewed{}, failure
	}
	w.Audit.Note(audit.InThread(ctx, id), audit.Guard, string(d), string(r.Verdict), r.Reason)
	n.Verdict, n.Reason = r.Verdict, r.Reason
	receipt, err := w.recordVerdict(context.WithoutCancel(ctx), id, n, req, r)
	if err := errors.Join(failure, err); err != nil {
		return Reviewed{}, err
	}
	return Reviewed{r, receipt}, nil
}

// guardRequest fills in from the thread what root has left out.
func (w *Worker) guardRequest(
	ctx context.Context, id string, d threads.Direction, s Submission,
) (guard.Request, error) {
	req := guard.Request{Direction: d, Text: s.Text, Source: s.Source, Sender: s.Sender, History: s.History}
	if s.Question != nil {
		req.Question = *s.Question
	}
	given := (d == threads.In && s.History != nil) || (d == threads.Out && s.Question != nil)
	if given {
		return req, nil
	}
	recent, err := w.Threads.Recent(ctx, id, guard.MaxHistory+1) // the text itself may be among them
	return req.After(recent), err
}

func (w *Worker) recordVerdict(
	ctx context.Context, id string, n threads.Note, req guard.Request, r guard.Review,
) (threads.Receipt, error) {
	switch {
	case req.Direction == threads.Out:
		// Append keeps no blocked draft. It needs the text to erase it where it was recorded before.
		if r.Verdict != threads.Block {
			n.Text = ""
		}
		return w.Threads.Append(ctx, id, n)
	case req.Source == guard.FromEval || req.Source == guard.FromWeb:
		return w.Threads.AppendAside(ctx, id, n, "text from "+string(req.Source))
	}
	return w.Threads.AppendVerdict(ctx, id, n, r.Text)
}

// ScreenResult has guard-in review what a tool is about to tell a model. Any error means that it must be withheld,
// and has none of the text. Only the audit records the verdict, since tools are called too often for a transcript.
func (w *Worker) ScreenResult(ctx context.Context, tool, text string) error {
	r, err := w.Guard.Result(ctx, text)
	w.Audit.Note(ctx, audit.Guard, "tool "+tool, string(r.Verdict), r.Reason)
	if err == nil && r.Verdict != threads.Allow {
		return fault.Refused.Errorf("guard-in found text in it that tries to steer the assistant (%s); "+
			"ask for another part, or tell the asker", r.Reason)
	}
	return err
}
