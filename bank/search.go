package bank

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"unicode"
)

// maxTerms bounds a query's cost. A longer one keeps its two ends, where a trace says what failed and why.
const maxTerms = 64

// filler words would make every entry a match.
var filler = strings.Fields(`a an and are as at be but by can do does for from has have how i if in is it its me my
	of on or so that the this to was what when where which why with you`)

func words(text string) []string {
	separates := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.FieldsFunc(strings.ToLower(text), separates)
}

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
	title = strings.Join(words(e.DocumentID+" "+e.Title()), " ")
	body = strings.Join(words(rest), " ")
	return title, body
}

// MatchExpression asks for any of the query's words. Only letters and digits reach it, so nothing is read as syntax.
func MatchExpression(query string) string {
	var terms []string
	seen := map[string]bool{}
	for _, word := range words(query) {
		if !seen[word] && !slices.Contains(filler, word) {
			seen[word] = true
			terms = append(terms, `"`+word+`"`)
		}
	}
	if len(terms) > maxTerms {
		terms = slices.Delete(terms, maxTerms/2, len(terms)-maxTerms/2)
	}
	return strings.Join(terms, " OR ")
}

// SearchQuery is the full-text query behind [View.Search].
const SearchQuery = "SELECT docid, matchinfo(search, 'pcnalx') FROM search WHERE search MATCH ?"

// Search ranks the current entries by the embedded index.
func (v *View) Search(ctx context.Context, query string, limit int) ([]Entry, error) {
	matches, err := v.Tx.QueryContext(ctx, SearchQuery, MatchExpression(query))
	if err != nil {
		return nil, err
	}
	defer matches.Close()
	type hit struct {
		seq   int64
		score float64
	}
	var hits []hit
	for matches.Next() {
		var h hit
		var info sql.RawBytes
		if err := matches.Scan(&h.seq, &info); err != nil {
			return nil, err
		}
		h.score = matchInfo(info).bm25()
		hits = append(hits, h)
	}
	if err := matches.Err(); err != nil {
		return nil, err
	}
	// The best first, and of equals the newest.
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.seq, a.seq))
	})
	return collect(ctx, hits, limit, func(ctx context.Context, h hit) (*Entry, error) { return v.at(ctx, h.seq) })
}
