package bank

import (
	"context"
	"errors"
	"fmt"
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

// Recall finds up to limit entries that score at least [DefaultMinScore], so it may find none.
// An index only ever chooses among approved entries; the text is the ledger's.
func (b Bank) Recall(ctx context.Context, query string, limit int) (Recalled, error) {
	return b.RecallAbove(ctx, query, limit, DefaultMinScore)
}

// RecallAbove is Recall with another least score, from 0 to 1. What Hindsight chooses is not held to it.
func (b Bank) RecallAbove(ctx context.Context, query string, limit int, minScore float64) (Recalled, error) {
	if err := checkQuery(query, limit, minScore); err != nil {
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
			r.Results, err = v.inOrder(ctx, query, ranked, limit)
		} else {
			r.Results, err = v.searchAbove(ctx, query, limit, minScore)
		}
		return err
	})
	if errors.Is(err, ErrNoBank) {
		r.Notice = ErrNoBank.Error()
		return r, nil
	}
	return r, err
}

func checkQuery(query string, limit int, minScore float64) error {
	switch {
	case strings.TrimSpace(query) == "":
		return fault.BadRequest.Errorf("the query is empty; give a few words, or an error message")
	case len(query) > MaxQueryBytes:
		return fault.BadRequest.Errorf("the query is longer than %d bytes; give the part that matters", MaxQueryBytes)
	case limit < 1 || limit > MaxResults:
		return fault.BadRequest.Errorf("the limit must be from 1 to %d", MaxResults)
	case !(minScore >= 0 && minScore <= 1): // NaN too
		return fault.BadRequest.Errorf("the least score must be from 0 to 1; the default is %v", DefaultMinScore)
	}
	return nil
}
