// Package screen finds what must not be published: credentials, private markers and
// repository names, and hidden characters. It can only refuse or doubt; a text that passes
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

// Screen is safe for concurrent use. A nil or zero Screen has the stock rules, and knows of nothing private.
type Screen struct {
	detector func() (*detect.Detector, error)
}

// Finding is a rule that a line broke.
type Finding struct {
	Rule string
	Line int // from 1; for a secret in pieces, the line on which it becomes recognisable
}

// maxDecodeDepth is how many layers of encoding gitleaks takes off.
const maxDecodeDepth = 3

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
		d.IgnoreGitleaksAllow = true
		d.MaxDecodeDepth = maxDecodeDepth
		return d, nil
	})}
}

// stockScreen stands in for a nil or zero Screen.
var stockScreen = New(Options{})

// Weighed is what a text has, each list in order of line.
type Weighed struct {
	Refusals []Finding
	// Doubts are most likely examples or decoration. A person who reads the text can tell, and a pattern cannot.
	Doubts []Finding
}

// Scan returns the refusals and the doubts together, in order of line. It is for a text that nobody will review.
func (s *Screen) Scan(text string) ([]Finding, error) {
	w, err := s.Weigh(text)
	return inOrder(append(w.Refusals, w.Doubts...)), err
}

// Weigh tells what must be refused from what can be left to a reviewer.
func (s *Screen) Weigh(text string) (Weighed, error) {
	if s == nil || s.detector == nil {
		s = stockScreen
	}
	d, err := s.detector()
	if err != nil {
		return Weighed{}, err
	}
	characters := weighCharacters(text)
	text = plain(text)
	inOpen := d.DetectString(text)
	refused, doubted := sift(inOpen, text, false)
	secrets := findings(refused, doubted, text)
	// What is refused in the open is in every disguise as well, and is reason enough.
	if len(secrets.Refusals) == 0 {
		secrets.Refusals = firstDisguised(d, strings.Split(withoutExamples(text, inOpen), "\n"))
	}
	return Weighed{
		Refusals: inOrder(append(characters.Refusals, secrets.Refusals...)),
		Doubts:   inOrder(append(characters.Doubts, secrets.Doubts...)),
	}, nil
}

func inOrder(found []Finding) []Finding {
	slices.SortFunc(found, func(a, b Finding) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Rule, b.Rule)) })
	return slices.Compact(found)
}

// sift weighs what the rules found in a text, or in one of its disguises.
func sift(all []report.Finding, text string, disguised bool) (refused, doubted []report.Finding) {
	for _, f := range all {
		if !believable(f, text, disguised) {
			continue
		}
		if doubtful(f, text) {
			doubted = append(doubted, f)
		} else {
			refused = append(refused, f)
		}
	}
	return refused, doubted
}

// withoutExamples blanks tokens of filler, which a disguise would join to the words after them and take for true ones.
func withoutExamples(text string, found []report.Finding) string {
	for _, f := range found {
		isToken := !labelled[f.RuleID] && !isPrivate(f.RuleID)
		if isToken && isPattern(f.Secret) && !strings.Contains(f.Secret, "\n") {
			text = strings.ReplaceAll(text, f.Match, strings.Replace(f.Match, f.Secret, "<>", 1))
		}
	}
	return text
}

// findings gives each secret one finding, by the most particular rule that knows it.
func findings(refused, doubted []report.Finding, reading string) (w Weighed) {
	hasCredential := map[int]bool{} // by line
	onePerLine := func(all []report.Finding) (found []Finding) {
		slices.SortFunc(all, func(a, b report.Finding) int {
			return cmp.Or(vagueness(a.RuleID)-vagueness(b.RuleID), strings.Compare(a.RuleID, b.RuleID))
		})
		for _, f := range all {
			if !isPrivate(f.RuleID) {
				if hasCredential[f.EndLine] {
					continue
				}
				hasCredential[f.EndLine] = true
			}
			found = append(found, Finding{f.RuleID, lineOf(f, reading)})
		}
		return found
	}
	// Refusals go first, so that a doubt cannot take a line from one.
	w.Refusals = onePerLine(refused)
	w.Doubts = onePerLine(doubted)
	return w
}

// lineOf prefers the secret's own line, since a pattern may begin with the line break before it.
func lineOf(f report.Finding, text string) int {
	before, _, _ := strings.Cut(f.Match, f.Secret)
	line := f.StartLine + 1 + strings.Count(before, "\n") // gitleaks counts from 0
	lastLine := strings.Count(text, "\n") + 1
	return min(line, lastLine)
}

// vagueness orders rules from the most particular to the least.
func vagueness(rule string) int {
	switch {
	case rule == generic:
		return 3
	case labelled[rule]:
		return 2
	case rule == tokenPrefix:
		return 1
	}
	return 0
}

// firstDisguised finds one disguised secret. A disguise loses the line numbers, so the line is found by bisection.
func firstDisguised(d *detect.Detector, lines []string) []Finding {
	ruleWithin := func(n int) string {
		text := strings.Join(lines[:n], "\n")
		for _, reading := range disguises(text) {
			refused, _ := sift(d.DetectString(reading), text, reading != text)
			if len(refused) > 0 {
				return findings(refused, nil, reading).Refusals[0].Rule
			}
		}
		return ""
	}
	rule := ruleWithin(len(lines))
	if rule == "" {
		return nil
	}
	line := sort.Search(len(lines), func(n int) bool { return ruleWithin(n) != "" })
	return []Finding{{rule, line}}
}
