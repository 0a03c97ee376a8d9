package bank

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"genie/internal/fault"
)

// Limits on a recall.
const (
	MaxQueryBytes  = 64 << 10
	MaxResults     = 50
	DefaultResults = 5
)

// DefaultMinScore is the score below which an entry more likely is about something else.
const DefaultMinScore = 0.5

// Index is what ranked a recall.
type Index string

// The indexes.
const (
	Embedded  Index = "embedded"
	Hindsight Index = "hindsight"
)

// Recalled is the answer to a query, the most relevant entry first.
type Recalled struct {
	Results []Entry `json:"results"`
	Index   Index   `json:"index"`
	Notice  string  `json:"notice,omitempty"`
}

// Recall finds up to limit entries. An index only ever chooses among approved entries; the text is the ledger's.
func (b Bank) Recall(ctx context.Context, query string, limit int) (Recalled, error) {
	return b.RecallAbove(ctx, query, limit, DefaultMinScore)
}

// RecallAbove is Recall with another least score, from 0 to 1.
func (b Bank) RecallAbove(ctx context.Context, query string, limit int, minScore float64) (Recalled, error) {
	if err := checkQuery(query, limit); err != nil {
		return Recalled{}, err
	}
	r := Recalled{Results: []Entry{}, Index: Embedded}
	var ranked []string
	if b.Hindsight != nil {
		// Asked before the snapshot is taken, so that a slow server holds up no approval.
		ids, err := b.Hindsight.Recall(ctx, query)
		if err != nil {
			r.Notice = fmt.Sprintf("the embedded index was used: %v", err)
		} else {
			r.Index = Hindsight
			ranked = ids
		}
	}
	err := b.Read(ctx, func(v *View) (err error) {
		if r.Index == Hindsight {
			r.Results, err = collect(ctx, ranked, limit, v.Get)
		} else {
			r.Results, err = v.Search(ctx, query, limit)
		}
		return err
	})
	if errors.Is(err, ErrNoBank) {
		r.Notice = ErrNoBank.Error()
		return r, nil
	}
	return r, err
}

func checkQuery(query string, limit int) error {
	switch {
	case strings.TrimSpace(query) == "":
		return fault.BadRequest.Errorf("the query is empty; give a few words, or an error message")
	case len(query) > MaxQueryBytes:
		return fault.BadRequest.Errorf("the query is longer than %d bytes; give the part that matters", MaxQueryBytes)
	case limit < 1 || limit > MaxResults:
		return fault.BadRequest.Errorf("the limit must be from 1 to %d", MaxResults)
	}
	return nil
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
		if e == nil || slices.Contains(entries, *e) {
			continue
		}
		entries = append(entries, *e)
		if len(entries) == limit {
			break
		}
	}
	return entries, nil
}
