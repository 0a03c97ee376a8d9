// Package rank scores the entries of a full-text index against a question as it was asked.
//
// A score weighs what an entry has of the question against what it lacks, so it means about the same in a bank
// of any size and for a question of any length. The index is only read, and nothing in it is verified here.
package rank

import (
	"cmp"
	"context"
	"math"
	"slices"
)

// Hit is an entry's row in the index, and its score from 0 to 1.
type Hit struct {
	Row   int64
	Score float64
}

// toRead is how many entries are read and scored. The index alone ranks a few keywords nearly as reading does.
func toRead(q *question, wanted int) int {
	if q.keywords {
		return max(10, 2*wanted)
	}
	return max(30, 2*wanted)
}

// Search scores the entries that share most with a question, at least as many as are wanted if there are so many.
// The best is first, and of equals the newest.
func (x Index) Search(ctx context.Context, text string, wanted int) ([]Hit, error) {
	q, err := x.understand(ctx, text)
	if err != nil {
		return nil, err
	}
	hits, err := x.score(ctx, q, q.candidates(toRead(q, wanted)))
	slices.SortFunc(hits, bestFirst)
	return rounded(hits), err
}

// Score scores entries that were chosen in another way, and keeps their order.
func (x Index) Score(ctx context.Context, text string, rows []int64) ([]Hit, error) {
	q, err := x.understand(ctx, text)
	if err != nil {
		return nil, err
	}
	hits, err := x.score(ctx, q, rows)
	return rounded(hits), err
}

// rounded leaves three decimals, and no score of zero.
func rounded(hits []Hit) []Hit {
	for i, h := range hits {
		hits[i].Score = max(math.Floor(h.Score*1000), 1) / 1000
	}
	return hits
}

func bestFirst(a, b Hit) int { return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(b.Row, a.Row)) }

func (x Index) score(ctx context.Context, q *question, rows []int64) ([]Hit, error) {
	stored, err := x.read(ctx, rows)
	if err != nil {
		return nil, err
	}
	hits := make([]Hit, len(rows))
	for i, row := range rows {
		hits[i] = Hit{Row: row, Score: q.score(q.study(stored[row]))}
	}
	return hits, nil
}
