package screen

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"genie/internal/printable"
)

const (
	emojiStyle   = '\ufe0f'
	keycap       = '\u20e3'
	nonJoiner    = '\u200c'
	joiner       = '\u200d'
	brailleBlank = '\u2800'
)

// plain is text as a model would take it: no hidden characters, and one form of each letter. Lines stay as they are.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && printable.Hidden(r) {
			return -1
		}
		return r
	}, norm.NFKC.String(text))
}

// hasHidden reports whether a line has a character that a reviewer would not see.
func hasHidden(line string) bool {
	runes := []rune(line)
	for i, r := range runes {
		invisible := printable.Hidden(r) || r == brailleBlank || r == unicode.ReplacementChar
		if invisible && r != '\t' && !isSpelling(runes, i) {
			return true
		}
	}
	return false
}

// isSpelling reports whether runes[i] is a selector or joiner that an emoji, or a word in its script, is spelled with.
func isSpelling(runes []rune, i int) bool {
	before, after := runeAt(runes, i-1), runeAt(runes, i+1)
	withinWord := takesJoiners(before) && takesJoiners(after)
	switch runes[i] {
	case emojiStyle:
		return isPicture(before) || after == keycap
	case nonJoiner:
		return withinWord
	case joiner:
		if before == emojiStyle {
			before = runeAt(runes, i-2)
		}
		withinEmoji := isPicture(before) && isPicture(after)
		return withinWord || withinEmoji
	}
	return false
}

// runeAt returns 0 beyond either end.
func runeAt(runes []rune, i int) rune {
	if i < 0 || i >= len(runes) {
		return 0
	}
	return runes[i]
}

func isPicture(r rune) bool {
	const (
		ordinarySignsEnd = 0x2000  // such as + and $, which are symbols too
		otherEmoji       = "ℹ‼⁉〰〽" // letters and punctuation, to Unicode
	)
	return r > ordinarySignsEnd && (unicode.IsSymbol(r) || strings.ContainsRune(otherEmoji, r))
}

var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Kannada, unicode.Malayalam, unicode.Sinhala,
	unicode.Telugu,
}

func takesJoiners(r rune) bool { return unicode.In(r, joiningScripts...) && !printable.Hidden(r) }
