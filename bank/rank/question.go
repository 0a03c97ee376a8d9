package rank

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
)

// question is a query, with all that the lexicon and the index know of its words.
type question struct {
	stemmer
	counts counts
	size   size
	// terms has each word that is no filler once, in the order in which they come.
	terms  []*term
	byStem map[string]*term
	// passages are the ways to read it: whole, and if it is long each part alone.
	passages []passage
	// keywords means that it is a few words and no sentence.
	keywords bool
}

// term is one word of a question.
type term struct {
	id    int // its place among the terms
	stem  string
	class class
	forms []form // the first is the word itself
}

// form is a way in which an entry may say a term.
type form struct {
	text    phrase
	stems   []string
	synonym bool
}

// word is a word of a question in its place. A filler has no term.
type word struct {
	text, stem string
	term       *term
}

// Limits on how much of a paste is scored.
const (
	maxPieces = 48
	// A question of up to shortTerms is only read whole.
	shortTerms  = 20
	maxKeywords = 3
)

func (x Index) understand(ctx context.Context, text string) (*question, error) {
	q := &question{stemmer: stemmer{}, counts: counts{}, byStem: map[string]*term{}}
	all := pieces(text)
	if err := x.count(ctx, q.counts, telling(all)); err != nil {
		return nil, err
	}
	all = q.mostTelling(all)
	meant, err := x.mend(ctx, q, all)
	if err != nil {
		return nil, err
	}
	var parts [][]word
	for _, p := range all {
		parts = append(parts, q.add(p, meant))
	}
	if err := x.keepFormsInUse(ctx, q); err != nil {
		return nil, err
	}
	q.divide(all, parts)
	return q, nil
}

// telling lists the words that are no filler.
func telling(all []piece) (words []phrase) {
	for _, p := range all {
		for _, written := range p.words {
			if text := strings.ToLower(written); !known().filler[text] {
				words = append(words, phrase(text))
			}
		}
	}
	return words
}

// mostTelling keeps, in their order, the pieces with most words that the bank has and the others lack.
func (q *question) mostTelling(all []piece) []piece {
	if len(all) <= maxPieces {
		return all
	}
	repeats := counts{}
	for _, text := range telling(all) {
		repeats[text]++
	}
	worth := make([]float64, len(all))
	order := make([]int, len(all))
	for i, p := range all {
		order[i] = i
		for _, text := range telling(all[i : i+1]) {
			if q.counts[text] > 0 {
				worth[i] += 1 / float64(repeats[text])
			}
		}
		worth[i] *= float64(voices - p.voice)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(worth[b], worth[a]) })
	var kept []piece
	for _, i := range slices.Sorted(slices.Values(order[:maxPieces])) {
		if worth[i] > 0 {
			kept = append(kept, all[i])
		}
	}
	return kept
}

// add makes terms of a piece's words, and gives them the forms that their neighbours allow.
func (q *question) add(p piece, meant map[string]phrase) (words []word) {
	for _, written := range p.words {
		for _, text := range Words(cmp.Or(string(meant[written]), written)) {
			stem := q.stem(text)
			words = append(words, word{text: text, stem: stem, term: q.termFor(text, stem)})
		}
	}
	q.addJoined(words)
	for at, one := range known().within(stemsOf(words)) {
		for _, other := range one.alike {
			addForm(words[at:at+len(one.stems)], form{text: other.text, stems: other.stems, synonym: true})
		}
	}
	return words
}

// termFor returns nil for a filler.
func (q *question) termFor(text, stem string) *term {
	c := known().classOf(text, stem)
	if c == filler {
		return nil
	}
	t, ok := q.byStem[stem]
	if !ok {
		t = &term{id: len(q.terms), stem: stem, class: c, forms: []form{{text: phrase(text), stems: []string{stem}}}}
		q.terms = append(q.terms, t)
		q.byStem[stem] = t
	}
	return t
}

// addJoined lets "call package" find callPackage.
func (q *question) addJoined(words []word) {
	const longestName = 4 // fetch from git hub
	for start := range words {
		joined := words[start].text
		for end := start + 1; end < min(len(words), start+longestName); end++ {
			joined += words[end].text
			stem := q.stem(joined)
			// "any one" is no name, and "flake s" is still flake.
			if c := known().classOf(joined, stem); c >= unlisted && stem != words[start].stem {
				addForm(words[start:end+1], form{text: phrase(joined), stems: []string{stem}})
			}
		}
	}
}

// addForm gives a form to each term of the words that it stands for.
func addForm(words []word, f form) {
	for _, w := range words {
		if w.term == nil {
			continue
		}
		same := slices.IndexFunc(w.term.forms, func(had form) bool { return slices.Equal(had.stems, f.stems) })
		if same < 0 {
			w.term.forms = append(w.term.forms, f)
		} else if !f.synonym {
			w.term.forms[same].synonym = false
		}
	}
}

func stemsOf(words []word) []string {
	stems := make([]string, len(words))
	for i, w := range words {
		stems[i] = w.stem
	}
	return stems
}

// keepFormsInUse counts every form, and drops the further ones that no entry has.
func (x Index) keepFormsInUse(ctx context.Context, q *question) (err error) {
	var all []phrase
	for _, t := range q.terms {
		for _, f := range t.forms {
			all = append(all, f.text)
		}
	}
	if err := x.count(ctx, q.counts, all); err != nil {
		return err
	}
	for _, t := range q.terms {
		further := slices.DeleteFunc(t.forms[1:], func(f form) bool { return q.counts[f.text] == 0 })
		t.forms = t.forms[:1+len(further)]
	}
	if rarest := q.rarest(all); rarest != "" {
		q.size, err = x.size(ctx, rarest)
	}
	return err
}

// rarest returns the phrase that the fewest entries have, but some, or "".
func (q *question) rarest(all []phrase) (rarest phrase) {
	least := math.MaxInt
	for _, p := range all {
		if n := q.counts[p]; n > 0 && n < least {
			rarest, least = p, n
		}
	}
	return rarest
}
