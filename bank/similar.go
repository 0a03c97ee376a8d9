package bank

import (
	"context"
	"slices"
	"strings"
)

// Similar lists other documents' entries on the same problem as e, the most similar first.
func (v *View) Similar(ctx context.Context, e Entry, limit int) ([]Entry, error) {
	found, err := v.Search(ctx, e.Title(), limit+1)
	found = slices.DeleteFunc(found, func(other Entry) bool { return other.DocumentID == e.DocumentID })
	return found[:min(len(found), limit)], err
}

// NearDuplicate reports whether two entries' texts say the same in mostly the same words.
func NearDuplicate(a, b string) bool {
	const leastShare = 0.6
	first, second := vocabulary(a), vocabulary(b)
	shared := 0
	for word := range first {
		if second[word] {
			shared++
		}
	}
	return shared > 0 && float64(shared) >= leastShare*float64(len(first)+len(second)-shared)
}

func vocabulary(text string) map[string]bool {
	title, body := SearchColumns(Entry{Text: text})
	set := map[string]bool{}
	for word := range strings.FieldsSeq(title + " " + body) {
		set[word] = true
	}
	return set
}
