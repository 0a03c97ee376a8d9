package bank

import (
	"context"
	"slices"
	"strings"

	"genie/bank/rank"
)

// SearchColumns is what the embedded index holds of an entry.
func SearchColumns(e Entry) (title, body string) {
	_, rest, _ := strings.Cut(e.Text, "\n")
	// The headings are the same in every entry.
	rest = strings.NewReplacer(
		"\n## Problem\n", "\n",
		"\n## Solution\n", "\n",
		"\n## Diagnostic steps\n", "\n",
		"\nTags: ", "\n",
	).Replace(rest)
	title = strings.Join(rank.Words(e.DocumentID+" "+e.Title()), " ")
	body = strings.Join(rank.Words(rest), " ")
	return title, body
}

// Search ranks the current entries by the embedded index, however weakly they match.
func (v *View) Search(ctx context.Context, query string, limit int) ([]Entry, error) {
	return v.searchAbove(ctx, query, limit, 0)
}

func (v *View) searchAbove(ctx context.Context, query string, limit int, minScore float64) ([]Entry, error) {
	hits, err := rank.Index{DB: v.Tx}.Search(ctx, query, limit)
	if err != nil {
		return nil, err
	}
	hits = slices.DeleteFunc(hits, func(h rank.Hit) bool { return h.Score < minScore })
	return collect(ctx, hits, limit, func(ctx context.Context, h rank.Hit) (*Entry, error) {
		e, err := v.at(ctx, h.Row)
		if e != nil {
			e.Score = h.Score
		}
		return e, err
	})
}

// inOrder returns the current entries of documents that Hindsight has ranked, with the embedded index's scores.
func (v *View) inOrder(ctx context.Context, query string, documentIDs []string, limit int) ([]Entry, error) {
	entries, err := collect(ctx, documentIDs, limit, v.Get)
	if err != nil {
		return nil, err
	}
	var records []int64
	for _, e := range entries {
		records = append(records, e.Record)
	}
	hits, err := rank.Index{DB: v.Tx}.Score(ctx, query, records)
	for i, h := range hits {
		entries[i].Score = h.Score
	}
	return entries, err
}

// collect keeps the first candidates that are current entries.
func collect[T any](
	ctx context.Context, candidates []T, limit int, get func(context.Context, T) (*Entry, error),
) ([]Entry, error) {
	entries := []Entry{}
	for _, c := range candidates {
		e, err := get(ctx, c)
		if err != nil {
			return nil, err
		}
		if e == nil || slices.ContainsFunc(entries, func(had Entry) bool { return had.Record == e.Record }) {
			continue
		}
		entries = append(entries, *e)
		if len(entries) == limit {
			break
		}
	}
	return entries, nil
}
