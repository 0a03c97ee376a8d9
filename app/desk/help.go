package desk

import (
	"fmt"
	"strings"
)

// keyHelp fits one screen of 80 by 24.
var keyHelp = []struct{ keys, action string }{
	{"a", "approve, once all the text has been on the screen"},
	{"r", "reject; in the list, all that are marked"},
	{"e", "edit in $EDITOR"},
	{"s →", "skip to the next entry"},
	{"b ←", "go back"},
	{"u", "undo the last decision, then the one before it"},
	{"space", "next page; ↑ ↓ j k, PgUp, PgDn and Home also scroll"},
	{"l", "the list, in which Enter opens an entry"},
	{"x *", "mark an entry; in the list, * marks or unmarks all"},
	{"t", "reject all that waits from this entry's thread"},
	{"c", "list this entry's copies"},
	{"f", "filter; in the list, Esc ends it"},
	{"/ n", "search, and go to the next match"},
	{"g", "go to a number, an id or a document id"},
	{"h", "past decisions"},
	{"q", "quit; nothing can be undone after that"},
	{},
	{"terms", filterHint},
	{"proofs", ProofNames},
	{"signs", "✓ proved  ✗ last evaluation failed  = has a near duplicate"},
}

func (p page) help() (lines []string) {
	const keysWidth = 7
	for _, h := range keyHelp {
		keys := fmt.Sprintf("%-*s", keysWidth, h.keys)
		for _, part := range p.wrap(h.action, p.width-keysWidth) {
			lines = append(lines, p.paint(bold, keys)+part)
			keys = strings.Repeat(" ", keysWidth)
		}
	}
	return lines
}
