package worker

import (
	"context"
	"errors"
	"fmt"

	"genie/internal/audit"
	"genie/review/guard"
	"genie/threads"
)

// Append records an event. A message to a thread that was collected also brings back its
// transcript; if that cannot be done now, the message is recorded all the same.
func (w *Worker) Append(ctx context.Context, id string, n threads.Note) (threads.Receipt, error) {
	r, err := w.Threads.Append(ctx, id, n)
	if err != nil || !w.shouldReplay(r.Thread, n) {
		return r, err
	}
	ctx = audit.InThread(ctx, id)
	if err := w.Threads.Replay(ctx, id, w.screenArchived); err != nil {
		w.warn(fmt.Errorf("the thread %s is not replayed yet; the asker's next message tries again: %w", id, err))
	}
	r.Thread, err = w.Threads.Get(ctx, id)
	return r, err
}

func (w *Worker) shouldReplay(t threads.Thread, n threads.Note) bool {
	if n.Kind != threads.Message || w.Archive == nil || w.Guard.Model == nil || t.Replay.Settled() {
		return false
	}
	// Only the asker tries again, since a guard that hangs should not hold up Genie's own replies as well.
	fromAsker := n.Role == "" || n.Role == threads.Asker
	return fromAsker || t.Replay != threads.ReplayPending
}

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

// CloseThread closes a thread and tries at once to archive it. It is closed even if that fails.
func (w *Worker) CloseThread(ctx context.Context, id string, c threads.Closing) (threads.Thread, error) {
	closed, err := w.Threads.End(ctx, id, c)
	if err != nil || closed.Archived {
		return closed, err
	}
	archived, err := w.Threads.Archive(ctx, id)
	if err != nil {
		w.warn(fmt.Errorf("the thread %s is closed but not archived yet; the next sweep tries again: %w", id, err))
		return closed, nil
	}
	return archived, nil
}

// Swept counts what a sweep did.
type Swept struct {
	threads.Swept
	Distilled int `json:"distilled"`
}

// Sweep does what has come due for the threads.
func (w *Worker) Sweep(ctx context.Context) (Swept, error) {
	swept, err := w.Threads.Sweep(ctx)
	treesErr := w.Eval.Inputs().DropOrphans(ctx)
	distilled, distillErr := w.Distiller.All(ctx)
	return Swept{swept, distilled}, errors.Join(err, treesErr, distillErr)
}
