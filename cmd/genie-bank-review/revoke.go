package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/review"
)

func (p *program) revokeCommand() *cobra.Command {
	type revocation struct {
		DocumentID string        `json:"document_id"`
		Status     review.Status `json:"status"`
		Record     int64         `json:"record"`
		Time       time.Time     `json:"time"`
		Hindsight  delivery      `json:"hindsight,omitempty"`
	}
	var reason string
	cmd := &cobra.Command{
		Use: "revoke DOCUMENT_ID", Short: "Stop an approved entry from being recalled", Args: cobra.ExactArgs(1),
		RunE: p.run(signs, func(ctx context.Context, args []string) error {
			r, err := p.owner.Revoke(ctx, strings.ToLower(args[0]), reason)
			if err != nil {
				return err
			}
			sent := p.send(ctx, r.DocumentID)
			result := revocation{
				DocumentID: r.DocumentID,
				Status:     review.Revoked,
				Record:     r.Seq,
				Time:       r.Time,
				Hindsight:  sent,
			}
			return cli.Print(p.App, result, func(r revocation) string { return "revoked " + r.DocumentID + "\n" })
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "record this `TEXT` in the ledger")
	return cmd
}
