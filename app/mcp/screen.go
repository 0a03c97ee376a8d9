package mcp

import (
	"context"
	"fmt"
	"strings"

	"genie/app/worker"
	"genie/internal/printable"
	"genie/internal/progress"
)

// screens reports whether guard-in reviews what a tool returns. The exceptions
// return only what the owner has approved, or what the model itself has written.
func (t Tools) screens(tool string) bool {
	return t.Worker.Config.GuardToolResults && tool != "recall" && tool != "propose"
}

// screen passes on a call's answer or its error only if guard-in allows it.
// The text and the structured content are both made from the answer, so one review covers them.
func screen[Out any](ctx context.Context, w *worker.Worker, tool string, out Out, failure error) (Out, error) {
	var none Out
	var text strings.Builder
	withheld := "the call was carried out, but its result is withheld"
	if failure != nil {
		withheld = "the call failed, and its error is withheld"
		text.WriteString(failure.Error())
	} else if err := printable.JSON(&text, out); err != nil {
		return none, err
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	progress.Sayf(ctx, "screen the result")
	if err := w.ScreenResult(ctx, tool, text.String()); err != nil {
		return none, fmt.Errorf("%s: %w", withheld, err)
	}
	return out, failure
}
