package screen

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"genie/internal/lazy"
	"genie/internal/printable"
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

var joiningScripts = []*unicode.RangeTable{unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Kannada, unicode.Malayalam, unicode.Sinhala, unicode.Telugu}

// hasHidden lets a picture keep the one selector or joiner that emoji are spelled with, and a word the joiners of its script.
func hasHidden(line string) bool {
	const emojiStyle, keycap, nonJoiner, joiner, brailleBlank = '\ufe0f', '\u20e3', '\u200c', '\u200d', '\u2800'
	runes := []rune(line)
	picture := func(i int) bool {
		return i >= 0 && i < len(runes) && runes[i] > 0x2000 && (unicode.IsSymbol(runes[i]) || strings.ContainsRune("ℹ‼⁉〰〽", runes[i]))
	}
	joins := func(i int) bool {
		return i >= 0 && i < len(runes) && unicode.In(runes[i], joiningScripts...) && !printable.Hidden(runes[i])
	}
	for i, r := range runes {
		switch {
		case r == '\t', r == emojiStyle && picture(i-1):
		case r == emojiStyle && i+1 < len(runes) && runes[i+1] == keycap:
		case (r == joiner || r == nonJoiner) && joins(i-1) && joins(i+1):
		case r == joiner && picture(i+1) && (picture(i-1) || picture(i-2) && runes[i-1] == emojiStyle):
		case printable.Hidden(r) || r == brailleBlank || r == unicode.ReplacementChar:
			return true
		}
	}
	return false
}

var (
	// glue is what code and prose put between the pieces of one string.
	glue  = lazy.Regexp(`\$\{""\}|\\n|[\s"'` + "`" + `+,\\|*#>]+`)
	blank = lazy.Regexp(`\s+`)
)

// disguises returns the other readings of a text, each of which undoes one way to hide a secret.
func disguises(text string) []string {
	squeezed := blank().ReplaceAllString(text, "")
	joined := glue().ReplaceAllString(html.UnescapeString(text), "")
	backwards := []rune(text)
	slices.Reverse(backwards)
	return []string{
		spaceOut(squeezed), spaceOut(joined), spaceOut(strings.NewReplacer(".", "", "-", "").Replace(joined)),
		string(backwards), strings.Map(rot13, text), decodeAll(text + "\n" + squeezed + "\n" + joined),
	}
}

var tokenStart = lazy.Regexp(`gh[pousr]_|github_pat_|glpat-|xox[a-z]-|tskey-|npm_|hf_|sk-|[sr]k_live_|sy[tr]_|AIza|eyJ|A[KS]IA[A-Z2-7]{16}`)

// spaceOut gives back the word boundaries that patterns look for, where squeezing took them from a token.
func spaceOut(squeezed string) string {
	return tokenStart().ReplaceAllStringFunc(squeezed, func(start string) string {
		if strings.HasPrefix(start, "A") && start != "AIza" {
			return " " + start + " "
		}
		if start == "eyJ" {
			return start
		}
		return " " + start
	})
}

func rot13(r rune) rune {
	for _, a := range "aA" {
		if r >= a && r < a+26 {
			return a + (r-a+13)%26
		}
	}
	return r
}

type encoding struct {
	run    *regexp.Regexp
	block  int
	decode func(string) ([]byte, error)
}

var encodings = sync.OnceValue(func() []encoding {
	return []encoding{
		{regexp.MustCompile(`[A-Za-z0-9+/]{20,}`), 4, base64.RawStdEncoding.DecodeString},
		{regexp.MustCompile(`[A-Za-z0-9_-]{20,}`), 4, base64.RawURLEncoding.DecodeString},
		{regexp.MustCompile(`[A-Z2-7]{24,}`), 8, base32.StdEncoding.WithPadding(base32.NoPadding).DecodeString},
		{regexp.MustCompile(`[0-9a-fA-F]{24,}`), 2, hex.DecodeString},
	}
})

var readable = lazy.Regexp(`[ -~\n]{14,}`)

// decodeAll finds the text in encoded runs. gitleaks decodes only a run that is clean from end to end.
func decodeAll(text string) string {
	var found []string
	for _, e := range encodings() {
		for _, run := range e.run.FindAllString(text, -1) {
			for shift := range e.block {
				raw, _ := e.decode(run[shift:]) // what came before a ragged end is returned
				found = append(found, readable().FindAllString(string(raw), -1)...)
			}
		}
	}
	return spaceOut(strings.Join(found, "\n"))
}
