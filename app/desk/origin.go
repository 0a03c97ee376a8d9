package desk

import (
	"fmt"
	"slices"
	"strings"

	"genie/internal/printable"
	"genie/review"
)

// Whoever wrote the queue's file chose how long its origin is. So much of each part is shown.
const (
	maxOriginCharacters = 6000
	maxOriginLines      = 60
)

// asAbove stands for paragraphs that the entry has too.
const asAbove = "[… as in the entry …]"

// origin shows where an entry came from, without what its text has said already.
func (p page) origin(o review.Origin, text string) []string {
	var lines []string
	if o.Withheld != "" {
		withheld := fmt.Sprintf("The question and the answer are withheld, for the rule %.60s.", o.Withheld)
		lines = slices.Concat(blank, p.line(bold, withheld))
	}
	said := squeeze(text)
	for _, part := range []struct{ name, text string }{
		{"The question", o.Question}, {"The answer", o.Answer}, {"The evaluations", o.Evidence},
	} {
		if rest := unsaid(part.text, said); rest != "" {
			lines = slices.Concat(lines, blank, p.line(bold, part.name), p.block(plain, margin, bounded(rest)))
		}
	}
	return lines
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), " ") }

// unsaid leaves out each run of paragraphs that is in said. It is "" if they all are.
func unsaid(text, said string) string {
	var kept []string
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(text, "\r\n", "\n"), "\n\n") {
		words := squeeze(paragraph)
		switch {
		case words == "":
		case !strings.Contains(said, words):
			kept = append(kept, strings.Trim(paragraph, "\n"))
		case len(kept) == 0 || kept[len(kept)-1] != asAbove:
			kept = append(kept, asAbove)
		}
	}
	if slices.Equal(kept, []string{asAbove}) {
		return ""
	}
	return strings.Join(kept, "\n\n")
}

func bounded(text string) string {
	lines := strings.Split(printable.Start(text, maxOriginCharacters), "\n")
	if len(lines) > maxOriginLines {
		lines = append(lines[:maxOriginLines], "…")
	}
	return strings.Join(lines, "\n")
}
