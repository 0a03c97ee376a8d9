package worker

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"genie/app/config"
	"genie/app/memory"
	"genie/review"
	"genie/review/distill"
	"genie/threads"
)

// Propose queues a memory for the owner. If it names a thread, its origin is read from that thread's record.
func (w *Worker) Propose(ctx context.Context, p review.Proposal) (review.Receipt, error) {
	return propose(ctx, w.Memory, w.Threads, w.warn, p)
}

// ProposeAlone is [Worker.Propose] with no worker, for a user who may be able to write to nothing but the queue.
func ProposeAlone(
	ctx context.Context, c config.Config, stateDir string, warn func(error), p review.Proposal,
) (review.Receipt, error) {
	store, err := threads.Open(threads.Options{Dir: filepath.Join(stateDir, "threads")})
	if err != nil {
		return review.Receipt{}, err
	}
	receipt, err := propose(ctx, memory.Inbox(c, stateDir, warn), store, warn, p)
	if err := store.Close(); err != nil {
		warn(err)
	}
	return receipt, err
}

func propose(
	ctx context.Context, inbox review.Inbox, store *threads.Store, warn func(error), p review.Proposal,
) (review.Receipt, error) {
	if p.Thread == "" {
		return inbox.Propose(ctx, p)
	}
	origin, err := originIn(ctx, store, p.Thread)
	if err != nil {
		// An origin is only shown, so the lack of one is no reason to lose a proposal.
		warn(fmt.Errorf("the owner will not see where this came from, since the threads cannot be read: %w", err))
		origin = review.Origin{Proof: review.Unknown, Evidence: "Whoever proposed it could not read the threads."}
	}
	return inbox.ProposeFrom(ctx, p, origin)
}

func originIn(ctx context.Context, store *threads.Store, thread string) (review.Origin, error) {
	noThread := review.Origin{Proof: review.Unknown, Evidence: "The worker has no record of the thread."}
	// Reading would create the store, and as a user other than the service's.
	if store.Absent() {
		return noThread, nil
	}
	t, err := store.Passed(ctx, thread)
	if errors.Is(err, threads.ErrNotFound) {
		return noThread, nil
	}
	if err != nil {
		return review.Origin{}, err
	}
	return distill.Origin(t), nil
}
