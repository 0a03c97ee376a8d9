package main

import (
	"slices"
	"strings"
)

// A surface is what other programs can see of a tree, as facts such as "genie-worker eval --memory takes SIZE".
// Each fact maps to its parent, the fact that it is a detail of, or to "" if it has none.
type surface struct {
	offers  map[string]string // what a caller may rely on
	demands map[string]string // what a caller must do
}

func newSurface() surface {
	return surface{offers: map[string]string{}, demands: map[string]string{}}
}

// offer records a detail of parent, and returns it to be the parent of further details.
func (s surface) offer(parent, detail string) string {
	fact := strings.TrimSpace(parent + " " + detail)
	s.offers[fact] = parent
	return fact
}

func (s surface) demand(parent, detail string) { s.demands[parent+" "+detail] = parent }

func (s surface) has(fact string) bool {
	_, found := s.offers[fact]
	return found || fact == ""
}

// compare lists what would break a caller of released.
func compare(released, current surface) (breaks []string) {
	for fact, parent := range released.offers {
		// A lost route is reported once, without each of its fields.
		if !current.has(fact) && current.has(parent) {
			breaks = append(breaks, "lost: "+fact)
		}
	}
	for fact, parent := range current.demands {
		// What is new may demand anything, since no released caller uses it.
		if _, known := released.demands[fact]; !known && released.has(parent) {
			breaks = append(breaks, "new demand: "+fact)
		}
	}
	slices.Sort(breaks)
	return breaks
}
