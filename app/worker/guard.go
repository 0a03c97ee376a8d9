package worker

import (
	"context"
	"errors"

	"genie/internal/audit"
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

// Review has a guard review n's text, and records the verdict or the lack of one.
// A verdict that could not be recorded is not given.
func (w *Worker) Review(ctx context.Context, id string, n threads.Note) (Reviewed, error) {
	n.Kind = threads.Guard
	n.Verdict = threads.Unavailable // until the guard has spoken
	if err := n.Check(id); err != nil {
		return Reviewed{}, err
	}
	r, failure := w.Guard.Review(ctx, n.Direction, n.Text)
	if failure != nil && !errors.Is(failure, guard.ErrUnavailable) {
		return Reviewed{}, failure
	}
	w.Audit.Note(audit.InThread(ctx, id), audit.Guard, string(n.Direction), string(r.Verdict), r.Reason)
	n.Verdict, n.Reason = r.Verdict, r.Reason
	// Append keeps no blocked draft. It needs the text to erase it where it was recorded before.
	if r.Verdict != threads.Block {
		n.Text = ""
	}
	receipt, err := w.Threads.Append(context.WithoutCancel(ctx), id, n)
	if err := errors.Join(failure, err); err != nil {
		return Reviewed{}, err
	}
	return Reviewed{r, receipt}, nil
}
