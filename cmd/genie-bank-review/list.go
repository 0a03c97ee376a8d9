package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/internal/agentqueue"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
)

// shortID is as much of an id as a list shows. The ids of genie-agent differ only at their ends.
func shortID(id string) string {
	if agentqueue.IsID(id) {
		return id
	}
	return fmt.Sprintf("%.12s", id)
}

// queueListing counts the whole queue, even if a filter has chosen its entries.
type queueListing struct {
	review.Listing
	Pending       int   `json:"pending"`
	OldestAgeSecs int64 `json:"oldest_age_secs"`

	summary string
}

type listFlags struct {
	ofBank, duplicates         bool
	search, thread, tag, proof string
}

func (d *desk) listCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use: "list", Short: "List the queue, or the bank", Args: cobra.NoArgs,
		RunE: d.run(reads, func(ctx context.Context, _ []string) error {
			if f.ofBank && f != (listFlags{ofBank: true, search: f.search}) {
				return fault.BadRequest.Errorf("--bank takes only --search; the other filters are for the queue")
			}
			if f.ofBank {
				return d.listBank(ctx, f.search)
			}
			chosen, err := f.filter()
			if err != nil {
				return err
			}
			return d.listQueue(chosen)
		}),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.ofBank, "bank", false, "list the approved entries")
	flags.StringVar(&f.search, "search", "", "only entries with each of these `WORDS`")
	flags.StringVar(&f.thread, "thread", "", "only the entries of the thread with this `ID`")
	flags.StringVar(&f.tag, "tag", "", "only entries with this `TAG`")
	flags.StringVar(&f.proof, "proof", "", "only entries with this `PROOF`: "+proofNames)
	flags.BoolVar(&f.duplicates, "duplicates", false, "only entries with a near duplicate in the queue")
	return cmd
}

func (f listFlags) filter() (filter, error) {
	var tests []test
	if f.search != "" {
		tests = append(tests, withWords(f.search))
	}
	if f.thread != "" {
		tests = append(tests, inThread(f.thread))
	}
	if f.tag != "" {
		tests = append(tests, withTag(f.tag))
	}
	if f.proof != "" {
		t, err := withProof(f.proof)
		if err != nil {
			return filter{}, err
		}
		tests = append(tests, t)
	}
	if f.duplicates {
		tests = append(tests, (*board).hasTwin)
	}
	return filter{tests: tests}, nil
}

func (d *desk) listQueue(chosen filter) error {
	all, err := d.owner.Queue.List()
	if err != nil {
		return err
	}
	l := queueListing{Listing: all, Pending: len(all.Entries), OldestAgeSecs: int64(all.OldestAge().Seconds())}
	l.summary = fmt.Sprintf("%d pending", l.Pending)
	if l.Pending > 0 {
		l.summary += "; oldest queued: " + humanize.Time(all.Entries[0].QueuedAt)
	}
	if chosen.active() {
		l.Entries = []review.Entry{}
		for _, r := range newBoard(all.Entries).pending(chosen) {
			l.Entries = append(l.Entries, r.Entry)
		}
		l.summary = fmt.Sprintf("%d of %s", len(l.Entries), l.summary)
	}
	return cli.Print(d.App, l, queueText)
}

func queueText(l queueListing) string {
	var rows []string
	if len(l.Entries) > 0 {
		rows = append(rows, "ID\tQUEUED\tDOCUMENT\tTITLE")
	}
	for _, e := range l.Entries {
		cells := []string{shortID(e.ID), humanize.Time(e.QueuedAt), cell(e.DocumentID), cell(e.Title)}
		rows = append(rows, strings.Join(cells, "\t"))
	}
	for _, bad := range l.Damaged {
		rows = append(rows, printable.Line(bad.Error))
	}
	return cli.Table(append(rows, l.summary)...)
}

// cell makes a stranger's text fit for a table.
func cell(text string) string { return fmt.Sprintf("%.100s", printable.Line(text)) }
