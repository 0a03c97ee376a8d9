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

	"genie/internal/lazy"
)

var (
	// glue is what code and prose put between the pieces of one string.
	glue  = lazy.Regexp(`\$\{""\}|\\n|[\s"'` + "`" + `+,\\|*#>]+`)
	blank = lazy.Regexp(`\s+`)
)

// disguises returns the other readings of a text, each of which undoes one way to hide a secret.
func disguises(text string) []string {
	squeezed := blank().ReplaceAllString(text, "")
	joined := glue().ReplaceAllString(html.UnescapeString(text), "")
	unpunctuated := strings.NewReplacer(".", "", "-", "").Replace(joined)
	backwards := []rune(text)
	slices.Reverse(backwards)
	return []string{
		spaceOut(squeezed),
		spaceOut(joined),
		spaceOut(unpunctuated),
		string(backwards),
		strings.Map(rot13, text),
		decodeAll(text + "\n" + squeezed + "\n" + joined),
	}
}

const (
	vendorPrefix = `gh[pousr]_|github_pat_|glpat-|xox[a-z]-|tskey-|npm_|hf_|sk-|[sr]k_live_|sy[tr]_|AIza`
	jwtStart     = `eyJ`
	awsKeyID     = `A[KS]IA[A-Z2-7]{16}`
)

var tokenStart = lazy.Regexp(vendorPrefix + `|` + jwtStart + `|` + awsKeyID)

// spaceOut gives back the word boundaries that patterns look for, where squeezing took them from a token.
func spaceOut(squeezed string) string {
	return tokenStart().ReplaceAllStringFunc(squeezed, func(start string) string {
		switch {
		case strings.HasPrefix(start, "AKIA"), strings.HasPrefix(start, "ASIA"):
			return " " + start + " " // the match is the whole key id
		case start == jwtStart:
			return start // a JWT's second part starts so too, and must stay joined to the first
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
	block  int // characters that decode together; a run may start anywhere in a block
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
