package progress

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/term"

	"genie/internal/printable"
)

// redraw is also the delay before the first line, so that quick commands show none.
const redraw = 150 * time.Millisecond

// Line shows the latest step on one line of a terminal, and nothing elsewhere.
type Line struct {
	out *os.File

	mu    sync.Mutex
	text  string
	timer *time.Timer
	drawn bool
}

// NewLine returns a line that draws on out.
func NewLine(out *os.File) *Line { return &Line{out: out} }

// Show replaces the text.
func (l *Line) Show(text string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = text
	if l.timer == nil {
		l.timer = time.AfterFunc(redraw, l.draw)
	}
}

func (l *Line) draw() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timer = nil
	if l.text == "" || !term.IsTerminal(int(l.out.Fd())) {
		return
	}
	// Wrapping is turned off around the text, so a long line is cut and can be erased.
	fmt.Fprintf(l.out, "\r\x1b[K\x1b[?7l%s\x1b[?7h", printable.Line(l.text))
	l.drawn = true
}

// Clear erases the line. Call it before printing anything else.
func (l *Line) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = ""
	if l.drawn {
		fmt.Fprint(l.out, "\r\x1b[K")
		l.drawn = false
	}
}
