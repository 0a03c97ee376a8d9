package rank

import (
	"context"
	"math"
	"slices"
)

// candidates picks the rows worth reading, by the index alone: which terms a row has, and which in its title.
func (x Index) candidates(ctx context.Context, q *question, most int) ([]int64, error) {
	postings, err := x.postings(ctx, q)
	if err != nil {
		return nil, err
	}
	best := make([]float64, len(postings.rows))
	sums := make([]float64, len(postings.rows))
	for _, p := range q.passages {
		clear(sums)
		var total float64
		for _, t := range p.terms {
			total += q.weight(t)
			for _, had := range postings.byTerm[t.id] {
				sums[had.slot] += had.worth
			}
		}
		scale := 1 / math.Sqrt(total+1)
		for slot, sum := range sums {
			best[slot] = max(best[slot], sum*scale)
		}
	}
	return top(postings.rows, best, most), nil
}

// postings says which rows have each term. A row's slot is its place in rows.
type postings struct {
	rows   []int64
	byTerm [][]posting
}

type posting struct {
	slot  int
	worth float64
}

// titleBonus is what a word in the title adds, as a share of its weight.
const titleBonus = 0.5

func (x Index) postings(ctx context.Context, q *question) (postings, error) {
	var queries []string
	for _, t := range q.terms {
		queries = append(queries, t.forms[0].text.inTitle())
		for _, f := range t.forms {
			queries = append(queries, f.text.anywhere())
		}
	}
	lists, err := x.rows(ctx, queries)
	if err != nil {
		return postings{}, err
	}
	var all postings
	slots := map[int64]int{}
	var worths []float64 // of the term at hand, by slot
	for _, t := range q.terms {
		var had []posting
		note := func(rows []int64, worth float64) {
			for _, row := range rows {
				slot, ok := slots[row]
				if !ok {
					slot = len(all.rows)
					slots[row] = slot
					all.rows = append(all.rows, row)
					worths = append(worths, 0)
				}
				if worths[slot] == 0 {
					had = append(had, posting{slot: slot})
				}
				worths[slot] = max(worths[slot], worth)
			}
		}
		note(lists[0], (1+titleBonus)*q.worth(t, t.forms[0]))
		for i, f := range t.forms {
			note(lists[1+i], q.worth(t, f))
		}
		lists = lists[1+len(t.forms):]
		for i := range had {
			had[i].worth, worths[had[i].slot] = worths[had[i].slot], 0
		}
		all.byTerm = append(all.byTerm, had)
	}
	return all, nil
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
