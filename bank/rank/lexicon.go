package rank

import (
	_ "embed" // for the word lists
	"iter"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// Each list says at its top what it is for.
var (
	//go:embed words/filler.txt
	fillerList string
	//go:embed words/everyday.txt
	everydayList string
	//go:embed words/alike.txt
	alikeList string
	//go:embed words/subjects.txt
	subjectsList string
)

// lexicon is what is known of words before any bank is seen. A bank of ten entries could teach none of it.
type lexicon struct {
	filler   map[string]bool // by word
	everyday map[string]bool // by stem
	idioms   map[string][]*idiom
}

// idiom is a word, or a few in a row, that has synonyms or points to subjects. It is filed by its first stem.
type idiom struct {
	text     phrase
	stems    []string
	alike    []*idiom
	subjects []subject
}

// subject is a line of the list of subjects.
type subject int

var known = sync.OnceValue(func() *lexicon {
	l := &lexicon{filler: map[string]bool{}, everyday: map[string]bool{}, idioms: map[string][]*idiom{}}
	s := stemmer{}
	for _, word := range slices.Concat(lines(fillerList)...) {
		l.filler[word] = true
	}
	for _, word := range slices.Concat(lines(everydayList)...) {
		l.everyday[s.stem(word)] = true
	}
	for _, line := range lines(alikeList) {
		group := l.addAll(s, line)
		for _, one := range group {
			for _, other := range group {
				if other != one && !slices.Contains(one.alike, other) {
					one.alike = append(one.alike, other)
				}
			}
		}
	}
	for n, line := range lines(subjectsList) {
		words := line[1:] // after the label
		for _, one := range l.addAll(s, words) {
			one.subjects = append(one.subjects, subject(n))
		}
	}
	return l
})

func lines(list string) (all [][]string) {
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			all = append(all, fields)
		}
	}
	return all
}

// addAll files a line's idioms, and returns each of them once.
func (l *lexicon) addAll(s stemmer, line []string) (added []*idiom) {
	for _, written := range line {
		text := strings.ReplaceAll(written, "+", " ")
		stems := s.stems(text)
		one := l.exactly(stems...)
		if one == nil {
			one = &idiom{text: phrase(text), stems: stems}
			l.idioms[stems[0]] = append(l.idioms[stems[0]], one)
		}
		if !slices.Contains(added, one) {
			added = append(added, one)
		}
	}
	return added
}

// exactly returns nil if the stems are no idiom.
func (l *lexicon) exactly(stems ...string) *idiom {
	for _, one := range l.idioms[stems[0]] {
		if slices.Equal(one.stems, stems) {
			return one
		}
	}
	return nil
}

// within yields each idiom of a text, with the place where it starts.
func (l *lexicon) within(stems []string) iter.Seq2[int, *idiom] {
	return func(yield func(int, *idiom) bool) {
		for at, stem := range stems {
			for _, one := range l.idioms[stem] {
				if startsWith(stems[at:], one.stems) && !yield(at, one) {
					return
				}
			}
		}
	}
}

func startsWith(stems, start []string) bool {
	return len(stems) >= len(start) && slices.Equal(stems[:len(start)], start)
}

// class is how much a word says of what a question is about.
type class int

const (
	filler    class = iota // nothing
	everyday               // little: it turns up in questions on any subject
	unlisted               // it is in no list, as names are
	technical              // it points to a subject
	classes
)

func (l *lexicon) classOf(word, stem string) class {
	one := l.exactly(stem)
	switch {
	case l.filler[word]:
		return filler
	case one != nil && len(one.subjects) > 0:
		return technical
	case l.everyday[stem] || strings.ContainsFunc(word, unicode.IsDigit): // versions and ids differ between askers
		return everyday
	}
	return unlisted
}

// has reports whether a word is in any list, and so is no misspelling.
func (l *lexicon) has(word, stem string) bool {
	return l.filler[word] || l.everyday[stem] || l.exactly(stem) != nil
}
