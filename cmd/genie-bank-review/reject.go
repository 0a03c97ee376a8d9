package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/desk"
	"genie/internal/fault"
	"genie/review"
	"genie/review/admit"
)

// rejections is the result of rejecting several entries.
type rejections struct {
	Decisions []review.Decision `json:"decisions"`
}

func (p *program) rejectCommand() *cobra.Command {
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
		RunE: p.run(reads, func(ctx context.Context, prefixes []string) error {
			ids, err := p.toReject(prefixes, thread)
			if err != nil {
				return err
			}
			if len(prefixes) == 1 {
				return p.rejectOne(ctx, ids[0], reason)
			}
			return p.rejectSeveral(ctx, ids, reason)
		}),
	}
	cmd.Flags().StringVar(&reason, "reason", "", "record this `TEXT` with the decision")
	cmd.Flags().StringVar(&thread, "thread", "", "reject every pending entry of the thread with this `ID`")
	return cmd
}

// toReject finds every entry first, so that a mistyped id rejects none.
func (p *program) toReject(prefixes []string, thread string) (ids []string, err error) {
	if thread != "" {
		return p.idsInThread(thread)
	}
	for _, prefix := range prefixes {
		id, err := p.owner.Queue.Resolve(prefix)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

func (p *program) idsInThread(thread string) (ids []string, err error) {
	l, err := p.owner.Queue.List()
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

func (p *program) rejectOne(ctx context.Context, id, reason string) error {
	decision, err := p.owner.Reject(ctx, id, reason)
	if err != nil {
		return err
	}
	p.forgetShown(id)
	decision.DocumentID = "" // scripts know this result without it
	return cli.Print(p.App, desk.Outcome{Decision: decision}, desk.Outcome.Text)
}

// rejectSeveral prints what it rejected, even if it could not reject all.
func (p *program) rejectSeveral(ctx context.Context, ids []string, reason string) error {
	sitting := admit.Sitting{Owner: p.owner}
	decisions, err := sitting.Reject(ctx, ids, reason)
	if len(decisions) == 0 {
		return err
	}
	var text strings.Builder
	for _, decision := range decisions {
		p.forgetShown(decision.ID)
		text.WriteString(desk.Outcome{Decision: decision}.Text())
	}
	printErr := cli.Print(p.App, rejections{decisions}, func(rejections) string { return text.String() })
	return errors.Join(err, printErr)
}
