package screen

import (
	"strings"

	"github.com/zricethezav/gitleaks/v8/report"

	"genie/internal/lazy"
)

// madeUpWord is what programmers write where any word would do.
var madeUpWord = lazy.Regexp(`(?i)^(?:(?:foo|bar|baz|qux)[\W_]?)+$`)

// doubtful reports whether a believable finding is more likely an example than a secret.
func doubtful(f report.Finding, text string) bool {
	if !labelled[f.RuleID] || !wording().MatchString(f.Secret) {
		return false
	}
	return madeUpWord().MatchString(f.Secret) || strings.Count(text, `"`+f.Secret+`"`) > 1
}
