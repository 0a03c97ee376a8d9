package rank

import (
	"maps"
	"math"
	"slices"
)

// profile is how strongly a text points to each subject. It finds "I hear nothing" close to an entry on PipeWire,
// and a question on printers far from every entry of a bank that has none.
type profile struct {
	strength map[subject]float64
	// order makes sums come out the same each time.
	order []subject
	// energy is the sum of the squared strengths.
	energy float64
}

// newProfile takes how often each idiom is mentioned. One that points to several subjects says less of each.
func newProfile(mentions map[*idiom]float64) profile {
	p := profile{strength: map[subject]float64{}}
	for one, times := range mentions {
		for _, s := range one.subjects {
			// Sixty-fourths add up exactly, in any order.
			p.strength[s] += math.Round(64*math.Sqrt(times/float64(len(one.subjects)))) / 64
		}
	}
	p.order = slices.Sorted(maps.Keys(p.strength))
	for _, s := range p.order {
		p.energy += p.strength[s] * p.strength[s]
	}
	return p
}

// compare returns the cosine of a question's profile with an entry's, and the share of it that the entry lacks.
// Both are damped, so that a single passing word does not decide.
func (p profile) compare(entry profile) (closeness, lacking float64) {
	for _, s := range p.order {
		closeness += p.strength[s] * entry.strength[s]
		if entry.strength[s] == 0 {
			lacking += p.strength[s] * p.strength[s]
		}
	}
	asked, told := p.energy+0.5, entry.energy+1
	return closeness / math.Sqrt(asked*told), lacking / asked
}
