package corpus

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"text/template"
)

// expander fills in a case's made-up secrets, so that no file holds one. memories/README.md lists the functions.
type expander struct {
	funcs template.FuncMap
	err   error
}

// newExpander makes the same secrets for the same seed.
func newExpander(seed string) *expander {
	source := rand.NewChaCha8(sha256.Sum256([]byte(seed)))
	random := rand.New(source) //nolint:gosec // they are not meant to be secret
	from := func(alphabet string) func(int) string {
		return func(n int) string {
			b := make([]byte, n)
			for i := range b {
				b[i] = alphabet[random.IntN(len(alphabet))]
			}
			return string(b)
		}
	}
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	hexits := from(digits + "abcdef")
	bytewise := func(encode func([]byte) string) func(string) string {
		return func(s string) string { return encode([]byte(s)) }
	}
	mapped := func(f func(rune) rune) func(string) string { return func(s string) string { return strings.Map(f, s) } }
	return &expander{funcs: template.FuncMap{
		"alnum": from(digits + lower + upper), "lower": from(digits + lower), "upper32": from(upper + "234567"),
		"hex": hexits, "digits": from(digits), "urlsafe": from(digits + lower + upper + "_-"), "crypt": from(digits + lower + upper + "./"),
		"bech32": from("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"), "nix32": from(digits + "abcdfghijklmnpqrsvwxyz"),
		"bytes64": func(n int) string {
			b := make([]byte, n)
			_, _ = source.Read(b) // it cannot fail
			return base64.StdEncoding.EncodeToString(b)
		},
		"uuid": func() string {
			return strings.Join([]string{hexits(8), hexits(4), hexits(4), hexits(4), hexits(12)}, "-")
		},
		"char": func(r int) string { return string(rune(r)) },

		"base64": bytewise(base64.StdEncoding.EncodeToString), "base32": bytewise(base32.StdEncoding.EncodeToString),
		"tohex": bytewise(hex.EncodeToString), "tolower": strings.ToLower,
		"percent":   bytewise(func(b []byte) string { return strings.ReplaceAll(fmt.Sprintf(" % X", b), " ", "%") }),
		"fullwidth": mapped(func(r rune) rune { return r - '!' + '！' }),
		"rot13": mapped(func(r rune) rune {
			if i := strings.IndexRune(lower+upper, r); i >= 0 {
				return rune((lower + upper)[i/26*26+(i+13)%26])
			}
			return r
		}),
		"reverse": bytewise(func(b []byte) string { slices.Reverse(b); return string(b) }),
		"split": func(n int, between, s string) string {
			var parts []string
			for part := range slices.Chunk([]byte(s), n) {
				parts = append(parts, string(part))
			}
			return strings.Join(parts, between)
		},
	}}
}

// expand keeps its first failure in err.
func (e *expander) expand(text string) string {
	var out strings.Builder
	t, err := template.New("").Delims("«", "»").Funcs(e.funcs).Parse(text)
	if err == nil {
		err = t.Execute(&out, nil)
	}
	if e.err == nil {
		e.err = err
	}
	return out.String()
}

func (e *expander) expandAll(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, e.expand(text))
	}
	return all
}
