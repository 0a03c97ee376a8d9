package rank

import "slices"

// passage is a question, or a part of a long one, as it is held against each entry.
type passage struct {
	terms    []*term
	pairs    []pair
	subjects profile
	// rivals counts the pieces that are at least as likely to say what the matter is. It is 0 for the whole.
	rivals int
}

// pair is two words that stand together. One may be a filler.
type pair struct {
	stems  [2]string
	weight float64
}

const (
	// A question of up to shortTerms is only read whole.
	shortTerms  = 20
	maxKeywords = 3
)

// divide makes the passages. A long question is also read a piece at a time, and each piece with the next.
func (q *question) divide(all []piece, parts [][]word) {
	q.passages = []passage{q.passage(parts)}
	q.keywords = len(parts) == 1 && len(parts[0]) == len(q.terms) && len(q.terms) <= maxKeywords
	if len(q.terms) <= shortTerms {
		return
	}
	var rivals [voices]int
	for _, p := range all {
		for v := p.voice; v < voices; v++ {
			rivals[v]++
		}
	}
	for i, p := range all {
		for end := i + 1; end <= min(i+2, len(all)); end++ {
			part := q.passage(parts[i:end])
			part.rivals = rivals[p.voice]
			q.passages = append(q.passages, part)
		}
	}
}

func (q *question) passage(parts [][]word) (p passage) {
	var idioms []*idiom
	for _, words := range parts {
		for i, w := range words {
			if w.term != nil && !slices.Contains(p.terms, w.term) {
				p.terms = append(p.terms, w.term)
			}
			if i > 0 {
				p.addPair(q.pair(words[i-1], w))
			}
		}
		idioms = append(idioms, q.idiomsOf(words)...)
	}
	mentions := map[*idiom]float64{}
	for _, one := range idioms {
		mentions[one] = 1
	}
	p.subjects = newProfile(mentions)
	return p
}

// idiomsOf includes those that the asker wrote apart.
func (q *question) idiomsOf(words []word) (found []*idiom) {
	for _, one := range known().within(stemsOf(words)) {
		found = append(found, one)
	}
	for _, w := range words {
		if w.term == nil {
			continue
		}
		for _, f := range w.term.forms[1:] {
			if one := known().exactly(f.stems...); one != nil && !f.synonym {
				found = append(found, one)
			}
		}
	}
	return found
}

func (q *question) pair(first, second word) pair {
	p := pair{stems: [2]string{first.stem, second.stem}}
	for _, w := range []word{first, second} {
		if w.term != nil {
			p.weight += q.weight(w.term) / 2
		}
	}
	return p
}

func (p *passage) addPair(next pair) {
	if next.weight > 0 && !slices.Contains(p.pairs, next) {
		p.pairs = append(p.pairs, next)
	}
}
