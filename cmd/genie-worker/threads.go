package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"genie/app/cli"
	"genie/app/worker"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review/distill"
	"genie/threads"
)

type threadList struct {
	Threads []worker.Thread `json:"threads"`
}

func threadsCommand(app *cli.App) *cobra.Command {
	return cli.Group("threads", "List, show and close chat threads, and see what they changed",
		listThreadsCommand(app), showThreadCommand(app), diffThreadCommand(app), closeThreadCommand(app),
		sweepCommand(app))
}

func listThreadsCommand(app *cli.App) *cobra.Command {
	list := func(ctx context.Context, w *worker.Worker, _ []string) (threadList, error) {
		all, err := w.ListThreads(ctx, "", math.MaxInt32)
		return threadList{Threads: all}, err
	}
	return &cobra.Command{
		Use: "list", Short: "List the threads", Args: cobra.ExactArgs(0),
		RunE: printFromWorker(app, list, func(l threadList) string { return threadsText(l.Threads...) }),
	}
}

func showThreadCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show a thread's transcript", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
				t, err := w.Transcript(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				if app.JSON {
					return t.WriteJSON(app.Stdout())
				}
				return printTranscript(app, t)
			})
		},
	}
}

func diffThreadCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use: "diff ID [PATH]", Short: "Print a thread's changes as a patch for git apply", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var path string
			if len(args) > 1 {
				path = args[1]
			}
			return withWorker(cmd.Context(), app, func(w *worker.Worker) error {
				if _, err := w.Threads.Get(cmd.Context(), args[0]); err != nil {
					return err
				}
				patch, err := w.WholeDiff(cmd.Context(), args[0], path)
				if err != nil {
					return err
				}
				return printPatch(app, patch)
			})
		},
	}
}

// printPatch keeps every byte for a file or a pipe, or the patch would not apply.
func printPatch(app *cli.App, patch worker.Patch) error {
	if len(patch.LeftOut) > 0 && !app.JSON {
		app.Sayf("changed too, outside that path: %s", strings.Join(patch.LeftOut, ", "))
	}
	if len(patch.AskersOwn) > 0 && !app.JSON {
		app.Sayf("unchanged, and taken to be the asker's own: %s", strings.Join(patch.AskersOwn, ", "))
	}
	if app.JSON || term.IsTerminal(int(os.Stdout.Fd())) {
		return cli.Print(app, patch, func(p worker.Patch) string { return p.Patch })
	}
	_, err := io.WriteString(app.Stdout(), patch.Patch)
	return err
}

func closeThreadCommand(app *cli.App) *cobra.Command {
	var closing threads.Closing
	closeThread := func(ctx context.Context, w *worker.Worker, args []string) (worker.Thread, error) {
		t, err := w.CloseThread(ctx, args[0], closing)
		if err != nil {
			return t, err
		}
		if err := w.Distiller.One(ctx, t.ID); err != nil {
			app.Warn(err)
		}
		return w.Thread(ctx, t.ID)
	}
	cmd := &cobra.Command{
		Use: "close ID", Short: "Close a thread, end its evaluations and archive it", Args: cobra.ExactArgs(1),
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("accepted") && !closing.Accepted && closing.Answer != 0 {
				return fault.BadRequest.Errorf(
					"--answer names the accepted reply, but --accepted is false; leave out the one that is wrong")
			}
			return nil
		},
		RunE: printFromWorker(app, closeThread, headText),
	}
	cmd.Flags().BoolVar(&closing.Accepted, "accepted", false, "the asker accepted the answer")
	cmd.Flags().Int64Var(&closing.Answer, "answer", 0, "the `NUMBER` of the accepted reply (default the last reply)")
	return cmd
}

func sweepCommand(app *cli.App) *cobra.Command {
	sweep := func(ctx context.Context, w *worker.Worker, _ []string) (worker.Swept, error) {
		return w.Sweep(ctx)
	}
	return &cobra.Command{
		Use:   "sweep",
		Short: "Close, archive, distill and collect what is due, as a running service does by itself",
		Args:  cobra.ExactArgs(0),
		RunE:  printFromWorker(app, sweep, sweptText),
	}
}

func sweptText(s worker.Swept) string {
	return fmt.Sprintf("%d closed, %d archived, %d collected, %d distilled\n",
		s.Closed, s.Archived, s.Collected, s.Distilled)
}

func threadsText(list ...worker.Thread) string {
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
		if t.Summary != nil {
			state += ", summary " + string(t.Summary.Status)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", state, t.Tier, t.Events, humanize.Time(t.Active), t.ID))
	}
	return cli.Table(rows...)
}

func printTranscript(app *cli.App, t worker.Transcript) error {
	if err := cli.Print(app, t.Thread, headText); err != nil {
		return err
	}
	for e, err := range t.Events {
		if err != nil {
			return err
		}
		if err := cli.Print(app, e, eventText); err != nil {
			return err
		}
	}
	return nil
}

func headText(t worker.Thread) string {
	text := threadsText(t)
	if t.Archived {
		text += "archived as " + t.ArchiveKey() + "\n"
	}
	if t.Summary != nil {
		text += "summary " + fateText(*t.Summary) + "\n"
	}
	return text
}

var reasonTexts = map[distill.Reason]string{
	distill.NoQuestion: "the asker wrote nothing before the answer, or guard-in stopped it",
	distill.NoAnswer:   "the thread has no reply, or the accepted one was blocked",
	distill.Invalid:    "it was no valid proposal",
	distill.QueueFull:  "the review queue had no room",
	distill.ModelDown:  "the distiller's model did not answer",
	distill.Failed:     "the last try failed; genie-worker threads sweep tries again, and says why",
}

func fateText(f distill.Fate) string {
	switch {
	case len(f.Refusals) > 0:
		return f.Refusals.Error()
	case f.Reason != "":
		return fmt.Sprintf("%s: %s", f.Status, reasonTexts[f.Reason])
	case f.ID != "":
		return fmt.Sprintf("%s: %s", f.Status, f.ID)
	}
	return string(f.Status)
}

func eventText(e threads.Event) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n%d  %s  %s\n", e.Seq, e.Time.Format(time.RFC3339), eventLabels(e))
	for line := range strings.Lines(e.Text) {
		fmt.Fprintf(&text, "│ %s\n", strings.TrimRight(line, "\r\n"))
	}
	return text.String()
}

// eventLabels is one line with those of an event's labels that are set.
func eventLabels(e threads.Event) string {
	roleOrKind := cmp.Or(string(e.Role), string(e.Kind))
	labels := fmt.Sprintln(roleOrKind, e.Sender, e.ExpertTier, e.Direction, e.Verdict, e.Reason, e.Action)
	words := strings.Fields(labels)
	if e.Blocked {
		words = append(words, "(blocked)")
	}
	if e.Replayed {
		words = append(words, "(replayed)")
	}
	return printable.Line(strings.Join(words, " "))
}
