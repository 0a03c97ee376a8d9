package worker

import (
	"cmp"
	"context"

	"genie/app/memory"
	"genie/bank"
	"genie/internal/fault"
)

// RecallArguments are a question to the bank.
type RecallArguments struct {
	Query    string   `json:"query"               jsonschema:"the question or error as it was pasted, or a few words"`
	Limit    int      `json:"limit,omitempty"     jsonschema:"how many results, from 1 to 50; 5 if left out"`
	MinScore *float64 `json:"min_score,omitempty" jsonschema:"from 0 to 1; 0.5 if left out; less gives weaker matches"`
}

// Recall searches the bank, by Hindsight's ranking if that is set.
func (w *Worker) Recall(ctx context.Context, in RecallArguments) (_ bank.Recalled, err error) {
	b := w.Memory.Bank
	if b.Hindsight, err = memory.Hindsight(w.Config); err != nil {
		return bank.Recalled{}, fault.Worker.Wrap(err)
	}
	minScore := bank.DefaultMinScore
	if in.MinScore != nil {
		minScore = *in.MinScore
	}
	return b.RecallAbove(ctx, in.Query, cmp.Or(in.Limit, bank.DefaultResults), minScore)
}
