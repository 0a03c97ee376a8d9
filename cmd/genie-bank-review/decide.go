package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/internal/agentqueue"
	"genie/internal/fault"
	"genie/review"
	"genie/review/admit"
)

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

// open returns the case of a pending entry, or else only the id.
func (d *desk) open(ctx context.Context, id string) (c admit.Case, pending bool, err error) {
	c, err = d.owner.Open(ctx, id)
	if errors.Is(err, fs.ErrNotExist) && c.ID == "" {
		c.ID = id
		return c, false, nil
	}
	return c, true, err
}

func (d *desk) approveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approve ID", Short: "Admit one entry to the bank", Args: cobra.ExactArgs(1),
		RunE: d.run(signs, func(ctx context.Context, args []string) error { return d.approve(ctx, args[0]) }),
	}
}

func (d *desk) approve(ctx context.Context, prefix string) error {
	id, err := d.owner.Queue.Resolve(prefix)
	if err != nil {
		return err
	}
	c, pending, err := d.open(ctx, id)
	if err != nil {
		return err
	}
	if pending && approvable(c) {
		if err := d.checkShown(c.Entry); err != nil {
			return err
		}
		d.printWhatIsAdmitted(c)
	}
	decision, err := d.owner.Approve(ctx, c)
	if err != nil {
		return err
	}
	d.forgetShown(id)
	sent := d.send(ctx, decision.DocumentID)
	return cli.Print(d.App, outcome{Decision: decision, Hindsight: sent}, outcomeText)
}

func approvable(c admit.Case) bool { return len(c.Refusals) == 0 && c.Malformed == "" }

// printWhatIsAdmitted prints what the id does not vouch for.
func (d *desk) printWhatIsAdmitted(c admit.Case) {
	p := newPage(os.Stderr)
	var lines []string
	if agentqueue.IsID(c.ID) {
		lines = p.block(plain, margin, c.Text)
	}
	if c.Replaces != nil && c.Replaces.Text != c.Text {
		lines = append(lines, p.difference(c)...)
	}
	for _, line := range lines {
		fmt.Fprintln(d.Stderr(), line)
	}
}

// rejections is the result of rejecting several entries.
type rejections struct {
	Decisions []review.Decision `json:"decisions"`
}

func (d *desk) rejectCommand() *cobra.Command {
	var reason, thread string
	cmd := &cobra.Command{
		Use:   "reject {ID... | --thread ID}",
		Short: "Take entries, or damaged files, out of the queue",
		Args: func(_ *cobra.Command, ids []string) error {
			if (len(ids) == 0) == (thread == "") {
				return errors.New("give either the entries' ids or --thread")
			}
			return nil
		},
		RunE: d.run(reads, func(ctx context.Context, prefixes []string) error {
			ids, err := d.toReject(prefixes, thread)
			if err != nil {
				return err
			}
			if len(prefixes) == 1 {
				return d.rejectOne(ctx, ids[0], reason)
			}
			return d.rejectSeveral(ctx, ids, reason)
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "record this `TEXT` with the decision")
	cmd.Flags().StringVar(&thread, "thread", "", "reject every pending entry of the thread with this `ID`")
	return cmd
}

// toReject finds every entry first, so that a mistyped id rejects none.
func (d *desk) toReject(prefixes []string, thread string) (ids []string, err error) {
	if thread != "" {
		return d.idsInThread(thread)
	}
	for _, prefix := range prefixes {
		id, err := d.owner.Queue.Resolve(prefix)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (d *desk) idsInThread(thread string) (ids []string, err error) {
	l, err := d.owner.Queue.List()
	if err != nil {
		return nil, err
	}
	for _, e := range l.Entries {
		if e.Thread == thread {
			ids = append(ids, e.ID)
		}
	}
	if len(ids) == 0 {
		return nil, fault.BadRequest.Errorf("no pending entry is from the thread %.255q; "+
			"give its whole id, in single quotes if it has a $", thread)
	}
	return ids, nil
}

func (d *desk) rejectOne(ctx context.Context, id, reason string) error {
	decision, err := d.owner.Reject(ctx, id, reason)
	if err != nil {
		return err
	}
	d.forgetShown(id)
	decision.DocumentID = "" // scripts know this result without it
	return cli.Print(d.App, outcome{Decision: decision}, outcomeText)
}

// rejectSeveral prints what it rejected, even if it could not reject all.
func (d *desk) rejectSeveral(ctx context.Context, ids []string, reason string) error {
	sitting := admit.Sitting{Owner: d.owner}
	decisions, err := sitting.Reject(ctx, ids, reason)
	if len(decisions) == 0 {
		return err
	}
	var text strings.Builder
	for _, decision := range decisions {
		d.forgetShown(decision.ID)
		text.WriteString(outcomeText(outcome{Decision: decision}))
	}
	printErr := cli.Print(d.App, rejections{decisions}, func(rejections) string { return text.String() })
	return errors.Join(err, printErr)
}

func (d *desk) revokeCommand() *cobra.Command {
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
		RunE: d.run(signs, func(ctx context.Context, args []string) error {
			r, err := d.owner.Revoke(ctx, strings.ToLower(args[0]), reason)
			if err != nil {
				return err
			}
			sent := d.send(ctx, r.DocumentID)
			result := revocation{
				DocumentID: r.DocumentID,
				Status:     review.Revoked,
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
