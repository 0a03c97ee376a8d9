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

// weighCharacters refuses each line that hides something. Icons come by the dozen, so only the first is a doubt.
func weighCharacters(text string) (w Weighed) {
	for i, line := range strings.Split(text, "\n") {
		switch {
		case hasHidden(line):
			w.Refusals = append(w.Refusals, Finding{HiddenCharacter, i + 1})
		case len(w.Doubts) == 0 && strings.ContainsFunc(line, isIcon):
			w.Doubts = append(w.Doubts, Finding{IconGlyph, i + 1})
		}
	}
	return w
}

// hasHidden reports whether a line has a character that a reviewer would not see.
func hasHidden(line string) bool {
	runes := []rune(line)
	for i, r := range runes {
		invisible := printable.Hidden(r) || r == brailleBlank || r == unicode.ReplacementChar
		if invisible && r != '\t' && !isSpelling(runes, i) && !isDecoration(runes, i) {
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

// icons are the parts of the private-use areas that Nerd Fonts and Font Awesome draw.
var icons = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0xe000, Hi: 0xe00a, Stride: 1}, {Lo: 0xe0a0, Hi: 0xf8ff, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0xf0001, Hi: 0xf1af0, Stride: 1}},
}

func isIcon(r rune) bool { return unicode.Is(icons, r) }

// isDecoration reports whether runes[i] is an icon in a row too short to spell a message.
func isDecoration(runes []rune, i int) bool {
	const longestRow = 4
	row := 0
	for row <= longestRow && isIcon(runeAt(runes, i+row)) {
		row++
	}
	return row > 0 && row <= longestRow
}
