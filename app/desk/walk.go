package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"genie/app/cli"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/review"
	"genie/review/admit"
)

// walk is the review on a terminal.
type walk struct {
	app      *cli.App
	owner    admit.Owner
	terminal terminal
	sitting  admit.Sitting
	courier  courier

	board   board
	damaged []review.Damaged
	// at is the entry on the screen, or under the list's cursor. The trail has those that were shown before it.
	at    *row
	trail []*row
	// filter chooses the entries to go through, and search is the last one made among those.
	filter, search filter

	// message is shown until the next key.
	message      string
	messageStyle ansi.Style
	// warnings are the bank's. They may come from the courier, and are printed at the end.
	warnings sync.Map
}

// view shows something until the owner leaves it, and returns the view to show next, or nil to quit.
type view func(context.Context) (view, error)

// Walk goes through the queue on the terminal until the owner quits. Without Hindsight, index is nil.
func Walk(ctx context.Context, app *cli.App, owner admit.Owner, index *admit.Index) error {
	if !term.IsTerminal(unix.Stdin) || !term.IsTerminal(unix.Stdout) || app.JSON {
		return fault.BadRequest.Errorf("the review needs a terminal; in a script use list, show, approve and reject")
	}
	w := newWalk(app, owner, index)
	if err := w.reload(); err != nil {
		return err
	}
	sendCtx, stopSending := context.WithCancel(progress.Silence(ctx))
	defer stopSending()
	var err error
	if len(w.board.rows) > 0 {
		err = w.run(sendCtx)
	}
	progress.Sayf(ctx, "send the last changes to Hindsight")
	if unsent := w.courier.finish(stopSending); unsent != nil {
		app.Warn(unsent)
	}
	return errors.Join(err, w.sumUp())
}

func newWalk(app *cli.App, owner admit.Owner, index *admit.Index) *walk {
	w := &walk{app: app, owner: owner, courier: courier{unsent: map[string]bool{}}}
	w.terminal.keyboard = keyboard{in: os.Stdin, typed: map[string]term.History{}}
	w.owner.Bank.Warn = func(err error) { w.warnings.Store(err.Error(), true) }
	if index != nil {
		w.courier.index = &admit.Index{Bank: w.owner.Bank, Server: index.Server}
	}
	w.sitting.Owner = w.owner
	return w
}

func (w *walk) run(ctx context.Context) (err error) {
	if err := w.terminal.take(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, w.terminal.release()) }()
	w.at = w.board.rows[0]
	if len(w.damaged) > 0 {
		w.warn(fmt.Errorf("%s damaged or unreadable; genie-bank-review list says how",
			english.Plural(len(w.damaged), "file in the queue is", "files in the queue are")))
	}
	for next := view(w.reading); next != nil && err == nil; {
		next, err = next(ctx)
	}
	if errors.Is(err, io.EOF) { // the terminal has gone
		return nil
	}
	return err
}

// sumUp is what stays on the terminal after the walk.
func (w *walk) sumUp() error {
	err := w.reload()
	for warning := range w.warnings.Range {
		w.app.Sayf("warning: %s", warning)
	}
	for _, bad := range w.damaged {
		w.app.Warn(errors.New(bad.Error))
	}
	fmt.Fprintln(w.app.Stdout(), w.tally())
	return err
}

func (w *walk) tally() string {
	count := map[review.Status]int{}
	for _, r := range w.board.rows {
		count[r.status]++
	}
	left := fmt.Sprintf("%d left in the queue.", count[review.Pending])
	if count[review.Approved]+count[review.Rejected] == 0 {
		return left
	}
	return fmt.Sprintf("%d approved, %d rejected.\n%s", count[review.Approved], count[review.Rejected], left)
}

// reload takes in what has been proposed, or decided by others, meanwhile.
func (w *walk) reload() error {
	l, err := w.owner.Queue.List()
	if err != nil {
		return err
	}
	w.board.update(l.Entries)
	w.damaged = l.Damaged
	return nil
}

func (w *walk) sayf(format string, args ...any) {
	w.message, w.messageStyle = fmt.Sprintf(format, args...), faint
}

func (w *walk) warn(err error) { w.message, w.messageStyle = err.Error(), notice }

// frame starts a screen whose top rule has the labels.
func (w *walk) frame(labels ...string) frame {
	p := w.terminal.page()
	f := frame{page: p, top: p.rule(slices.Insert(labels, 1, w.courier.label())...)}
	if w.message != "" {
		f.message = p.block(w.messageStyle, "", w.message)
	}
	return f
}

// ask draws a frame and waits for a key.
func (w *walk) ask(ctx context.Context, f frame) (key, error) {
	w.terminal.draw(f)
	k, err := w.terminal.next(ctx)
	if k != keyRedraw {
		w.message = ""
	}
	if k == keyPaste {
		w.sayf("A paste, or several keys at once, was ignored.")
	}
	return k, err
}

// goTo makes a row the next to be read, and remembers the way back.
func (w *walk) goTo(r *row) view {
	if r != w.at {
		w.trail = append(w.trail, w.at)
	}
	w.at = r
	return w.reading
}

// from returns the first of the rows whose number is at least number, or nil.
func from(rows []*row, number int) *row {
	for _, r := range rows {
		if r.number >= number {
			return r
		}
	}
	return nil
}

// onward goes to the next entry that the filter passes.
func (w *walk) onward() view {
	if r := from(w.board.pending(w.filter), w.at.number+1); r != nil {
		return w.goTo(r)
	}
	if w.filter.active() {
		return w.overview
	}
	return w.ending
}

// back returns to the entry that was shown before, even if it has been decided, or else to the one above.
func (w *walk) back() view {
	switch {
	case len(w.trail) > 0:
		w.at = w.trail[len(w.trail)-1]
		w.trail = w.trail[:len(w.trail)-1]
	case w.at.number > 1:
		w.at = w.board.rows[w.at.number-2]
	default:
		w.sayf("This is the first entry.")
	}
	return w.reading
}

// ending follows the last entry. It waits, since quitting would end the chance to undo.
func (w *walk) ending(ctx context.Context) (view, error) {
	known := len(w.board.rows)
	if err := w.reload(); err != nil {
		return nil, err
	}
	if len(w.board.rows) > known {
		return w.goTo(w.board.rows[known]), nil
	}
	f := w.frame("the end")
	f.body = f.block(plain, "", "\n"+w.tally())
	f.prompt = f.hints("[u]ndo", "[b]ack", "[l]ist", "[h]istory")
	k, err := w.ask(ctx, f)
	switch {
	case err != nil:
		return nil, err
	case k == "b" || k == keyLeft:
		return w.reading, nil
	}
	return w.anywhere(ctx, k, w.ending)
}

// anywhere acts on the keys that every view has. For any other it returns stay.
func (w *walk) anywhere(ctx context.Context, k key, stay view) (view, error) {
	switch k {
	case "q":
		return nil, nil
	case "l":
		return w.overview, w.reload()
	case "u":
		return w.undo(ctx, stay)
	case "f":
		return w.askFilter(ctx, stay)
	case "g":
		return w.askJump(ctx, stay)
	case "h":
		return stay, w.showHistory(ctx)
	case "?":
		return stay, w.pager(ctx, "keys", page.help)
	default:
		return stay, nil
	}
}
