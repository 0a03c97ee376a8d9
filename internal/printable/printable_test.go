package printable

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestHiddenThingsAreSpelledOut(t *testing.T) {
	const input = "é語\t\n\r\x1b[2J\x7f\u009b\u202e\u200b\ufe0f\U000e0041\xff\ufffd"
	const want = "é語\t\n" + `\x0d\x1b[2J\x7f\u{9b}\u{202e}\u{200b}\u{fe0f}\u{e0041}\xff` + "\ufffd"
	if got := Text(input); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func FuzzNothingHiddenGetsThrough(f *testing.F) {
	f.Add("a\x1b\u202e\U000e0041\n<\\")
	f.Fuzz(func(t *testing.T, s string) {
		var encoded strings.Builder
		if err := JSON(&encoded, s); err != nil {
			t.Errorf("%q: %v", s, err)
		}
		var decoded string
		err := json.Unmarshal([]byte(encoded.String()), &decoded)
		if err != nil || (utf8.ValidString(s) && decoded != s) {
			t.Errorf("%q became %s, %v", s, &encoded, err)
		}
		out := Line(s) + strings.TrimSuffix(encoded.String(), "\n")
		if strings.ContainsFunc(out, Hidden) || !utf8.ValidString(out) {
			t.Errorf("%q became %q", s, out)
		}
	})
}
