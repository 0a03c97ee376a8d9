package desk

import (
	"cmp"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"genie/internal/printable"
)

// page lays text out. Every line of a stranger's has a margin before it, so none can pass for the program's.
type page struct {
	width, height int // 0 if it is not a terminal
	colour        bool
	// cramped is set for a terminal that is smaller than width and height say.
	cramped bool
	// walking is set in the walk, where an entry goes by its number and lines are scarce.
	walking bool
}

// A terminal that reports no size is taken to have the usual one.
const (
	usualWidth, usualHeight = 80, 24
	minWidth, minHeight     = 20, 5
)

func newPage(out *os.File) page {
	width, height, err := term.GetSize(int(out.Fd()))
	if err != nil {
		return page{}
	}
	width, height = cmp.Or(width, usualWidth), cmp.Or(height, usualHeight)
	return page{
		width:   max(width, minWidth),
		height:  max(height, minHeight),
		cramped: width < minWidth || height < minHeight,
		colour:  os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
}

var (
	plain   ansi.Style
	bold    = plain.Bold()
	faint   = plain.Faint()
	chosen  = plain.Reverse(true)
	added   = plain.ForegroundColor(ansi.Green)
	removed = plain.ForegroundColor(ansi.Red)
	notice  = plain.Bold().ForegroundColor(ansi.Yellow)
)

func (p page) paint(style ansi.Style, text string) string {
	if !p.colour || len(style) == 0 || text == "" {
		return text
	}
	return style.Styled(text)
}

// margin stands before a stranger's text.
const margin = "│ "

// blank is a line between two parts.
var blank = []string{""}

// block makes text safe and wraps it. A line that goes on from the one above has a broken margin.
func (p page) block(style ansi.Style, margin, text string) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		line = printable.Line(strings.ReplaceAll(line, "\t", "    "))
		edge := margin
		for _, part := range p.wrap(line, p.width-ansi.StringWidth(margin)) {
			lines = append(lines, p.paint(faint, edge)+p.paint(style, part))
			edge = strings.Replace(margin, "│", "┆", 1)
		}
	}
	return lines
}

// wrap breaks a line at spaces where it can, and drops nothing but the space at each break. No part is wider
// than room, since the terminal's own wrapping would push lines off the screen unseen.
func (p page) wrap(line string, room int) (parts []string) {
	for p.width > 0 {
		end := fitting(line, room)
		if end == len(line) {
			break
		}
		next := end
		// The space may be the first character that does not fit. One in the indentation is no place to break.
		if space := strings.LastIndexByte(line[:end+1], ' '); strings.TrimSpace(line[:max(space, 0)]) != "" {
			end, next = space, space+1
		}
		parts = append(parts, line[:end])
		line = line[next:]
	}
	return append(parts, line)
}

// fitting is how many bytes of a line fit in room. Terminals differ on which runes share a cell, so none do here.
func fitting(line string, room int) int {
	for i, r := range line {
		room -= runeCells(r)
		if room < 0 {
			return i
		}
	}
	return len(line)
}

func runeCells(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	return ansi.StringWidthWc(string(r))
}

// line is a block of the program's own, in which a stranger's words can start no new line.
func (p page) line(style ansi.Style, text string) []string {
	return p.block(style, "", printable.Line(text))
}

// clip makes text safe, and cuts it to one line.
func (p page) clip(style ansi.Style, text string) string {
	text = printable.Line(printable.Start(text, max(p.width, usualWidth)*2))
	if p.width > 0 && fitting(text, p.width) < len(text) {
		text = text[:fitting(text, p.width-1)] + "…"
	}
	return p.paint(style, text)
}

// rule is a line across the page with some labels in it. Those that do not fit are cut.
func (p page) rule(labels ...string) string {
	text := "──"
	for _, label := range labels {
		if label != "" {
			text += " " + printable.Line(label) + " ──"
		}
	}
	text += strings.Repeat("─", p.width)
	return p.paint(faint, text[:fitting(text, p.width)])
}

func (p page) sameSize(other page) bool {
	return p.width == other.width && p.height == other.height && p.cramped == other.cramped
}
