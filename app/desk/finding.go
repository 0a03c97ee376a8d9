package desk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"genie/review"
)

// left is the label that says how much there is to do.
func (w *walk) left() string {
	count := len(w.board.pending(w.filter))
	if w.filter.active() {
		return fmt.Sprintf("%d left: %s", count, w.filter.label)
	}
	return fmt.Sprintf("%d left", count)
}

// setFilter lists what a filter passes, from the top.
func (w *walk) setFilter(f filter, stay view) view {
	rows := w.board.pending(f)
	if len(rows) == 0 {
		w.sayf("No pending entry matches %s", f.label)
		return stay
	}
	f.outer, f.resume = new(w.filter), w.at
	w.filter = f
	w.at = rows[0]
	return w.overview
}

// endFilter returns to where the walk was before the filter.
func (w *walk) endFilter() {
	w.at = w.filter.resume
	w.filter = *w.filter.outer
}

func (w *walk) askFilter(ctx context.Context, stay view) (view, error) {
	typed, ok, err := w.askLine(ctx, "Filter: ", filterHint)
	if !ok {
		return stay, err
	}
	f, err := parseFilter(typed)
	if err != nil {
		return stay, w.carryOn(ctx, err)
	}
	// A typed filter takes the place of all others, unless it passes nothing.
	for w.filter.active() && len(w.board.pending(f)) > 0 {
		w.endFilter()
	}
	if !f.active() {
		return w.overview, nil
	}
	return w.setFilter(f, stay), nil
}

const filterHint = "words  tag:TAG  thread:PART  proof:proved  is:duplicate"

func (w *walk) showCopies(stay view) view {
	f := copiesOf(&w.board, w.at)
	if !slices.ContainsFunc(w.board.pending(f), func(r *row) bool { return r != w.at }) {
		w.sayf("No other pending entry is a copy of this one.")
		return stay
	}
	return w.setFilter(f, stay)
}

// findNext returns the next pending entry that the search and the filter pass, going round at the end, or nil.
func (w *walk) findNext(ctx context.Context, newSearch bool) (*row, error) {
	if newSearch || !w.search.active() {
		typed, ok, err := w.askLine(ctx, "Search: ", filterHint)
		if !ok || typed == "" {
			return nil, err
		}
		if w.search, err = parseFilter(typed); err != nil {
			return nil, w.carryOn(ctx, err)
		}
	}
	rows := w.board.pending(filter{tests: slices.Concat(w.filter.tests, w.search.tests)})
	if len(rows) == 0 {
		w.sayf("No entry here matches %s", w.search.label)
		return nil, nil
	}
	found := cmp.Or(from(rows, w.at.number+1), rows[0])
	w.sayf("Match %d of %d for %s; n is the next", slices.Index(rows, found)+1, len(rows), w.search.label)
	return found, nil
}

func (w *walk) askJump(ctx context.Context, stay view) (view, error) {
	typed, ok, err := w.askLine(ctx, "Go to: ", "a number, the start of an id, or a document id")
	if !ok || typed == "" {
		return stay, err
	}
	if r := w.board.named(typed); r != nil {
		return w.goTo(r), nil
	}
	w.sayf("No entry is called %s; the numbers run from 1 to %d.", typed, len(w.board.rows))
	return stay, nil
}

// named finds a row by its number, its document id or the start of its id. It returns nil if there is none.
func (b *board) named(name string) *row {
	if number, err := strconv.Atoi(strings.TrimPrefix(name, "#")); err == nil && number >= 1 && number <= len(b.rows) {
		return b.rows[number-1]
	}
	name = strings.ToLower(name)
	for _, r := range slices.Concat(b.pending(filter{}), b.rows) {
		if r.DocumentID == name || (len(name) >= review.MinPrefix && strings.HasPrefix(strings.ToLower(r.ID), name)) {
			return r
		}
	}
	return nil
}
