package bank

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"genie/internal/testbed"
)

func TestRanking(t *testing.T) {
	const inTitle, inBody, other = "# overlay one\nflake two", "# flake one\noverlay two", "# flake one\nstore two"
	l := newLedger(t)
	l.admit("x", other)
	l.admit("y", inTitle)
	l.admit("z", inBody)
	l.wantTexts("overlays", inTitle, inBody)
	l.wantTexts("store flake", other, inBody, inTitle)
	l.wantTexts("two", inBody, inTitle, other) // a tie goes to the newest
}

func TestMatchExpression(t *testing.T) {
	for query, want := range map[string]string{
		"Why is the Flake a FLAKE?": `"flake"`,
		`title:x* NEAR/2 -"Größe"`:  `"title" OR "x" OR "near" OR "2" OR "größe"`,
		"* - the":                   "",
	} {
		if got := MatchExpression(query); got != want {
			t.Errorf("%q gives %q, want %q", query, got, want)
		}
	}
	var long strings.Builder
	for n := range 100 {
		fmt.Fprintf(&long, "w%d ", n)
	}
	got := MatchExpression(long.String())
	if strings.Count(got, "w") != maxTerms || !strings.Contains(got, `"w31" OR "w68"`) {
		t.Errorf("a long query did not keep its two ends: %s", got)
	}
}

// Whatever is asked, SQLite reads it as a bounded list of words, any of which may match.
func FuzzMatchExpression(f *testing.F) {
	for _, query := range []string{
		"", `"`, `a" OR "b`, "x NEAR/2 y NOT z AND", "title:x ^y z* -w (", "\x00\xff İ ǅ ٣", strings.Repeat("é", 9000),
	} {
		f.Add(query)
	}
	l := newLedger(f)
	l.admit("doc", "needle")
	onlyWords := regexp.MustCompile(`^(?:"[\pL\p{Nd}]+"(?: OR "[\pL\p{Nd}]+"){0,63})?$`)
	f.Fuzz(func(t *testing.T, query string) {
		expression := MatchExpression(query)
		if !onlyWords.MatchString(expression) {
			t.Errorf("%q gives %q", query, expression)
		}
		count := func(expression string) (n int) {
			found := l.db.QueryRowContext(t.Context(), "SELECT count(*) FROM search WHERE search MATCH ?", expression)
			testbed.Check(t, found.Scan(&n))
			return n
		}
		count(expression)
		if count(MatchExpression("needle "+query)) != 1 {
			t.Errorf("%q hides a match", query)
		}
	})
}
