package desk

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"genie/internal/printable"
)

// key is a character in lower case, or one of the names below.
type key string

const (
	keyEnter    key = "enter"
	keyEscape   key = "escape"
	keyUp       key = "up"
	keyDown     key = "down"
	keyLeft     key = "left"
	keyRight    key = "right"
	keyPageUp   key = "page up"
	keyPageDown key = "page down"
	keyHome     key = "home"
	keyEnd      key = "end"
	// keyRedraw also stands for a change of the terminal's size.
	keyRedraw key = "redraw"
	// keyPaste stands for text that was not typed key by key.
	keyPaste key = "paste"
)

const (
	escape = "\x1b"
	ctrlC  = "\x03"
	ctrlD  = "\x04"
	ctrlL  = "\x0c"
)

var namedKeys = map[string]key{
	"\r": keyEnter, "\n": keyEnter, "\r\n": keyEnter, escape: keyEscape, ctrlC: "q", ctrlD: "q", ctrlL: keyRedraw,
	"\x1b[A": keyUp, "\x1bOA": keyUp, "k": keyUp, "\x1b[B": keyDown, "\x1bOB": keyDown, "j": keyDown,
	"\x1b[C": keyRight, "\x1bOC": keyRight, "\x1b[D": keyLeft, "\x1bOD": keyLeft,
	"\x1b[5~": keyPageUp, "\x1b[6~": keyPageDown,
	"\x1b[H": keyHome, "\x1bOH": keyHome, "\x1b[1~": keyHome, "\x1b[F": keyEnd, "\x1bOF": keyEnd, "\x1b[4~": keyEnd,
}

const (
	// pollTime is how long a read may take to notice that its context has ended, or that the size has changed.
	pollTime = 100 * time.Millisecond
	// quietTime is longer than the time between two repeats of a held key, which by default is 90 ms at most.
	quietTime = 120 * time.Millisecond
	// sequenceTime is how long the rest of an escape sequence may take to arrive, and pasteTime the rest of a paste.
	sequenceTime = 30 * time.Millisecond
	pasteTime    = time.Second
	// maxTypedBytes is kept of a paste. It is also the line editor's own limit.
	maxTypedBytes = 4096
)

// keyboard reads a raw terminal. A paste is never taken for keys.
type keyboard struct {
	in *os.File
	// waiting are keys that arrived together, as those of a mouse wheel do.
	waiting []key
	// drawn is the page as it was when the screen was last drawn.
	drawn page
	// typed has each prompt's earlier answers.
	typed map[string]term.History
}

// readWithin returns what arrives within a time, which may be nothing.
func (k *keyboard) readWithin(ctx context.Context, wait time.Duration) (string, error) {
	for ctx.Err() == nil {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(k.in.Fd()), Events: unix.POLLIN}}, int(wait.Milliseconds()))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || ready == 0 {
			return "", err
		}
		buf := make([]byte, maxTypedBytes)
		n, err := k.in.Read(buf)
		return string(buf[:n]), err
	}
	return "", ctx.Err()
}

// readWhole is readWithin, but waits for the end of an escape sequence or a paste, whose letters are no keys.
func (k *keyboard) readWhole(ctx context.Context, wait time.Duration) (string, error) {
	got, err := k.readWithin(ctx, wait)
	for err == nil {
		switch {
		case strings.Contains(got, ansi.BracketedPasteStart) && !strings.Contains(got, ansi.BracketedPasteEnd):
			wait = pasteTime
		case strings.HasPrefix(got, escape) && strings.Trim(got, escape+"[O0123456789;") == "":
			wait = sequenceTime
		default:
			return got, nil
		}
		var more string
		more, err = k.readWithin(ctx, wait)
		if more == "" {
			break
		}
		if len(got) > 2*maxTypedBytes { // the middle goes, since the end may be half of the paste's closing mark
			got = got[:maxTypedBytes] + got[len(got)-len(ansi.BracketedPasteEnd):]
		}
		got += more
	}
	return got, err
}

// next waits for a key. Ctrl-C and Ctrl-D are q.
func (k *keyboard) next(ctx context.Context) (key, error) {
	for len(k.waiting) == 0 {
		if now := newPage(os.Stdout); !now.sameSize(k.drawn) {
			return keyRedraw, nil
		}
		got, err := k.readWhole(ctx, pollTime)
		if err != nil {
			return "", err
		}
		k.waiting = parseKeys(got)
	}
	next := k.waiting[0]
	k.waiting = k.waiting[1:]
	if next == keyPaste {
		_, err := k.quiet(ctx) // its last letter may come by itself
		return next, err
	}
	return next, nil
}

// parseKeys takes what arrived at once for one key, a run of one movement, or else a paste.
func parseKeys(got string) []key {
	if named, ok := namedKeys[got]; ok {
		return []key{named}
	}
	if typed := strings.TrimRight(got, "\r\n"); len(typed) == 1 {
		return []key{key(strings.ToLower(typed))}
	}
	for sequence, named := range namedKeys {
		moves := named == keyUp || named == keyDown
		if count := len(got) / len(sequence); moves && got == strings.Repeat(sequence, count) {
			return slices.Repeat([]key{named}, count)
		}
	}
	if got == "" || (strings.HasPrefix(got, escape) && !strings.Contains(got, ansi.BracketedPasteStart)) {
		return nil // nothing, or a key that means nothing here
	}
	return []key{keyPaste}
}

// quiet drops input until there is a pause, and reports whether there was none to drop.
// A key that is followed by more is being held down, or is the start of a paste.
func (k *keyboard) quiet(ctx context.Context) (bool, error) {
	k.waiting = nil
	for first := true; ; first = false {
		got, err := k.readWhole(ctx, quietTime)
		if got == "" || err != nil {
			return first, err
		}
	}
}

// dropTypedAhead keeps a key that was pressed for one screen from acting on the next. Only quitting is let through.
func (k *keyboard) dropTypedAhead(ctx context.Context) error {
	k.waiting = nil
	for {
		got, err := k.readWhole(ctx, 0)
		if got == "" || err != nil {
			return err
		}
		if keys := parseKeys(got); slices.Equal(keys, []key{"q"}) {
			k.waiting = keys
		}
	}
}

// line reads a line with the usual editing keys, and the arrows for earlier answers to the same prompt.
// Escape, Ctrl-C and Ctrl-D give io.EOF.
func (k *keyboard) line(ctx context.Context, prompt string) (string, error) {
	editor := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{&lineInput{ctx: ctx, keyboard: k}, os.Stdout}, prompt)
	if err := editor.SetSize(k.drawn.width, k.drawn.height); err != nil {
		return "", err
	}
	if k.typed[prompt] == nil {
		k.typed[prompt] = answers{editor.History}
	}
	editor.History = k.typed[prompt]
	line, err := editor.ReadLine()
	return strings.TrimSpace(line), err
}

// answers is a history without empty lines and repeats.
type answers struct{ term.History }

func (a answers) Add(line string) {
	if line != "" && (a.Len() == 0 || a.At(0) != line) {
		a.History.Add(line)
	}
}

// lineInput is the keyboard until a context ends.
// It puts a paste on one line, so that only the owner's Enter ends it.
type lineInput struct {
	ctx      context.Context //nolint:containedctx // io.Reader has no place for it
	keyboard *keyboard
	unread   string
}

func (in *lineInput) Read(p []byte) (int, error) {
	for in.unread == "" {
		got, err := in.keyboard.readWhole(in.ctx, pollTime)
		if err != nil {
			return 0, err
		}
		switch {
		case got == escape:
			got = ctrlC
		case strings.Contains(got, ansi.BracketedPasteStart):
			got = printable.Line(squeeze(ansi.Strip(got)))
		}
		in.unread = got
	}
	n := copy(p, in.unread)
	in.unread = in.unread[n:]
	return n, nil
}
