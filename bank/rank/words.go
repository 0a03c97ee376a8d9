package rank

import (
	"strings"
	"unicode"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
)

// Words are a text's runs of letters and digits, in lower case.
func Words(text string) []string { return split(strings.ToLower(text)) }

func split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// maxPlainBytes is longer than any name. The stemmer's time grows with the square of a word's length.
const maxPlainBytes = 40

// isPlain reports whether a word has only the letters a to z, and few enough that it may be English or a name.
func isPlain(word string) bool {
	return len(word) <= maxPlainBytes && !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
}

// stemmer takes the endings off words, and remembers those that it has seen.
type stemmer map[string]string

func (s stemmer) stem(word string) string {
	if !isPlain(word) {
		return word
	}
	stem, ok := s[word]
	if !ok {
		env := snowballstem.NewEnv(word)
		english.Stem(env)
		stem = env.Current()
		s[word] = stem
	}
	return stem
}

// stems are those of words that have spaces between them.
func (s stemmer) stems(words string) []string {
	stems := strings.Fields(words)
	for i, word := range stems {
		stems[i] = s.stem(word)
	}
	return stems
}
