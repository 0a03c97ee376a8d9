package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/term"

	"genie/internal/fault"
	"genie/review/admit"
)

// walk takes the owner through the entries that were pending when it began.
func (d *desk) walk(ctx context.Context, _ []string) error {
	if !term.IsTerminal(0) || !term.IsTerminal(1) || d.JSON {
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
		if err := d.review(ctx, keys, e.ID, fmt.Sprintf("%d of %d", i+1, len(queue.Entries))); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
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
		next := ""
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
		if err != nil && fault.KindOf(err) == fault.Worker {
			return err
		} else if err != nil {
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
	rule := "── " + place + " " + strings.Repeat("─", max(p.width-len(place)-4, 0))
	lines := append([]string{"", p.paint(faint, rule)}, p.lines(c)...)
	for room := p.height - 2; len(lines) > room; {
		fmt.Println(strings.Join(lines[:room], "\n"))
		lines = lines[room:]
		key, err := keys.choose(ctx, p.paint(bold, fmt.Sprintf("%d more lines: [space] go on  [r]eject  [s]kip  [q]uit ", len(lines))), " \rrsq")
		if err != nil || key != ' ' && key != '\r' {
			return key, err
		}
	}
	fmt.Print(strings.Join(lines, "\n"), "\n\n")
	prompt, choices := "[r]eject  [e]dit  [s]kip  [q]uit ", "resq"
	if len(c.Refusals) == 0 {
		prompt, choices = "[a]pprove  "+prompt, "a"+choices
	}
	return keys.choose(ctx, p.paint(bold, prompt), choices)
}

// rejectWithReason returns the id if the owner thought better of it.
func (d *desk) rejectWithReason(ctx context.Context, keys *keyboard, id string) (string, error) {
	reason, err := keys.line(ctx, "Reason (Ctrl-C to go back): ")
	if errors.Is(err, io.EOF) {
		return id, nil
	} else if err != nil {
		return "", err
	}
	return "", d.reject(ctx, id, strings.TrimSpace(reason))
}
