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

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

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
	hexits := from(digits + "abcdef")
	return &expander{funcs: template.FuncMap{
		"alnum":   from(digits + lower + upper),
		"lower":   from(digits + lower),
		"upper32": from(upper + "234567"),
		"hex":     hexits,
		"digits":  from(digits),
		"urlsafe": from(digits + lower + upper + "_-"),
		"crypt":   from(digits + lower + upper + "./"),
		"bech32":  from("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L"),
		"nix32":   from(digits + "abcdfghijklmnpqrsvwxyz"),
		"bytes64": func(n int) string {
			b := make([]byte, n)
			_, _ = source.Read(b) // it cannot fail
			return base64.StdEncoding.EncodeToString(b)
		},
		"uuid": func() string {
			return strings.Join([]string{hexits(8), hexits(4), hexits(4), hexits(4), hexits(12)}, "-")
		},
		"char": func(r int) string { return string(rune(r)) },

		"base64":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"base32":    func(s string) string { return base32.StdEncoding.EncodeToString([]byte(s)) },
		"tohex":     func(s string) string { return hex.EncodeToString([]byte(s)) },
		"tolower":   strings.ToLower,
		"percent":   func(s string) string { return strings.ReplaceAll(fmt.Sprintf(" % X", s), " ", "%") },
		"fullwidth": func(s string) string { return strings.Map(fullwidth, s) },
		"rot13":     func(s string) string { return strings.Map(rot13, s) },
		"reverse":   reverse,
		"split":     split,
	}}
}

// fullwidth maps visible ASCII to the block of Unicode that repeats it in the same order.
func fullwidth(r rune) rune { return r - '!' + '！' }

func rot13(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z':
		return 'a' + (r-'a'+13)%26
	case 'A' <= r && r <= 'Z':
		return 'A' + (r-'A'+13)%26
	}
	return r
}

func reverse(s string) string {
	b := []byte(s)
	slices.Reverse(b)
	return string(b)
}

// split puts between after every n bytes of s but the last.
func split(n int, between, s string) string {
	var parts []string
	for part := range slices.Chunk([]byte(s), n) {
		parts = append(parts, string(part))
	}
	return strings.Join(parts, between)
}

// expand keeps its first failure in err.
func (e *expander) expand(text string) string {
	var out strings.Builder
	if err := e.execute(&out, text); err != nil && e.err == nil {
		e.err = err
	}
	return out.String()
}

func (e *expander) execute(out *strings.Builder, text string) error {
	t, err := template.New("").Delims("«", "»").Funcs(e.funcs).Parse(text)
	if err != nil {
		return err
	}
	return t.Execute(out, nil)
}

func (e *expander) expandAll(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, e.expand(text))
	}
	return all
}
