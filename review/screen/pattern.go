package screen

import (
	"strings"

	"genie/internal/lazy"
)

var vendorStart = lazy.Regexp(`^(?:` + knownPrefix + `)`)

// publicStart is what comes before a token's secret: the host in Nix's access-tokens, a vendor's
// prefix, or the header of a JWT, which only names its algorithm.
var publicStart = lazy.Regexp(`^(?:[a-z.]{1,30}\.[a-z]{2,5}=)?` +
	`(?:` + knownPrefix + `|sk-ant-[a-z]{3,5}\d\d-|eyJ(?:hbGci|0eXAi)[\w-]{0,28})?`)

// isElided is a token of which an ellipsis has left only the public start, and filler or a hint.
func isElided(value string) bool {
	rest := publicStart().ReplaceAllString(value, "")
	return strings.Contains(rest, "...") && (isFiller(rest) || isPattern(rest))
}

// isPattern is a value typed to fill a space: it counts, as in abc123 and a1b2c3, or repeats, as in blahblah.
func isPattern(value string) bool {
	const maxOthers = 4 // characters that are in no pattern
	s := strings.ToLower(vendorStart().ReplaceAllString(value, ""))
	s = strings.NewReplacer("-", "", "_", "", ".", "").Replace(s)
	inPattern := make([]bool, len(s))
	markCounting(s, inPattern)
	markRepeats(s, inPattern)
	others := 0
	for _, marked := range inPattern {
		if !marked {
			others++
		}
	}
	return s != "" && others <= min(maxOthers, len(s)/4)
}

// markCounting marks each three characters that count up, side by side or with one between them.
func markCounting(s string, marks []bool) {
	follows := func(a, b byte) bool { return b == a+1 || a == '9' && b == '0' }
	for _, step := range []int{1, 2} {
		for i := 0; i+2*step < len(s); i++ {
			second, third := i+step, i+2*step
			if follows(s[i], s[second]) && follows(s[second], s[third]) {
				marks[i], marks[second], marks[third] = true, true, true
			}
		}
	}
}

// markRepeats marks one short piece that comes twice in a row. Several, or a long one, could spell a secret.
func markRepeats(s string, marks []bool) {
	piece := repeatedPiece(s)
	for i := range len(s) {
		if strings.HasPrefix(s[i:], piece) {
			for j := range len(piece) {
				marks[i+j] = true
			}
		}
	}
}

// repeatedPiece returns "" if there is none.
func repeatedPiece(s string) string {
	const shortest, longest = 3, 5
	for size := shortest; size <= longest; size++ {
		for i := 0; i+2*size <= len(s); i++ {
			if piece := s[i : i+size]; strings.HasPrefix(s[i+size:], piece) {
				return piece
			}
		}
	}
	return ""
}
