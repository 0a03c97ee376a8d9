package worker

import (
	"context"
	"fmt"

	"genie/internal/threads"
)

// CloseThread closes a thread and tries at once to archive it. It is closed even if that fails.
func (w *Worker) CloseThread(ctx context.Context, id string, why threads.Reason) (threads.Thread, error) {
	closed, err := w.Threads.End(ctx, id, why)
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

// Sweep does what has come due for the threads.
func (w *Worker) Sweep(ctx context.Context) (threads.Swept, error) {
	return w.Threads.Sweep(ctx)
}
