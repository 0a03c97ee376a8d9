package rank

import (
	"cmp"
	"slices"
)

// entry is a row of the index, as far as one question is concerned.
type entry struct {
	// stems are the title's, then a gap that no phrase can span, then the body's.
	stems    []string
	titleEnd int
	// places has where each stem is that the question seeks.
	places   map[string][]int
	subjects profile
	// credits has what each of the question's terms earns here, by the best of its forms.
	credits []float64
}

// titleWeight is how many mentions one in the title counts for.
const titleWeight = 2

func (q *question) study(c columns) entry {
	title := q.stems(c.title)
	e := entry{stems: slices.Concat(title, []string{""}, q.stems(c.body)), titleEnd: len(title)}
	e.places = map[string][]int{}
	for at, stem := range e.stems {
		if q.sought[stem] {
			e.places[stem] = append(e.places[stem], at)
		}
	}
	mentions := map[*idiom]float64{}
	for at, one := range known().within(e.stems) {
		if at < e.titleEnd {
			mentions[one] += titleWeight
		} else {
			mentions[one]++
		}
	}
	e.subjects = newProfile(mentions)
	e.credits = q.credits(e)
	return e
}

// find counts a phrase.
func (e entry) find(stems []string) (inTitle, inBody int) {
	for _, at := range e.places[stems[0]] {
		switch {
		case !startsWith(e.stems[at:], stems):
		case at < e.titleEnd:
			inTitle++
		default:
			inBody++
		}
	}
	return inTitle, inBody
}

func (e entry) has(stems []string) bool {
	inTitle, inBody := e.find(stems)
	return inTitle+inBody > 0
}

// prominence is BM25's measure of how much an entry dwells on a phrase, from 0 to 1.
func (e entry) prominence(stems []string, meanLength float64) float64 {
	const k1, b = 1.2, 0.9
	inTitle, inBody := e.find(stems)
	length := float64(len(e.stems)-e.titleEnd) / meanLength
	frequency := titleWeight*float64(min(inTitle, 1)) + float64(inBody)/(1-b+b*length)
	return frequency / (frequency + k1)
}

// credits lets a word of the entry stand in for one term only, or "partition the disk" would find "disk" twice.
func (q *question) credits(e entry) []float64 {
	type claim struct {
		term  *term
		form  form
		worth float64
	}
	var own, bySynonym []claim
	for _, t := range q.terms {
		for _, f := range t.forms {
			c := claim{t, f, q.worth(t, f) * e.prominence(f.stems, q.size.meanLength)}
			switch {
			case c.worth == 0:
			case f.synonym:
				bySynonym = append(bySynonym, c)
			default:
				own = append(own, c)
			}
		}
	}
	slices.SortStableFunc(bySynonym, func(a, b claim) int { return cmp.Compare(b.worth, a.worth) })
	credits := make([]float64, len(q.terms))
	var taken [][]string
	for _, c := range slices.Concat(own, bySynonym) {
		isTaken := slices.ContainsFunc(taken, func(stems []string) bool { return slices.Equal(stems, c.form.stems) })
		if c.worth > credits[c.term.id] && (!c.form.synonym || !isTaken) {
			credits[c.term.id] = c.worth
			taken = append(taken, c.form.stems)
		}
	}
	return credits
}
