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
	width, _, err := term.GetSize(int(l.out.Fd()))
	if l.text == "" || err != nil {
		return
	}
	text := fit(printable.Line(l.text), width)
	// Wrapping is turned off around the text, so that wide characters cannot make a line that cannot be erased.
	fmt.Fprintf(l.out, "\r\x1b[K\x1b[?7l%s\x1b[?7h", text)
	l.drawn = true
}

// fit shortens text to less than width. The figures are at the end, so it is the middle that gives way.
func fit(text string, width int) string {
	const tooNarrow = 20 // for both ends to say anything
	runes := []rune(text)
	if width <= tooNarrow || len(runes) < width {
		return text
	}
	head := width / 4
	tail := width - head - 2 // one column for the ellipsis, and the last stays empty
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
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
