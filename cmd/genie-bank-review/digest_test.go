package main

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"genie/internal/testbed"
)

func TestAnInertTitleHasNoMarkupLinkOrMention(t *testing.T) {
	testbed.Seed(t)
	active := regexp.MustCompile("[\\x00-\\x1f@#:./\\\\<>\\[\\]*_`~&|!。．＠]")
	awkward := rapid.SampledFrom([]string{
		" ", "\n", "\x1b[2J", "\u202e", "@room", "https://example.org", "[a](b)", "<b>", "a。com", "#room:example.org",
	})
	rapid.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(rapid.OneOf(awkward, rapid.String())).Draw(t, "title")
		if title := inert(strings.Join(parts, "")); active.MatchString(title) {
			t.Fatalf("%q", title)
		}
	})
	if got := inert("`flake.nix` isn't **found** (日本語)?"); got != "flake·nix isn't found (日本語)?" {
		t.Error(got)
	}
}
