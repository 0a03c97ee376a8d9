package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"genie/app/cli"
	"genie/app/worker"
	"genie/internal/printable"
	"genie/threads"
)

type threadList struct {
	Threads []threads.Thread `json:"threads"`
}

func threadsCommand(app *cli.App) *cobra.Command {
	list := reports(app, "list", "List the threads", func(ctx context.Context, w *worker.Worker, _ []string) (l threadList, err error) {
		l.Threads, err = w.Threads.List(ctx, "", math.MaxInt32)
		return l, err
	}, func(l threadList) string { return threadsText(l.Threads...) })

	show := reports(app, "show ID", "Show a thread's transcript", func(ctx context.Context, w *worker.Worker, args []string) (threads.Transcript, error) {
		return w.Threads.Transcript(ctx, args[0])
	}, transcriptText)

	var closing threads.Closing
	closeOne := reports(app, "close ID", "Close a thread, end its evaluations and archive it", func(ctx context.Context, w *worker.Worker, args []string) (threads.Thread, error) {
		t, err := w.CloseThread(ctx, args[0], closing)
		if err != nil {
			return t, err
		}
		if err := w.Distiller.One(ctx, t.ID); err != nil {
			app.Warn(err)
		}
		return t, nil
	}, func(t threads.Thread) string { return threadsText(t) })
	closeOne.Flags().BoolVar(&closing.Accepted, "accepted", false, "the asker accepted the answer")
	closeOne.Flags().Int64Var(&closing.Answer, "answer", 0, "the `NUMBER` of the accepted reply (default the last reply)")

	sweep := reports(app, "sweep", "Close, archive, distill and collect what is due, as a running service does by itself", func(ctx context.Context, w *worker.Worker, _ []string) (worker.Swept, error) {
		return w.Sweep(ctx)
	}, func(s worker.Swept) string {
		return fmt.Sprintf("%d closed, %d archived, %d collected, %d distilled\n", s.Closed, s.Archived, s.Collected, s.Distilled)
	})
	return cli.Group("threads", "List, show and close chat threads", list, show, closeOne, sweep)
}

func threadsText(list ...threads.Thread) string {
	if len(list) == 0 {
		return "no threads\n"
	}
	rows := []string{"STATE\tTIER\tEVENTS\tACTIVE\tID"}
	for _, t := range list {
		state := t.State
		if t.Reason != "" {
			state += ": " + string(t.Reason)
		}
		if t.Archived {
			state += ", archived"
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", state, t.Tier, t.Events, humanize.Time(t.Active), t.ID))
	}
	return cli.Table(rows...)
}

func transcriptText(t threads.Transcript) string {
	var text strings.Builder
	text.WriteString(threadsText(t.Thread))
	if t.Thread.Archived {
		fmt.Fprintf(&text, "archived as %s\n", t.Thread.ArchiveKey())
	}
	for _, e := range t.Events {
		about := fmt.Sprintln(cmp.Or(string(e.Role), string(e.Kind)), e.Sender, e.ExpertTier, e.Direction, e.Verdict, e.Reason, e.Action,
			map[bool]string{true: "(blocked)"}[e.Blocked], map[bool]string{true: "(replayed)"}[e.Replayed])
		fmt.Fprintf(&text, "\n%d  %s  %s\n", e.Seq, e.Time.Format(time.RFC3339), printable.Line(strings.Join(strings.Fields(about), " ")))
		for line := range strings.Lines(e.Text) {
			fmt.Fprintf(&text, "│ %s\n", strings.TrimRight(line, "\r\n"))
		}
	}
	return text.String()
}
