package rank

import (
	"math"
	"slices"
)

// candidates picks the rows worth reading, by the index alone: which terms a row has, and which in its title.
func (q *question) candidates(most int) []int64 {
	t := tally{slots: map[int64]int{}}
	shares := make([][]share, len(q.terms))
	for _, one := range q.terms {
		shares[one.id] = t.shares(q, one)
	}
	best := make([]float64, len(t.rows))
	sums := make([]float64, len(t.rows))
	for _, p := range q.passages {
		clear(sums)
		var total float64
		for _, one := range p.terms {
			total += q.weight(one)
			for _, s := range shares[one.id] {
				sums[s.slot] += s.worth
			}
		}
		scale := 1 / math.Sqrt(total+1)
		for slot, sum := range sums {
			best[slot] = max(best[slot], sum*scale)
		}
	}
	return top(t.rows, best, most)
}

// tally numbers the rows that have any term, so that sums can be kept in slices.
type tally struct {
	rows  []int64
	slots map[int64]int
	// worths is scratch space, by slot. It is all zero between terms.
	worths []float64
}

// share is what a term adds to a row.
type share struct {
	slot  int
	worth float64
}

func (t *tally) slot(row int64) int {
	slot, ok := t.slots[row]
	if !ok {
		slot = len(t.rows)
		t.slots[row] = slot
		t.rows = append(t.rows, row)
		t.worths = append(t.worths, 0)
	}
	return slot
}

// shares gives each row the worth of the best form of a term that it has.
func (t *tally) shares(q *question, one *term) (shares []share) {
	const titleFactor = 1.5
	for _, f := range one.forms {
		inBody := q.worth(one, f)
		for _, p := range q.postings[f.text] {
			worth := inBody
			if p.inTitle {
				worth *= titleFactor
			}
			slot := t.slot(p.row)
			if t.worths[slot] == 0 {
				shares = append(shares, share{slot: slot})
			}
			t.worths[slot] = max(t.worths[slot], worth)
		}
	}
	for i, s := range shares {
		shares[i].worth = t.worths[s.slot]
		t.worths[s.slot] = 0
	}
	return shares
}

// top returns the rows with the highest scores, without sorting them all.
func top(rows []int64, scores []float64, most int) []int64 {
	var hits []Hit
	for slot, row := range rows {
		next := Hit{Row: row, Score: scores[slot]}
		if len(hits) == most && bestFirst(next, hits[most-1]) > 0 {
			continue
		}
		at, _ := slices.BinarySearchFunc(hits, next, bestFirst)
		hits = slices.Insert(hits, at, next)
		hits = hits[:min(len(hits), most)]
	}
	chosen := make([]int64, len(hits))
	for i, h := range hits {
		chosen[i] = h.Row
	}
	return chosen
}
