package rank

import (
	"math"
	"slices"
)

// The weights of the evidence, in log-odds that an entry answers a passage. They were fitted by logistic regression
// on the sets that docs/performance.md names, and then shifted so that even odds is where recall falls silent.
const (
	baseOdds     = 1.05
	perFound     = 3.7  // the words that the entry has
	perMissing   = -2.1 // and those that it lacks
	perTogether  = 2.2  // the pairs of words that it has side by side
	perCloseness = 5.3  // its subjects' likeness to the passage's
	perLacking   = -2.0 // the passage's subjects that it never touches
	forAPart     = -1.6 // the passage is only a part of the question
	perRivals    = -0.4 // and one of many such
	perEntries   = -0.5 // a larger bank has more chance matches
)

// tunedEntries is the size of the bank on which the weights were fitted. Beyond crowded entries, words grow no
// rarer and chance matches no likelier, as far as the score is concerned.
const tunedEntries, crowded = 150, 500

var (
	// A technical word counts again through its subjects.
	whenFound = [classes]float64{everyday: 1, unlisted: 1, technical: 0.65}
	// No entry has all of an asker's everyday words.
	whenMissing = [classes]float64{everyday: 0.05, unlisted: 1, technical: 1}
	// usualShare is the share of entries that have such a word, until the bank is large enough to tell.
	usualShare = [classes]float64{everyday: 0.05, unlisted: 0.005, technical: 0.005}
)

// rarity is about 1 for a word that one entry in a hundred has, and near 0 for one that all have.
func (q *question) rarity(c class, entries int) float64 {
	const imagined, least = 20, 0.02 // entries that have the usual share; the rarity of a word that is everywhere
	share := (float64(entries) + imagined*usualShare[c]) / (q.size.entries + imagined)
	return max(-math.Log10(share+1.0/crowded)/2, least)
}

func (q *question) weight(t *term) float64 { return q.worth(t, t.forms[0]) }

// worth is the most that a term can earn by one of its forms.
func (q *question) worth(t *term, f form) float64 {
	if !f.synonym {
		return whenFound[t.class] * q.rarity(t.class, q.postings.count(f.text))
	}
	// A rare synonym of a common word says no more than the word does.
	const discount = 0.8
	entries := max(q.postings.count(f.text), q.postings.count(t.forms[0].text))
	return discount * whenFound[t.class] * q.rarity(t.class, entries)
}

// score goes by the passage that the entry answers best.
func (q *question) score(e entry) float64 {
	best := math.Inf(-1)
	for _, p := range q.passages {
		best = max(best, q.logOdds(p, e))
	}
	score := 1 / (1 + math.Exp(-best))
	// A quotation is a match however common its words are: a search for "flake" should find the entries on flakes.
	switch inTitle, inEntry := q.quotedBy(e); {
	case inTitle:
		return 0.75 + score/4
	case inEntry:
		return 0.5 + score/2
	}
	return score
}

func (q *question) logOdds(p passage, e entry) float64 {
	found := 0.15 // so that its logarithm is finite
	var missing, together float64
	for _, t := range p.terms {
		found += e.credits[t.id]
		if e.credits[t.id] == 0 {
			missing += whenMissing[t.class] * q.rarity(t.class, q.postings.count(t.forms[0].text))
		}
	}
	for _, two := range p.pairs {
		if e.has(two.stems[:]) {
			together += two.weight
		}
	}
	closeness, lacking := p.subjects.compare(e.subjects)
	entries := min(q.size.entries, crowded)
	odds := baseOdds +
		perFound*math.Log(found) + perMissing*math.Log1p(missing) + perTogether*math.Log1p(together) +
		perCloseness*closeness + perLacking*lacking + perEntries*math.Log(entries/tunedEntries)
	if p.rivals > 0 {
		odds += forAPart + perRivals*math.Log(float64(p.rivals))
	}
	return odds
}

// quotedBy reports where an entry has all of a few keywords, or all of a sentence's words in a row.
func (q *question) quotedBy(e entry) (inTitle, inEntry bool) {
	var stems []string
	for _, t := range q.terms {
		stems = append(stems, t.stem)
	}
	quotations := [][]string{stems}
	if q.keywords {
		quotations = slices.Collect(slices.Chunk(stems, 1))
	} else if len(stems) < 2 {
		return false, false
	}
	inTitle, inEntry = true, true
	for _, quotation := range quotations {
		title, body := e.find(quotation)
		inTitle = inTitle && title > 0
		inEntry = inEntry && title+body > 0
	}
	return inTitle, inEntry
}
