package bank

import (
	"context"
	"slices"
	"strings"
)

// Similar lists other documents' entries on the same problem as e, the most similar first.
func (v *View) Similar(ctx context.Context, e Entry, limit int) ([]Entry, error) {
	// An entry is a far fuller question than an asker's, so much that is merely near it scores well.
	const leastScore = 0.95
	found, err := v.Search(ctx, problemOf(e), limit+1)
	found = slices.DeleteFunc(found, func(other Entry) bool {
		similar := other.Score >= leastScore || NearDuplicate(e.Text, other.Text)
		return other.DocumentID == e.DocumentID || !similar
	})
	return found[:min(len(found), limit)], err
}

// problemOf is an entry's title, and the start of what follows it.
func problemOf(e Entry) string {
	const maxWords = 40
	problem, _, _ := strings.Cut(e.Text, "\n## Solution\n")
	title, body := SearchColumns(Entry{Text: problem})
	words := strings.Fields(title + " " + body)
	return strings.Join(words[:min(len(words), maxWords)], " ")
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
