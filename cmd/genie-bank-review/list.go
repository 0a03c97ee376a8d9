package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

// queueListing counts the whole queue, even if a filter has chosen its entries.
type queueListing struct {
	review.Listing
	Pending       int   `json:"pending"`
	OldestAgeSecs int64 `json:"oldest_age_secs"`

	summary string
}

func (p *program) listCommand() *cobra.Command {
	var ofBank bool
	var query desk.Query
	cmd := &cobra.Command{
		Use: "list", Short: "List the queue, or the bank", Args: cobra.NoArgs,
		RunE: p.run(reads, func(ctx context.Context, _ []string) error {
			if ofBank && query != (desk.Query{Search: query.Search}) {
				return fault.BadRequest.Errorf("--bank takes only --search; the other filters are for the queue")
			}
			if ofBank {
				return p.listBank(ctx, query.Search)
			}
			return p.listQueue(query)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&ofBank, "bank", false, "list the approved entries")
	flags.StringVar(&query.Search, "search", "", "only entries with each of these `WORDS`")
	flags.StringVar(&query.Thread, "thread", "", "only the entries of the thread with this `ID`")
	flags.StringVar(&query.Tag, "tag", "", "only entries with this `TAG`")
	flags.StringVar(&query.Proof, "proof", "", "only entries with this `PROOF`: "+desk.ProofNames)
	flags.BoolVar(&query.Duplicates, "duplicates", false, "only entries with a near duplicate in the queue")
	return cmd
}

func (p *program) listQueue(query desk.Query) error {
	all, err := p.owner.Queue.List()
	if err != nil {
		return err
	}
	l := queueListing{Listing: all, Pending: len(all.Entries), OldestAgeSecs: int64(all.OldestAge().Seconds())}
	l.summary = fmt.Sprintf("%d pending", l.Pending)
	if l.Pending > 0 {
		l.summary += "; oldest queued: " + humanize.Time(all.Entries[0].QueuedAt)
	}
	if query != (desk.Query{}) {
		if l.Entries, err = query.Choose(all.Entries); err != nil {
			return err
		}
		l.summary = fmt.Sprintf("%d of %s", len(l.Entries), l.summary)
	}
	return cli.Print(p.App, l, queueText)
}

func queueText(l queueListing) string {
	var rows []string
	if len(l.Entries) > 0 {
		rows = append(rows, "ID\tQUEUED\tDOCUMENT\tTITLE")
	}
	for _, e := range l.Entries {
		cells := []string{desk.ShortID(e.ID), humanize.Time(e.QueuedAt), desk.Cell(e.DocumentID), desk.Cell(e.Title)}
		rows = append(rows, strings.Join(cells, "\t"))
	}
	for _, bad := range l.Damaged {
		rows = append(rows, printable.Line(bad.Error))
	}
	return cli.Table(append(rows, l.summary)...)
}
