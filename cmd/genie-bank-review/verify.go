package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/memory"
	"genie/bank"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review/admit"
)

func (p *program) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "verify", Short: "Check every record of the bank, and Hindsight's copy", Args: cobra.NoArgs,
		RunE: p.run(reads, p.verify),
	}
}

func (p *program) repairCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "repair",
		Short: "Remove planted rows from the ledger's end and rebuild its indexes, then verify",
		Args:  cobra.NoArgs,
		RunE: p.run(signs, func(ctx context.Context, args []string) error {
			if err := p.owner.Repair(ctx); err != nil {
				return err
			}
			return p.verify(ctx, args)
		}),
	}
}

type verdict struct {
	OK bool `json:"ok"`
	bank.Audit
}

func (p *program) verify(ctx context.Context, _ []string) error {
	// Opened for writing where that is allowed, which undoes a write that was cut off.
	a, err := p.owner.Bank.Verify(ctx, "rw")
	if err != nil {
		return err
	}
	// What was found is printed even if Hindsight could not be checked.
	var hindsightErr error
	if a.Key != "" {
		p.verifyWorker(ctx, &a)
		hindsightErr = p.verifyHindsight(ctx, &a)
	}
	v := verdict{OK: len(a.Problems) == 0 && hindsightErr == nil, Audit: a}
	if err := cli.Print(p.App, v, verdictText); err != nil {
		return err
	}
	if hindsightErr != nil {
		return hindsightErr
	}
	if len(a.Problems) > 0 {
		return cli.Exit(fault.Refused)
	}
	return nil
}

// verifyWorker looks at the bank as the worker would, as far as this user can see its files.
func (p *program) verifyWorker(ctx context.Context, a *bank.Audit) {
	theirs := memory.Inbox(p.Config, p.StateDir, nil).Bank
	if stored, err := theirs.StoredKey(); err != nil || stored != a.Key {
		a.Notef("%s does not hold the bank's key; genie-bank-review repair writes it again", bank.PublicKeyFile)
		return
	}
	if err := theirs.Peek(ctx); err != nil && !errors.Is(err, fs.ErrPermission) {
		a.Notef("the worker cannot recall: %v", err)
	}
}

func (p *program) verifyHindsight(ctx context.Context, a *bank.Audit) error {
	if p.index == nil {
		return nil
	}
	reader, err := memory.Hindsight(p.Config)
	if err != nil {
		p.Warn(fmt.Errorf("the worker's token was not tried: %w", err))
		reader = new(p.index.Server)
		reader.Token = ""
	}
	open, err := reader.OpenWrites(ctx)
	if err != nil {
		return err
	}
	if open != "" {
		a.Notef("%s", open)
	}
	drift, err := p.index.Compare(ctx)
	for _, id := range drift.Unsent {
		a.Notef("Hindsight lacks the approved text of %s; genie-bank-review sync sends it", id)
	}
	for _, id := range drift.Revoked {
		a.Notef("Hindsight still has %s, which was revoked; genie-bank-review sync removes it", id)
	}
	for _, id := range drift.Foreign {
		a.Notef("Hindsight has %.100q, which was never approved; genie-bank-review sync --prune removes it", id)
	}
	return err
}

func verdictText(v verdict) string {
	var text strings.Builder
	for _, p := range v.Problems {
		fmt.Fprintln(&text, printable.Line(p))
	}
	if len(v.Problems) == 0 {
		fmt.Fprintf(&text, "the ledger is sound: %d records, %d current, signed by %s\n", v.Records, v.Entries, v.Key)
	}
	return text.String()
}

func (p *program) syncCommand() *cobra.Command {
	var prune bool
	cmd := &cobra.Command{
		Use: "sync", Short: "Send Hindsight the approvals and revocations that it lacks", Args: cobra.NoArgs,
		RunE: p.run(reads, func(ctx context.Context, _ []string) error {
			if p.index == nil {
				return fault.BadRequest.Errorf(
					"there is no Hindsight to send to; give --endpoint and --write-token-file")
			}
			sent, err := p.index.Sync(ctx, prune)
			if err != nil {
				return err
			}
			return cli.Print(p.App, sent, func(s admit.Drift) string {
				fate := "left (see --prune)"
				if prune {
					fate = "removed"
				}
				return fmt.Sprintf("%d sent, %d revoked removed, %d never approved %s\n",
					len(s.Unsent), len(s.Revoked), len(s.Foreign), fate)
			})
		}),
	}
	cmd.Flags().BoolVar(&prune, "prune", false, "also delete documents that were never approved")
	return cmd
}
