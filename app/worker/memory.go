package worker

import (
	"context"

	"genie/app/memory"
	"genie/bank"
	"genie/internal/fault"
)

// Recall searches the bank, by Hindsight's ranking if that is set.
func (w *Worker) Recall(ctx context.Context, query string, limit int) (_ bank.Recalled, err error) {
	b := w.Memory.Bank
	if b.Hindsight, err = memory.Hindsight(w.Config); err != nil {
		return bank.Recalled{}, fault.Worker.Wrap(err)
	}
	return b.Recall(ctx, query, limit)
}
