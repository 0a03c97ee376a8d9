package desk

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"unicode"

	"genie/bank"
	"genie/review"
)

// board is the queue as one run of the program knows it. A row keeps its number when it is decided.
type board struct{ rows []*row }

type row struct {
	review.Entry
	number int // from 1
	// status is empty once someone else has taken the entry out of the queue.
	status review.Status
	marked bool

	text     string
	searched searchable
	// words has a hash of each different word, in order.
	words []uint64
	// twins are the near duplicates among the board's first rows, of which so many have been compared.
	twins    []*row
	compared int
}

func (r *row) pending() bool { return r.status == review.Pending }

func newBoard(entries []review.Entry) *board {
	b := &board{}
	b.update(entries)
	return b
}

// update makes the pending rows be these entries. New ones go to the end.
func (b *board) update(entries []review.Entry) {
	byID := map[string]*row{}
	for _, r := range b.rows {
		if r.pending() {
			r.status = ""
		}
		byID[r.ID] = r
	}
	for _, e := range entries {
		r := byID[e.ID]
		if r == nil {
			r = &row{number: len(b.rows) + 1}
			b.rows = append(b.rows, r)
		}
		b.fill(r, e)
	}
}

// fill makes a row pending with an entry.
func (b *board) fill(r *row, e review.Entry) {
	text := e.Text()
	if r.text != "" && r.text != text {
		for _, other := range b.rows {
			other.twins, other.compared = nil, 0
		}
		r.words = nil
	}
	r.Entry, r.text, r.status = e, text, review.Pending
	r.searched = newSearchable([]string{e.ID, e.Thread}, e.DocumentID, text, e.Origin.Question, e.Origin.Answer)
}

// find returns nil if no row has the id.
func (b *board) find(id string) *row {
	for _, r := range slices.Backward(b.rows) {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// rowOf finds the row of a decided entry, which an edit has given another id. If later edits have too, it adds one.
func (b *board) rowOf(d review.Decision) *row {
	if r := cmp.Or(b.find(d.ID), b.find(d.EditedInto())); r != nil {
		return r
	}
	r := &row{Entry: review.Entry{ID: d.ID}, number: len(b.rows) + 1}
	r.Title = d.DocumentID
	b.rows = append(b.rows, r)
	return r
}

// pending lists the undecided rows that pass a filter.
func (b *board) pending(f filter) (rows []*row) {
	for _, r := range b.rows {
		if r.pending() && f.passes(b, r) {
			rows = append(rows, r)
		}
	}
	return rows
}

// twins lists a row's near duplicates that are pending.
func (b *board) twins(r *row) []*row {
	for r.compared < len(b.rows) {
		b.compareNext(r)
	}
	return slices.DeleteFunc(slices.Clone(r.twins), func(twin *row) bool { return !twin.pending() })
}

// hasTwin compares no further than the first.
func (b *board) hasTwin(r *row) bool {
	for !slices.ContainsFunc(r.twins, (*row).pending) {
		if r.compared == len(b.rows) {
			return false
		}
		b.compareNext(r)
	}
	return true
}

func (b *board) compareNext(r *row) {
	other := b.rows[r.compared]
	r.compared++
	if other != r && mayBeAlike(r, other) && bank.NearDuplicate(r.text, other.text) {
		r.twins = append(r.twins, other)
	}
}

// mayBeAlike spares nearly every pair the real comparison, which reads both texts anew.
// It asks for far fewer words in common than that does.
func mayBeAlike(a, b *row) bool {
	const leastShare = 0.3
	first, second := a.vocabulary(), b.vocabulary()
	shared := 0
	for i, j := 0, 0; i < len(first) && j < len(second); {
		switch {
		case first[i] < second[j]:
			i++
		case first[i] > second[j]:
			j++
		default:
			shared++
			i++
			j++
		}
	}
	return float64(shared) >= leastShare*float64(len(first)+len(second)-shared)
}

var wordSeed = maphash.MakeSeed()

func (r *row) vocabulary() []uint64 {
	if r.words != nil {
		return r.words
	}
	between := func(c rune) bool { return !unicode.IsLetter(c) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(r.text), between) {
		r.words = append(r.words, maphash.String(wordSeed, word))
	}
	slices.Sort(r.words)
	r.words = slices.Compact(r.words)
	return r.words
}
