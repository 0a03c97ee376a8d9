package bank

import (
	"slices"
	"strings"

	"genie/bank/rank"
)

// SearchQuery is the plain full-text query for a [MatchExpression], for a program that ranks the index by itself.
// Recall's speed is measured against it.
const SearchQuery = "SELECT docid, matchinfo(search, 'pcnalx') FROM search WHERE search MATCH ?"

// maxTerms bounds an expression's cost. A longer one keeps its two ends.
const maxTerms = 64

// filler words would make every entry a match.
var filler = strings.Fields(`a an and are as at be but by can do does for from has have how i if in is it its me my
	of on or so that the this to was what when where which why with you`)

// MatchExpression asks for any of the query's words. Only letters and digits reach it, so nothing is read as syntax.
func MatchExpression(query string) string {
	var terms []string
	seen := map[string]bool{}
	for _, word := range rank.Words(query) {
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
