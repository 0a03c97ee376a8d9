package main

import (
	"context"
	"fmt"
)

// delivery says whether a change reached Hindsight. It is empty without Hindsight.
type delivery string

const (
	delivered   delivery = "sent"
	undelivered delivery = "unsent"
)

// send tells Hindsight of a change. The ledger has it either way, so a failure is only a warning.
func (p *program) send(ctx context.Context, documentID string) delivery {
	if p.index == nil {
		return ""
	}
	if err := p.index.Send(ctx, documentID); err != nil {
		p.Warn(fmt.Errorf(
			"the bank has this change, but Hindsight does not: %w; send it later with genie-bank-review sync", err))
		return undelivered
	}
	return delivered
}
