package rank

import (
	"cmp"
	"context"
	"slices"
)

// question is a query, with all that the lexicon and the index know of its words.
type question struct {
	stemmer
	postings postings
	size     size
	// terms has each word that is no filler once, in the order in which they come.
	terms  []*term
	byStem map[string]*term
	// repeats counts each word in the whole text.
	repeats map[phrase]int
	// sought has the first stem of everything that is looked for in an entry.
	sought map[string]bool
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

func (x Index) understand(ctx context.Context, text string) (*question, error) {
	size, err := x.size(ctx)
	if err != nil {
		return nil, err
	}
	q := &question{
		stemmer: stemmer{}, postings: postings{}, size: size, byStem: map[string]*term{}, sought: map[string]bool{},
	}
	all := pieces(text)
	q.repeats = repeats(all)
	all, err = x.mostTelling(ctx, all, q.repeats)
	if err != nil {
		return nil, err
	}
	if err := x.lookUp(ctx, q.postings, telling(all)); err != nil {
		return nil, err
	}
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

// add makes terms of a piece's words, and gives them the forms that their neighbours allow.
func (q *question) add(p piece, meant map[string]phrase) (words []word) {
	for _, written := range p.words {
		for _, text := range Words(cmp.Or(string(meant[written]), written)) {
			stem := q.stem(text)
			q.sought[stem] = true
			words = append(words, word{text: text, stem: stem, term: q.termFor(text, stem)})
		}
	}
	q.addJoined(words)
	for at, one := range known().within(stemsOf(words)) {
		for _, other := range one.alike {
			// "homemanager" is no mere synonym of "home manager".
			synonym := one.text.joined() != other.text.joined()
			addForm(words[at:at+len(one.stems)], form{text: other.text, stems: other.stems, synonym: synonym})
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
	if c == unlisted && q.isAskersOwn(text) {
		c = everyday
	}
	t, ok := q.byStem[stem]
	if !ok {
		t = &term{id: len(q.terms), stem: stem, class: c, forms: []form{{text: phrase(text), stems: []string{stem}}}}
		q.terms = append(q.terms, t)
		q.byStem[stem] = t
	}
	return t
}

// isAskersOwn reports whether a paste repeats a word that the bank lacks, as it does the name of a host or package.
func (q *question) isAskersOwn(word string) bool {
	const often = 4
	return q.repeats[phrase(word)] >= often && q.postings.count(phrase(word)) == 0
}

// addJoined lets "call package" find callPackage.
func (q *question) addJoined(words []word) {
	const longestName = 5 // mk out of store symlink
	for start := range words {
		joined := words[start].text
		// Only a name's end has digits, as in sha256.
		for end := start + 1; end < min(len(words), start+longestName) && isPlain(joined); end++ {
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

// keepFormsInUse looks up every form, and drops the further ones that no entry has.
func (x Index) keepFormsInUse(ctx context.Context, q *question) error {
	var all []phrase
	for _, t := range q.terms {
		for _, f := range t.forms {
			all = append(all, f.text)
		}
	}
	if err := x.lookUp(ctx, q.postings, all); err != nil {
		return err
	}
	for _, t := range q.terms {
		further := slices.DeleteFunc(t.forms[1:], func(f form) bool { return q.postings.count(f.text) == 0 })
		t.forms = t.forms[:1+len(further)]
		for _, f := range further {
			q.sought[f.stems[0]] = true
		}
	}
	return nil
}
