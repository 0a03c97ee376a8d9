package bank

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"math"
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
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// SearchColumns is what the embedded index holds of an entry.
func SearchColumns(e Entry) (title, body string) {
	_, rest, _ := strings.Cut(e.Text, "\n")
	// The headings are the same in every entry.
	rest = strings.NewReplacer("\n## Problem\n", "\n", "\n## Solution\n", "\n", "\n## Diagnostic steps\n", "\n", "\nTags: ", "\n").Replace(rest)
	return strings.Join(words(e.DocumentID+" "+e.Title()), " "), strings.Join(words(rest), " ")
}

// MatchExpression asks for any of the query's words. Only letters and digits reach it, so nothing is read as syntax.
func MatchExpression(query string) string {
	var terms []string
	seen := map[string]bool{}
	for _, word := range words(query) {
		if !seen[word] && !slices.Contains(filler, word) {
			seen[word], terms = true, append(terms, `"`+word+`"`)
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
		h.score = bm25(info)
		hits = append(hits, h)
	}
	if err := matches.Err(); err != nil {
		return nil, err
	}
	slices.SortFunc(hits, func(a, b hit) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(b.seq, a.seq)) })
	return collect(ctx, hits, limit, func(ctx context.Context, h hit) (*Entry, error) { return v.at(ctx, h.seq) })
}

// columnWeights are the title's and the body's.
var columnWeights = [...]float64{2, 1}

// bm25 scores a row, which FTS4 does not do itself. info is 32-bit numbers: the counts
// of terms, columns and rows; each column's mean length; its length in this row; and
// for each term and column, its hits here, its hits in all, and the rows that it hits.
func bm25(info []byte) (score float64) {
	const (
		k1, b   = 1.2, 0.75 // the usual values
		columns = len(columnWeights)
		header  = 3 + 2*columns
	)
	number := func(i int) float64 { return float64(binary.NativeEndian.Uint32(info[4*i:])) }
	for at := header; 4*(at+3*columns) <= len(info); at += 3 * columns {
		var frequency, rows float64
		for c, weight := range columnWeights {
			frequency += weight * number(at+3*c) / (1 - b + b*number(3+columns+c)/max(number(3+c), 1))
			rows = max(rows, number(at+3*c+2))
		}
		if frequency > 0 {
			score += math.Log(1+(number(2)-rows+0.5)/(rows+0.5)) * frequency / (frequency + k1)
		}
	}
	return score
}
