package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/review/admit"
)

// open returns the case of a pending entry, or else only the id.
func (p *program) open(ctx context.Context, id string) (c admit.Case, pending bool, err error) {
	c, err = p.owner.Open(ctx, id)
	if errors.Is(err, fs.ErrNotExist) && c.ID == "" {
		c.ID = id
		return c, false, nil
	}
	return c, true, err
}

type approval struct {
	desk.Outcome
	Hindsight delivery `json:"hindsight,omitempty"`
}

func (p *program) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Admit one entry to the bank", Args: cobra.ExactArgs(1),
		RunE: p.run(signs, func(ctx context.Context, args []string) error { return p.approve(ctx, args[0]) }),
	}
}

func (p *program) approve(ctx context.Context, prefix string) error {
	id, err := p.owner.Queue.Resolve(prefix)
	if err != nil {
		return err
	}
	c, pending, err := p.open(ctx, id)
	if err != nil {
		return err
	}
	if pending && desk.Approvable(c) {
		if err := p.checkShown(c.Entry); err != nil {
			return err
		}
		for _, line := range desk.AdmissionLines(c, os.Stderr) {
			fmt.Fprintln(p.Stderr(), line)
		}
	}
	decision, err := p.owner.Approve(ctx, c)
	if err != nil {
		return err
	}
	p.forgetShown(id)
	sent := p.send(ctx, decision.DocumentID)
	return cli.Print(p.App, approval{Outcome: desk.Outcome{Decision: decision}, Hindsight: sent}, approval.Text)
}
