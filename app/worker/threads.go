package worker

import (
	"context"
	"errors"
	"fmt"

	"genie/internal/audit"
	"genie/review/distill"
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

// Thread is a thread's state, with what became of its accepted answer.
type Thread struct {
	threads.Thread
	Summary *distill.Fate `json:"summary,omitempty"`
}

func (w *Worker) withSummary(t threads.Thread) (Thread, error) {
	fate, err := distill.FateOf(t, w.Memory.Queue)
	return Thread{Thread: t, Summary: fate}, err
}

// Thread returns one thread.
func (w *Worker) Thread(ctx context.Context, id string) (Thread, error) {
	t, err := w.Threads.Get(ctx, id)
	if err != nil {
		return Thread{}, err
	}
	return w.withSummary(t)
}

// ListThreads returns up to limit threads whose ids sort after the given one.
func (w *Worker) ListThreads(ctx context.Context, after string, limit int) ([]Thread, error) {
	stored, err := w.Threads.List(ctx, after, limit)
	if err != nil {
		return nil, err
	}
	list := make([]Thread, len(stored))
	for i, t := range stored {
		if list[i], err = w.withSummary(t); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// CloseThread closes a thread and tries at once to archive it. It is closed even if that fails.
func (w *Worker) CloseThread(ctx context.Context, id string, c threads.Closing) (Thread, error) {
	closed, err := w.Threads.End(ctx, id, c)
	if err != nil {
		return Thread{}, err
	}
	if closed.Archived {
		return w.withSummary(closed)
	}
	archived, err := w.Threads.Archive(ctx, id)
	if err != nil {
		w.warn(fmt.Errorf("the thread %s is closed but not archived yet; the next sweep tries again: %w", id, err))
		return w.withSummary(closed)
	}
	return w.withSummary(archived)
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
