// Package screen finds what must not be published: credentials, private markers and
// repository names, and hidden characters. It can only refuse; a text that passes
// has been admitted to nothing. A finding never holds the text that it is about.
package screen

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/zricethezav/gitleaks/v8/config"
	"github.com/zricethezav/gitleaks/v8/detect"
	"github.com/zricethezav/gitleaks/v8/report"
)

// Options name what is private.
type Options struct {
	Markers, Repos []string
}

// Screen is safe for concurrent use.
type Screen struct {
	detector func() (*detect.Detector, error)
}

// Finding is a rule that a line broke.
type Finding struct {
	Rule string
	Line int // from 1; for a secret in pieces, the line on which it becomes recognisable
}

// stock is parsed once, since gitleaks does it through a global.
var stock = sync.OnceValues(func() (config.Config, error) {
	d, err := detect.NewDetectorDefaultConfig()
	if err != nil {
		return config.Config{}, err
	}
	harden(&d.Config)
	return d.Config, nil
})

// New costs nothing; the rules are compiled on first use.
func New(o Options) *Screen {
	return &Screen{sync.OnceValues(func() (*detect.Detector, error) {
		c, err := stock()
		if err != nil {
			return nil, err
		}
		c.Rules = maps.Clone(c.Rules)
		addPrivate(&c, o)
		d := detect.NewDetector(c)
		d.IgnoreGitleaksAllow, d.MaxDecodeDepth = true, 3
		return d, nil
	})}
}

// Scan returns the findings in order of line.
func (s *Screen) Scan(text string) ([]Finding, error) {
	d, err := s.detector()
	if err != nil {
		return nil, err
	}
	var found []Finding
	for i, line := range strings.Split(text, "\n") {
		if hasHidden(line) {
			found = append(found, Finding{HiddenCharacter, i + 1})
		}
	}
	text = plain(text)
	open := matches(d, text, text)
	found = append(found, open...)
	// What is in the open is in every disguise as well, and is reason enough.
	if len(open) == 0 {
		found = append(found, disguised(d, strings.Split(text, "\n"))...)
	}
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Rule, b.Rule)) })
	return slices.Compact(found), nil
}

// matches gives each secret one finding, by the most particular rule that knows it.
func matches(d *detect.Detector, reading, text string) (found []Finding) {
	all := slices.DeleteFunc(d.DetectString(reading), func(f report.Finding) bool { return !believable(f, text, reading != text) })
	slices.SortFunc(all, func(a, b report.Finding) int {
		return cmp.Or(vagueness(a.RuleID)-vagueness(b.RuleID), strings.Compare(a.RuleID, b.RuleID))
	})
	claimed := map[int]bool{}
	for _, f := range all {
		private := f.RuleID == PrivateMarker || f.RuleID == PrivateRepository
		if private || !claimed[f.EndLine] {
			claimed[f.EndLine] = claimed[f.EndLine] || !private
			found = append(found, Finding{f.RuleID, lineOf(f, reading)})
		}
	}
	return found
}

// lineOf prefers the secret's own line, since a pattern may begin with the line break before it.
func lineOf(f report.Finding, text string) int {
	before, _, _ := strings.Cut(f.Match, f.Secret)
	return min(f.StartLine+1+strings.Count(before, "\n"), strings.Count(text, "\n")+1)
}

func vagueness(rule string) int {
	switch {
	case rule == generic:
		return 3
	case labelled[rule]:
		return 2
	case rule == "token-prefix":
		return 1
	}
	return 0
}

// disguised finds the first hidden secret. A disguise loses the line numbers, so the line is found by bisection.
func disguised(d *detect.Detector, lines []string) []Finding {
	ruleWithin := func(n int) string {
		text := strings.Join(lines[:n], "\n")
		for _, reading := range disguises(text) {
			if found := matches(d, reading, text); len(found) > 0 {
				return found[0].Rule
			}
		}
		return ""
	}
	rule := ruleWithin(len(lines))
	if rule == "" {
		return nil
	}
	return []Finding{{rule, sort.Search(len(lines), func(n int) bool { return ruleWithin(n) != "" })}}
}
