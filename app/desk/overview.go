package desk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"genie/review"
)

// lister is the view of all pending entries that the filter passes.
type lister struct {
	*walk
	rows        []*row
	top, cursor int
	// opened is where the walk was before the list, for the way back.
	opened *row
}

func (w *walk) overview(context.Context) (view, error) {
	return (&lister{walk: w, opened: w.at}).show, nil
}

// refresh drops a filter that has nothing left, and puts the cursor at the walk's place or as near as can be.
func (l *lister) refresh() {
	l.rows = l.board.pending(l.filter)
	for len(l.rows) == 0 && l.filter.active() {
		l.endFilter()
		l.rows = l.board.pending(l.filter)
	}
	if len(l.rows) > 0 {
		l.at = cmp.Or(from(l.rows, l.at.number), l.rows[len(l.rows)-1])
		l.cursor = slices.Index(l.rows, l.at)
	}
}

func (l *lister) show(ctx context.Context) (view, error) {
	l.refresh()
	if len(l.rows) == 0 {
		return l.ending, nil
	}
	marked := ""
	if count := len(l.marked()); count > 0 {
		marked = fmt.Sprintf("%d marked", count)
	}
	f := l.frame("list", marked, l.left())
	l.top = max(min(l.top, l.cursor, len(l.rows)-f.room()), l.cursor-f.room()+1, 0)
	for _, r := range l.rows[l.top:min(l.top+f.room(), len(l.rows))] {
		f.body = append(f.body, l.listLine(f.page, r, r == l.at))
	}
	if len(f.message) == 0 {
		f.message = []string{f.rule(l.at.DocumentID, l.at.Thread)}
	}
	f.prompt = f.hints("[enter] read", "[x] mark", "[r]eject", "[f]ilter", "[/] search", "[u]ndo")
	k, err := l.ask(ctx, f)
	if err != nil {
		return nil, err
	}
	if l.move(k, f.room()) {
		return l.show, nil
	}
	return l.act(ctx, k)
}

// marked is what r would reject. A mark that the filter hides does not count.
func (l *lister) marked() []*row {
	return slices.DeleteFunc(slices.Clone(l.rows), func(r *row) bool { return !r.marked })
}

// proofSigns are for the list, where an entry without one has no proof.
var proofSigns = map[review.Proof]string{review.Proved: "✓", review.Failing: "✗"}

// listLine has the program's signs before the margin, and the stranger's title after it.
func (w *walk) listLine(p page, r *row, atCursor bool) string {
	style, cursor, mark, twin := plain, " ", " ", " "
	if atCursor {
		style, cursor = chosen, ">"
	}
	if r.marked {
		mark = "x"
	}
	if w.board.hasTwin(r) {
		twin = "="
	}
	digits := len(strconv.Itoa(len(w.board.rows)))
	proof := cmp.Or(proofSigns[ProofOf(r.Entry)], " ")
	return p.clip(style, fmt.Sprintf("%s%s %*d %s%s%s%s", cursor, mark, digits, r.number, proof, twin, margin, r.Title))
}

// move reports whether the key was one for the cursor.
func (l *lister) move(k key, room int) bool {
	step, ok := movement(k, room, len(l.rows))
	if step == room || step == -room {
		l.top += step
	}
	l.at = l.rows[max(min(l.cursor+step, len(l.rows)-1), 0)]
	return ok
}

func (l *lister) act(ctx context.Context, k key) (view, error) {
	switch k {
	case keyEnter, keyRight, "l":
		chosen := l.at
		l.at = l.opened
		return l.goTo(chosen), nil
	case keyEscape:
		if l.filter.active() {
			l.endFilter()
			return l.show, nil
		}
		return l.act(ctx, "b")
	case "b", keyLeft:
		l.at = l.opened
		return l.reading, nil
	case "x":
		l.at.marked = !l.at.marked
		l.move(keyDown, 0)
	case "*":
		all := len(l.marked()) == len(l.rows)
		for _, r := range l.rows {
			r.marked = !all
		}
	case "r":
		rows := l.marked()
		if len(rows) == 0 {
			rows = []*row{l.at}
		}
		return l.show, l.reject(ctx, rows, true)
	case "t":
		return l.show, l.rejectThread(ctx)
	case "c":
		return l.showCopies(l.show), nil
	case "/", "n":
		found, err := l.findNext(ctx, k == "/")
		l.at = cmp.Or(found, l.at)
		return l.show, err
	case "a", "e":
		l.sayf("Open the entry with Enter first.")
	default:
		return l.anywhere(ctx, k, l.show)
	}
	return l.show, nil
}
