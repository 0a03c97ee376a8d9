package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"genie/internal/fault"
	"genie/review/admit"
)

// walk takes the owner through the entries that were pending when it began.
func (d *desk) walk(ctx context.Context, _ []string) error {
	if !term.IsTerminal(unix.Stdin) || !term.IsTerminal(unix.Stdout) || d.JSON {
		return fault.BadRequest.Errorf("the review needs a terminal; in a script use list, show, approve and reject")
	}
	queue, err := d.owner.Queue.List()
	if err != nil {
		return err
	}
	for _, bad := range queue.Damaged {
		d.Warn(errors.New(bad.Error))
	}
	keys := &keyboard{}
	for i, e := range queue.Entries {
		place := fmt.Sprintf("%d of %d", i+1, len(queue.Entries))
		err := d.review(ctx, keys, e.ID, place)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
	}
	left, err := d.owner.Queue.List()
	fmt.Printf("\n%d left in the queue.\n", len(left.Entries))
	return err
}

// review shows one entry until it is dealt with. io.EOF means that the owner has quit.
func (d *desk) review(ctx context.Context, keys *keyboard, id, place string) error {
	for id != "" {
		c, err := d.owner.Open(ctx, id)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil // another reviewer was quicker
		case fault.KindOf(err) == fault.Refused:
			d.Warn(err)
			return nil
		case err != nil:
			return err
		}
		key, err := ask(ctx, keys, c, place)
		if err != nil {
			return err
		}
		next := "" // the entry to show in this one's place, if any
		switch key {
		case 'a':
			err = d.approve(ctx, c)
		case 'r':
			next, err = d.rejectWithReason(ctx, keys, id)
		case 'e':
			next, err = d.edit(ctx, keys, c.Entry)
		case 'q':
			return io.EOF
		}
		if err != nil {
			if fault.KindOf(err) == fault.Worker {
				return err
			}
			d.Warn(err)
			next = id
		}
		id = next
	}
	return nil
}

// ask offers approval only once every line has been on the screen.
func ask(ctx context.Context, keys *keyboard, c admit.Case, place string) (byte, error) {
	p := newPage(os.Stdout)
	title := "── " + place + " "
	rule := title + strings.Repeat("─", max(p.width-ansi.StringWidth(title), 0))
	lines := append([]string{"", p.paint(faint, rule)}, p.lines(c)...)
	const promptLines = 2
	room := p.height - promptLines
	for len(lines) > room {
		fmt.Println(strings.Join(lines[:room], "\n"))
		lines = lines[room:]
		prompt := fmt.Sprintf("%d more lines: [space] go on  [r]eject  [s]kip  [q]uit ", len(lines))
		key, err := keys.choose(ctx, p.paint(bold, prompt), " \rrsq")
		goOn := key == ' ' || key == '\r'
		if err != nil || !goOn {
			return key, err
		}
	}
	fmt.Print(strings.Join(lines, "\n"), "\n\n")
	prompt := "[r]eject  [e]dit  [s]kip  [q]uit "
	choices := "resq"
	if len(c.Refusals) == 0 {
		prompt = "[a]pprove  " + prompt
		choices = "a" + choices
	}
	return keys.choose(ctx, p.paint(bold, prompt), choices)
}

// rejectWithReason returns the id if the owner thought better of it.
func (d *desk) rejectWithReason(ctx context.Context, keys *keyboard, id string) (string, error) {
	reason, err := keys.line(ctx, "Reason (Ctrl-C to go back): ")
	if errors.Is(err, io.EOF) {
		return id, nil
	}
	if err != nil {
		return "", err
	}
	return "", d.reject(ctx, id, strings.TrimSpace(reason))
}
