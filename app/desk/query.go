package desk

import (
	"genie/bank"
	"genie/review"
)

// Query chooses among the pending entries. Each field that is set must hold.
type Query struct {
	Search, Thread, Tag, Proof string
	Duplicates                 bool
}

// Choose returns the entries that pass, in their order. It fails only for a proof that is not known.
func (q Query) Choose(entries []review.Entry) ([]review.Entry, error) {
	f, err := q.filter()
	if err != nil {
		return nil, err
	}
	passed := []review.Entry{}
	for _, r := range newBoard(entries).pending(f) {
		passed = append(passed, r.Entry)
	}
	return passed, nil
}

func (q Query) filter() (filter, error) {
	var tests []test
	if q.Search != "" {
		tests = append(tests, withWords(q.Search))
	}
	if q.Thread != "" {
		tests = append(tests, inThread(q.Thread))
	}
	if q.Tag != "" {
		tests = append(tests, withTag(q.Tag))
	}
	if q.Proof != "" {
		t, err := withProof(q.Proof)
		if err != nil {
			return filter{}, err
		}
		tests = append(tests, t)
	}
	if q.Duplicates {
		tests = append(tests, (*board).hasTwin)
	}
	return filter{tests: tests}, nil
}

// Finds reports whether a search for the words finds an entry of the bank.
func Finds(words string, e bank.Entry) bool {
	return newSearchable(nil, e.DocumentID, e.Text).has(words)
}
