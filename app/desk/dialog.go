package desk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
)

// askLine reads a line below what is on the screen. If the owner thinks better of it, ok is false.
func (w *walk) askLine(ctx context.Context, prompt, hint string) (line string, ok bool, err error) {
	f := w.terminal.last
	f.message = []string{f.rule(hint)}
	f.prompt = ""
	w.terminal.draw(f)
	line, err = w.terminal.line(ctx, prompt)
	if errors.Is(err, io.EOF) {
		return "", false, nil
	}
	return line, err == nil, err
}

// choose shows a question until one of the answers is given. Escape and q give the last of them.
func (w *walk) choose(ctx context.Context, title string, body []string, prompt string, answers ...key) (key, error) {
	if err := w.terminal.dropTypedAhead(ctx); err != nil {
		return "", err
	}
	for {
		f := w.frame(title)
		f.body = body
		if len(body) > f.room() {
			more := f.clip(faint, fmt.Sprintf("and %d more", len(body)-f.room()+1))
			f.body = append(slices.Clone(body[:f.room()-1]), more)
		}
		f.message = f.line(notice, title)
		f.prompt = prompt + " "
		if len(f.prompt) >= f.width {
			f.prompt = fmt.Sprint(answers) + " "
		}
		k, err := w.ask(ctx, f)
		switch {
		case err != nil || slices.Contains(answers, k):
			return k, err
		case k == keyEscape || k == "q":
			return answers[len(answers)-1], nil
		}
	}
}

// confirm lists the rows that a question is about.
func (w *walk) confirm(ctx context.Context, question string, rows []*row) (bool, error) {
	p := w.terminal.page()
	var lines []string
	for _, r := range rows {
		lines = append(lines, w.listLine(p, r, false))
	}
	answer, err := w.choose(ctx, question, lines, "[y]es  [n]o", "y", "n")
	return err == nil && answer == "y", err
}

// pager shows lines until a key that does not scroll is pressed.
func (w *walk) pager(ctx context.Context, title string, layOut func(page) []string) error {
	var lines []string
	top, width := 0, 0
	for {
		f := w.frame(title)
		if f.width != width {
			lines, width = layOut(f.page), f.width
		}
		top = max(min(top, len(lines)-f.room()), 0)
		f.body = lines[top:]
		f.prompt = "[q] back "
		if len(f.body) > f.room() {
			f.prompt = "[space]  " + f.prompt
		}
		k, err := w.ask(ctx, f)
		if err != nil {
			return err
		}
		step, moves := movement(k, f.room(), len(lines))
		if !moves && k != keyRedraw {
			return nil
		}
		top += step
	}
}

// movement is how far a key moves through so many lines, of which room are on the screen.
func movement(k key, room, count int) (step int, moves bool) {
	step, moves = map[key]int{
		keyDown: 1, keyUp: -1, keyPageDown: room, " ": room, keyPageUp: -room, keyEnd: count, keyHome: -count,
	}[k]
	return step, moves
}

func (w *walk) showHistory(ctx context.Context) error {
	h, err := ReadHistory(ctx, w.owner)
	if err != nil {
		return w.carryOn(ctx, err)
	}
	return w.pager(ctx, "decisions, the newest first", func(p page) []string { return p.history(h) })
}
