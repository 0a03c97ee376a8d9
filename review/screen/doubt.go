package screen

import (
	"regexp"
	"strings"

	"github.com/zricethezav/gitleaks/v8/report"

	"genie/internal/lazy"
)

// doubtful reports whether a believable finding is more likely an example, or a public name, than a secret.
// A value that looks random is a doubt only as an identifier that its label says is public.
func doubtful(f report.Finding, text string) bool {
	label, after := around(f)
	switch {
	case isPrivate(f.RuleID):
		return false
	case isPattern(f.Secret) || isElided(f.Secret) || strings.HasSuffix(f.RuleID, "-client-id"):
		return true
	case !labelled[f.RuleID]:
		return false
	case f.RuleID == generic && clientIDLabel().MatchString(label):
		return true
	case saysExample(f.Secret):
		return true
	case !fewWords().MatchString(f.Secret):
		return false
	case f.RuleID == urlPassword && exampleHost().MatchString(after):
		return true
	}
	return issuedLabel().MatchString(label) || isAName(f.Secret, text)
}

// around returns what a rule matched on either side of the secret.
func around(f report.Finding) (before, after string) {
	i := strings.LastIndex(f.Match, f.Secret)
	if f.RuleID == urlPassword {
		i = strings.LastIndex(f.Match, f.Secret+"@") // the host may have the same name
	}
	if i < 0 {
		return "", ""
	}
	return f.Match[:i], f.Match[i+len(f.Secret):]
}

const shortWord = `(?:[A-Z]?[a-z]{1,12}|[A-Z]{2,8})`

var (
	// clientIDLabel comes before the half of an OAuth credential that every browser is shown.
	clientIDLabel = lazy.Regexp(`(?i)(?:client|oauth2?|app|application|tenant)[._-]?id\W*$`)
	// issuedLabel comes before a value that a server makes up, and so would not be words.
	issuedLabel = lazy.Regexp(`(?i)(?:token|(?:api|access|auth)[_-]?key)\W*$`)
	exampleHost = lazy.Regexp(`(?i)^@(?:localhost|127\.0\.0\.1|\[::1\]|host(?:name)?|` +
		`(?:[\w-]+\.)*(?:example(?:\.(?:com|net|org))?|invalid))$`)
	// fewWords is too short to be a generated passphrase.
	fewWords = lazy.Regexp(`^` + shortWord + `(?:[ _.-]` + shortWord + `){0,2}[_-]?\d?$`)
)

const (
	anyWordWouldDo = `foo|bar|baz|qux|blah|asdf|qwerty|hello|world|some|any|what|ever|thing|my|very|super|top|not|so`
	aboutPasswords = `pass(?:word|wd|phrase)?|pwd?|secret|token|admin|test|(?:in)?secure|strong|weak|default|` +
		`unused|none|empty|unset|sample|fake|mock|wrong|invalid|letmein|correcthorsebatterystaple`
)

var (
	exampleWords = lazy.Regexp(`^(?:` + anyWordWouldDo + `|` + aboutPasswords + `)+$`)
	// numbering tells one example from the next. Four digits may be a year, as in many a true password.
	numbering = lazy.Regexp(`[_-]?(?:1234\d{0,2}|\d{1,3})?!?$`)
	// spelling undoes the ways to write one word, such as p@ssw0rd and pass_word.
	spelling = strings.NewReplacer("0", "o", "3", "e", "4", "a", "@", "a", "$", "s", "-", "", "_", "", " ", "")
)

// saysExample is a placeholder with a number, or words that nobody would keep a secret with.
func saysExample(value string) bool {
	stem := numbering().ReplaceAllString(value, "")
	if strings.ContainsFunc(stem, isLetter) && isPlaceholder(stem) {
		return true
	}
	return exampleWords().MatchString(spelling.Replace(strings.ToLower(stem)))
}

func isLetter(r rune) bool { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }

// isAName reports whether a text also has the value as the name of a user, a database, a host or a service.
// To say it twice as a password does not count.
func isAName(value, text string) bool {
	const (
		named   = `(?:user|name|login|owner|database|db)s?["']?[ \t]*[:=][ \t]*["'\[ ]*`
		inAPath = `\w\.|://`
	)
	name := regexp.MustCompile(`(?i)(?:` + named + `|` + inAPath + `)` + regexp.QuoteMeta(value) + `\b`)
	return name.MatchString(text)
}
