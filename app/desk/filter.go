package desk

import (
	"cmp"
	"slices"
	"strings"

	"genie/internal/fault"
	"genie/review"
)

// filter chooses entries. The zero filter passes all.
type filter struct {
	label string
	tests []test
	// When the filter ends, the walk takes up the outer one, if there is one, and goes on from resume.
	outer  *filter
	resume *row
}

type test func(*board, *row) bool

func (f filter) active() bool { return len(f.tests) > 0 }

func (f filter) passes(b *board, r *row) bool {
	for _, passes := range f.tests {
		if !passes(b, r) {
			return false
		}
	}
	return true
}

// parseFilter reads what the owner typed. Every term must hold, and one with no known prefix is a word to look for.
func parseFilter(typed string) (filter, error) {
	f := filter{label: typed}
	for term := range strings.FieldsSeq(strings.ToLower(typed)) {
		t, err := parseTerm(term)
		if err != nil {
			return filter{}, err
		}
		f.tests = append(f.tests, t)
	}
	return f, nil
}

func parseTerm(term string) (test, error) {
	name, value, _ := strings.Cut(term, ":")
	switch {
	case value == "": // such as "error:"
	case name == "thread":
		return func(_ *board, r *row) bool { return strings.Contains(strings.ToLower(r.Thread), value) }, nil
	case name == "tag":
		return withTag(value), nil
	case name == "proof":
		return withProof(value)
	case name == "is" && value == "duplicate":
		return (*board).hasTwin, nil
	case name == "is":
		return nil, fault.BadRequest.Errorf("is:%.20s is not known; there is only is:duplicate", value)
	}
	return withWords(term), nil
}

func withWords(words string) test {
	return func(_ *board, r *row) bool { return r.searched.has(words) }
}

// searchable is all that a search looks at, in lower case.
type searchable struct {
	// ids are random, so any short word or number turns up inside some of them.
	ids  []string
	text string
}

// minIDSearch is the shortest start of an id that a search takes for one.
const minIDSearch = 8

func newSearchable(ids []string, texts ...string) searchable {
	s := searchable{text: strings.ToLower(strings.Join(texts, "\n"))}
	for _, id := range ids {
		s.ids = append(s.ids, strings.ToLower(id))
	}
	return s
}

// has reports whether each of the words is somewhere in the text, or starts an id.
func (s searchable) has(words string) bool {
	for word := range strings.FieldsSeq(strings.ToLower(words)) {
		named := func(id string) bool { return len(word) >= minIDSearch && strings.HasPrefix(id, word) }
		if !strings.Contains(s.text, word) && !slices.ContainsFunc(s.ids, named) {
			return false
		}
	}
	return true
}

func inThread(thread string) test { return func(_ *board, r *row) bool { return r.Thread == thread } }

func withTag(tag string) test {
	return func(_ *board, r *row) bool {
		return slices.ContainsFunc(r.Tags, func(own string) bool { return strings.EqualFold(own, tag) })
	}
}

// proofWords says what each proof means.
var proofWords = map[review.Proof]string{
	review.Proved:      "an evaluation proved the fix",
	review.Evaluated:   "evaluated, but no fix was proved",
	review.Failing:     "the last evaluation failed",
	review.Unevaluated: "nothing was evaluated",
	review.Unknown:     "no evaluation is on record",
}

// ProofNames lists the proofs that a filter takes.
const ProofNames = "proved, evaluated, failing, unevaluated or unknown"

// ProofOf is one of the known proofs, whatever the entry's file says.
func ProofOf(e review.Entry) review.Proof {
	if proofWords[e.Origin.Proof] == "" {
		return review.Unknown
	}
	return e.Origin.Proof
}

func withProof(name string) (test, error) {
	proof := review.Proof(strings.ToLower(name))
	if proofWords[proof] == "" {
		return nil, fault.BadRequest.Errorf("there is no proof %.20q; it is one of %s", name, ProofNames)
	}
	return func(_ *board, r *row) bool { return ProofOf(r.Entry) == proof }, nil
}

// copiesOf passes an entry, its near duplicates, and the other entries for its document.
func copiesOf(b *board, of *row) filter {
	twins := b.twins(of)
	isCopy := func(_ *board, r *row) bool { return r.DocumentID == of.DocumentID || slices.Contains(twins, r) }
	return filter{label: "copies of " + cmp.Or(of.DocumentID, ShortID(of.ID)), tests: []test{isCopy}}
}
