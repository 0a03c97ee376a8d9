package review

import "genie/internal/lazy"

// The escapes that only colour or style a text. Concealing (8) is not among them: like every other escape, it stays
// in the text and is refused.
const (
	simpleStyle   = `0*(?:[0-79]|2\d|[34][0-79]|9[0-7]|10[0-7])?`
	paletteColour = `[345]8[;:]0?5[;:]\d{1,3}`
	trueColour    = `[345]8[;:]0?2:?(?:[;:]\d{1,3}){3}`
	style         = `(?:` + simpleStyle + `|` + paletteColour + `|` + trueColour + `)`

	asciiCharset = `\x1b\(B` // tput sgr0 writes it before the reset
	paintToEnd   = `\x1b\[K` // gcc and grep write it after each colour
)

var colour = lazy.Regexp(`(?:` + asciiCharset + `)?\x1b\[` + style + `(?:;` + style + `)*m(?:` + paintToEnd + `)?`)

// withoutColours keeps all of the text that was coloured.
func withoutColours(s string) string { return colour().ReplaceAllString(s, "") }
