package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/internal/printable"
	"genie/review"
	"genie/review/admit"
)

// shortID is how much of an id a list shows.
const shortID = 12

type queueListing struct {
	review.Listing
	Pending       int   `json:"pending"`
	OldestAgeSecs int64 `json:"oldest_age_secs"`
}

func (d *desk) listCommand() *cobra.Command {
	var ofBank bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the queue, or the bank", Args: cobra.NoArgs,
		RunE: d.run(reads, func(ctx context.Context, _ []string) error {
			if ofBank {
				return d.listBank(ctx)
			}
			l, err := d.owner.Queue.List()
			if err != nil {
				return err
			}
			listing := queueListing{Listing: l, Pending: len(l.Entries), OldestAgeSecs: int64(l.OldestAge().Seconds())}
			return cli.Print(d.App, listing, queueText)
		}),
	}
	cmd.Flags().BoolVar(&ofBank, "bank", false, "list the approved entries")
	return cmd
}

func queueText(l queueListing) string {
	var rows []string
	summary := fmt.Sprintf("%d pending", l.Pending)
	if l.Pending > 0 {
		rows = append(rows, "ID\tQUEUED\tDOCUMENT\tTITLE")
		summary += "; oldest queued: " + humanize.Time(l.Entries[0].QueuedAt)
	}
	for _, e := range l.Entries {
		rows = append(rows, fmt.Sprintf("%.*s\t%s\t%.100s\t%.100s",
			shortID, e.ID, humanize.Time(e.QueuedAt), printable.Line(e.DocumentID), printable.Line(e.Title)))
	}
	for _, bad := range l.Damaged {
		rows = append(rows, printable.Line(bad.Error))
	}
	return cli.Table(append(rows, summary)...)
}

// open returns the case of a pending entry, or else only the id.
func (d *desk) open(ctx context.Context, prefix string) (c admit.Case, pending bool, err error) {
	id, err := d.owner.Queue.Resolve(prefix)
	if err != nil {
		return c, false, err
	}
	c, err = d.owner.Open(ctx, id)
	if errors.Is(err, fs.ErrNotExist) && c.ID == "" {
		c.ID = id
		return c, false, nil
	}
	return c, true, err
}

func (d *desk) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Show an entry as recall would return it, beside what it would replace",
		Args:  cobra.ExactArgs(1),
		RunE: d.run(reads, func(ctx context.Context, args []string) error {
			c, pending, err := d.open(ctx, args[0])
			if err != nil {
				return err
			}
			if !pending {
				decision, err := d.owner.Queue.Decision(c.ID)
				printErr := cli.Print(d.App, outcome{Decision: decision}, outcomeText)
				return errors.Join(err, printErr)
			}
			if d.JSON {
				return printable.JSON(d.Stdout(), c)
			}
			_, err = fmt.Fprintln(d.Stdout(), strings.Join(newPage(os.Stdout).lines(c), "\n"))
			return err
		}),
	}
}

// outcome is a decision, and whether Hindsight has heard of it.
type outcome struct {
	review.Decision
	Hindsight delivery `json:"hindsight,omitempty"`
}

// delivery says whether a change reached Hindsight. It is empty without Hindsight.
type delivery string

const (
	delivered   delivery = "sent"
	undelivered delivery = "unsent"
)

// send tells Hindsight of a change. The ledger has it either way, so a failure is only a warning.
func (d *desk) send(ctx context.Context, documentID string) delivery {
	if d.index == nil {
		return ""
	}
	if err := d.index.Send(ctx, documentID); err != nil {
		d.Warn(fmt.Errorf(
			"the bank has this change, but Hindsight does not: %w; send it later with genie-bank-review sync", err))
		return undelivered
	}
	return delivered
}

func outcomeText(o outcome) string {
	text := strings.TrimSpace(fmt.Sprintf("%s %.*s %s", o.Status, shortID, o.ID, o.DocumentID))
	if o.Reason != "" {
		text += ": " + o.Reason
	}
	return printable.Line(text) + "\n"
}

func (d *desk) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Admit one entry to the bank", Args: cobra.ExactArgs(1),
		RunE: d.run(signs, func(ctx context.Context, args []string) error {
			c, _, err := d.open(ctx, args[0])
			if err != nil {
				return err
			}
			changesText := c.Replaces != nil && c.Replaces.Text != c.Text
			if changesText && len(c.Refusals) == 0 {
				fmt.Fprintln(d.Stderr(), strings.Join(newPage(os.Stderr).difference(c), "\n"))
			}
			return d.approve(ctx, c)
		}),
	}
}

func (d *desk) approve(ctx context.Context, c admit.Case) error {
	decision, err := d.owner.Approve(ctx, c)
	if err != nil {
		return err
	}
	sent := d.send(ctx, decision.DocumentID)
	return cli.Print(d.App, outcome{Decision: decision, Hindsight: sent}, outcomeText)
}

func (d *desk) rejectCommand() *cobra.Command {
	var reason string
	cmd := &cobra.Command{
		Use: "reject ID", Short: "Take one entry, or a damaged file, out of the queue", Args: cobra.ExactArgs(1),
		RunE: d.run(reads, func(ctx context.Context, args []string) error {
			id, err := d.owner.Queue.Resolve(args[0])
			if err != nil {
				return err
			}
			return d.reject(ctx, id, reason)
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "record this `TEXT` with the decision")
	return cmd
}

func (d *desk) reject(ctx context.Context, id, reason string) error {
	decision, err := d.owner.Reject(ctx, id, reason)
	if err != nil {
		return err
	}
	return cli.Print(d.App, outcome{Decision: decision}, outcomeText)
}

func (d *desk) revokeCommand() *cobra.Command {
	type revocation struct {
		DocumentID string    `json:"document_id"`
		Status     string    `json:"status"`
		Record     int64     `json:"record"`
		Time       time.Time `json:"time"`
		Hindsight  delivery  `json:"hindsight,omitempty"`
	}
	var reason string
	cmd := &cobra.Command{
		Use: "revoke DOCUMENT_ID", Short: "Stop an approved entry from being recalled", Args: cobra.ExactArgs(1),
		RunE: d.run(signs, func(ctx context.Context, args []string) error {
			r, err := d.owner.Revoke(ctx, strings.ToLower(args[0]), reason)
			if err != nil {
				return err
			}
			sent := d.send(ctx, r.DocumentID)
			result := revocation{
				DocumentID: r.DocumentID,
				Status:     "revoked",
				Record:     r.Seq,
				Time:       r.Time,
				Hindsight:  sent,
			}
			return cli.Print(d.App, result, func(r revocation) string { return "revoked " + r.DocumentID + "\n" })
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "record this `TEXT` in the ledger")
	return cmd
}
