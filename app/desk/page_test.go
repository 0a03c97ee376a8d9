package desk

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"genie/internal/printable"
	"genie/internal/testbed"
)

func strangersText() *rapid.Generator[string] {
	awkward := rapid.SampledFrom([]string{
		" ", "  ", "-", "--", "\n", "\t", "\u00a0", "\u3000", "日本", "👍🏽", "e\u0301", "\x1b[2J", "\u202e",
		strings.Repeat("w", 30), "@room", "https://example.org", "[a](b)", "<b>", "a。com", "#room:example.org",
	})
	return rapid.Map(rapid.SliceOf(rapid.OneOf(awkward, rapid.String())), func(parts []string) string {
		return strings.Join(parts, "")
	})
}

func TestABlockLosesNothingAndFitsItsPage(t *testing.T) {
	testbed.Seed(t)
	visible := func(s string) string { return strings.Join(strings.Fields(s), "") }
	rapid.Check(t, func(t *rapid.T) {
		p := page{width: rapid.IntRange(minWidth, 100).Draw(t, "width")}
		text := strangersText().Draw(t, "text")
		shown := ""
		for _, line := range p.block(plain, margin, text) {
			edge, rest, _ := strings.Cut(line, " ")
			if (edge != "│" && edge != "┆") || ansi.StringWidthWc(line) > p.width {
				t.Fatalf("%q has no margin, or is too wide", line)
			}
			shown += rest
		}
		if want := visible(printable.Text(text)); visible(shown) != want {
			t.Fatalf("got %q, want %q", visible(shown), want)
		}
	})
}
