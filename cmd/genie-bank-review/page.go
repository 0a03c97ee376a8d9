package main

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/term"

	"genie/internal/printable"
	"genie/review/admit"
)

// page lays a case out. Every line of a stranger's has a margin before it, so none can pass for the program's.
type page struct {
	width, height int // 0 if it is not a terminal
	colour        bool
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
	return page{
		width:  max(cmp.Or(width, usualWidth), minWidth),
		height: max(cmp.Or(height, usualHeight), minHeight),
		colour: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
}

var (
	plain   ansi.Style
	bold    = plain.Bold()
	faint   = plain.Faint()
	added   = plain.ForegroundColor(ansi.Green)
	removed = plain.ForegroundColor(ansi.Red)
	notice  = plain.Bold().ForegroundColor(ansi.Yellow)
)

func (p page) paint(style ansi.Style, text string) string {
	if !p.colour || len(style) == 0 {
		return text
	}
	return style.Styled(text)
}

// block makes text safe and wraps it. A line that goes on from the one above has a broken margin.
func (p page) block(style ansi.Style, margin, text string) (lines []string) {
	for line := range strings.SplitSeq(strings.TrimSuffix(text, "\n"), "\n") {
		line = printable.Line(strings.ReplaceAll(line, "\t", "    "))
		if p.width > 0 {
			line = ansi.Wrap(line, p.width-ansi.StringWidth(margin), "")
		}
		edge := margin
		for part := range strings.SplitSeq(line, "\n") {
			lines = append(lines, p.paint(faint, edge)+p.paint(style, part))
			edge = strings.Replace(margin, "│", "┆", 1)
		}
	}
	return lines
}

func (p page) lines(c admit.Case) []string {
	lines := p.block(bold, "", printable.Line(c.DocumentID))
	lines = append(lines, p.block(plain, "", "id      "+c.ID)...)
	lines = append(lines, p.block(plain, "", "thread  "+printable.Line(cmp.Or(c.Thread, "none")))...)
	lines = append(lines, "queued  "+humanize.Time(c.QueuedAt), "")
	lines = append(lines, p.block(plain, "│ ", c.Text)...)
	if c.Replaces != nil {
		lines = append(lines, "")
		lines = append(lines, p.difference(c)...)
	}
	if len(c.Similar) > 0 {
		lines = append(lines, "", p.paint(bold, "Similar entries in the bank"))
	}
	for _, e := range c.Similar {
		lines = append(lines, p.block(plain, "│ ", e.DocumentID+": "+e.Title())...)
	}
	if len(c.Refusals) > 0 {
		refusal := "It cannot be approved as it is. It is " + c.Refusals.Error()
		lines = append(lines, "")
		lines = append(lines, p.block(notice, "", refusal)...)
	}
	return lines
}

func (p page) difference(c admit.Case) []string {
	old := c.Replaces
	if old.Text == c.Text {
		return p.block(notice, "", "The bank has this text already; approving it only clears it from the queue.")
	}
	date := old.ApprovedAt.Format(time.DateOnly)
	lines := p.block(notice, "", fmt.Sprintf("Replaces the entry that %s approved on %s", old.ApprovedBy, date))
	for _, line := range diffLines(old.Text, c.Text) {
		lines = append(lines, p.block(diffStyles[line[0]], "│ ", line)...)
	}
	return lines
}

// diffStyles has the style of a diff's line, by its first byte.
var diffStyles = map[byte]ansi.Style{'+': added, '-': removed, '@': faint}

// diffLines is the unified diff of two texts that differ, without its header.
func diffLines(before, after string) []string {
	const headerLines = 3
	unified := string(diff.Diff("", []byte(before), "", []byte(after)))
	return strings.Split(strings.TrimSuffix(unified, "\n"), "\n")[headerLines:]
}
