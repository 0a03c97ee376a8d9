package worker

import (
	"context"
	"errors"

	"genie/eval/inputs"
)

// InputMaintenance is what was done to the prepared trees.
type InputMaintenance struct {
	inputs.Maintenance
	inputs.Repairs
}

// MaintainInputs removes damaged trees, with the results that may have come of them, and enforces the quota.
func (w *Worker) MaintainInputs(ctx context.Context, dryRun bool) (InputMaintenance, error) {
	repairs, repairErr := w.Eval.Inputs().Repair(ctx, dryRun, w.Threads.DropResults)
	maintenance, err := w.Eval.Inputs().Maintain(ctx, dryRun)
	return InputMaintenance{maintenance, repairs}, errors.Join(repairErr, err)
}
