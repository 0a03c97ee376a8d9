package screen

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zricethezav/gitleaks/v8/config"
)

// Names of the rules that are not about credentials.
const (
	PrivateMarker     = "private-marker"
	PrivateRepository = "private-repository"
	HiddenCharacter   = "hidden-character"
	// IconGlyph is only ever a doubt.
	IconGlyph = "icon-glyph"
)

func isPrivate(rule string) bool { return rule == PrivateMarker || rule == PrivateRepository }

// Parts of the longer rules.
//
//nolint:gosec // patterns, not credentials
const (
	knownPrefix = `gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|tskey-[a-z]+-|npm_|hf_|pypi-AgE|` +
		`sk-(?:proj|or-v1|svcacct)-|[sr]k_live_|gsk_|xai-`
	matrixPrefix = `sy[tr]_[A-Za-z0-9]+_`

	pemKey = `PRIVATE ?KEY(?: ?BLOCK)?-----(?:\s|\\n|[\w-]+: [^\n]*\n)*([A-Za-z0-9+/]{20,})`
	// bareOpenSSHKey starts with "openssh-key-v1" in base64.
	bareOpenSSHKey = `(b3BlbnNzaC1rZXktdjEA[A-Za-z0-9+/]{20,})`

	cryptScheme = `(?:1|5|6|7|apr1|g?y|2[abxy]|argon2(?:id|i|d)|pbkdf2(?:-\w+)?|scrypt|sha1)`
	cryptHash   = `\$` + cryptScheme + `\\?\$(?:[\w./+=,]+\\?\$){0,3}([\w./+]{22,})`
	scramHash   = `SCRAM-SHA-256\$\d+:(\S{40,})`
	grubHash    = `grub\.pbkdf2\.sha512\.\d+\.(\w{32,})`
	ldapHash    = `\{S?SHA\d*\}([\w+/]{27,})`

	longFlag     = `\s--(?:[a-z]+-)?(?:password|passphrase|token|secret|auth-?key)[ =]`
	sshpassFlag  = `\bsshpass\s+-p\s*`
	curlUserFlag = `\bcurl\b[^\n]*\s(?:-u|--user)[ =]?["']?[^\s:]+:`

	secretInProse = `\b(?:password|passphrase|psk|secret|token|api key) (?:is|was|to):? `
	quotes        = "\"'`"

	secretName = `(?:pass(?:word|wd|phrase)|[_-]pass|\bpass|\bpwd|psk(?:raw)?|` +
		`secret(?:[_-]?(?:access[_-]?)?key(?:[_-]?base)?)?|token|(?:api|auth|private|preshared)[_-]?key)`
	assignment    = `["']?[ \t]*[:=][ \t]*(?:lib\.mk\w+ )?`
	assignedValue = `(?:"([^"\n]{6,})"|'+([^'\n]{6,})'|([^\s"';,]{6,}))`
)

// ownRules are what gitleaks lacks. A rule's first group is the secret.
//
//nolint:gosec // patterns, not credentials
var ownRules = map[string]string{
	"matrix-token": `\b(?:sy[trl]_[A-Za-z0-9+/]{2,}_|m[acp][trq]_)([A-Za-z0-9]{20,30})_[A-Za-z0-9]{6}`,
	// The start of a token is refused too, since its rest may be anywhere.
	tokenPrefix:       `(?:\b(?:` + knownPrefix + `)|` + matrixPrefix + `)([\w-]{12,})`,
	"anthropic-key":   `sk-ant-[a-z]{3,5}\d\d-([\w-]{12,})`,
	"age-secret-key":  `(?i)AGE-(?:SECRET-KEY(?:-PQ)?|PLUGIN-[A-Z0-9]+)-1([02-9AC-HJ-NP-Z]{16,})`,
	"telegram-token":  `(?:\b|bot)\d{8,10}:(AA[\w-]{33})`,
	"chat-webhook":    `discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})`,
	"private-key-pem": pemKey + `|` + bareOpenSSHKey,
	// A secret key is 64 bytes, and a public one 32.
	signingKey:      `(?:^|[^A-Za-z0-9+/])([A-Za-z0-9+/]{86})==`,
	"wireguard-key": `([A-Za-z0-9+/]{43})=["']?\s*\|\s*wg\s+pubkey`,
	"password-hash": cryptHash + `|` + scramHash + `|` + grubHash + `|` + ldapHash,

	urlPassword:      `(?i)\b[a-z][a-z0-9+.-]*://[^\s/:@"']*:([^\s/"']+)@(?:\[::1\]|\w+(?:[.-]+\w+)*|[\[$])`,
	"authorization":  `(?i)\b(?:bearer|authorization["']?\s*[:=]\s*["']?(?:basic|token))\s+([\w.~+/=-]{12,})`,
	"netrc-password": `(?i)\b(?:machine|login)\s+\S+\s+password\s+(\S{6,})`,
	"password-flag":  `(?i)(?:` + longFlag + `|` + sshpassFlag + `|` + curlUserFlag + `)["']?([^\s"']{6,})`,
	"sql-password":   `(?i)\b(?:password|identified by)\s+'([^'\n]{6,})'`,
	"told-password":  `(?i)` + secretInProse + `[` + quotes + `]?([^\s` + quotes + `]{8,})`,
	assigned:         `(?i)` + secretName + assignment + assignedValue,
}

// Names of the rules that get special treatment.
const (
	tokenPrefix = "token-prefix"
	signingKey  = "nix-signing-key"
	urlPassword = "url-password"
	assigned    = "assigned-secret"
	generic     = "generic-api-key" // gitleaks's
	twilio      = "twilio-api-key"  // gitleaks's
)

// labelled rules know a secret by the words around it, which mean nothing once a text is squeezed or reversed.
var labelled = map[string]bool{
	generic: true, assigned: true, urlPassword: true, "authorization": true, "netrc-password": true,
	"password-flag": true, "told-password": true, "sql-password": true,
	"curl-auth-header": true, "kubernetes-secret-yaml": true,
}

// tokenEnd is how many of gitleaks's patterns end. It lets through a token that a full stop or a bracket follows.
const tokenEnd = `(?:[\x60'"\s;]|\\[nr]|$)` //nolint:gosec // a pattern

// harden suits gitleaks's rules to an author who wants to get past them, and to text about Nix.
func harden(c *config.Config) {
	c.Allowlists = nil
	delete(c.Rules, "curl-auth-user") // password-flag knows placeholders
	for id, rule := range c.Rules {
		if rule.Regex == nil {
			continue
		}
		if pattern := hardenPattern(id, rule.Regex.String()); pattern != rule.Regex.String() {
			rule.Regex = regexp.MustCompile(pattern)
		}
		rule.Allowlists = keptAllowlists(id, rule.Allowlists)
		c.Rules[id] = rule
	}
	for id, pattern := range ownRules {
		addRule(c, id, pattern)
	}
}

func hardenPattern(id, pattern string) string {
	if id == "sourcegraph-access-token" {
		pattern = strings.Replace(pattern, `|[a-fA-F0-9]{40})`, `)`, 1) // that is also a commit
	}
	if start, ok := strings.CutSuffix(pattern, tokenEnd); ok && id != generic {
		pattern = start + `(?:\W|$)`
	}
	return pattern
}

// keptAllowlists drops a rule's exceptions. Only the generic rule needs any, and only those that go by the label.
func keptAllowlists(id string, lists []*config.Allowlist) (kept []*config.Allowlist) {
	if id != generic {
		return nil
	}
	for _, list := range lists {
		if list.RegexTarget == "match" {
			kept = append(kept, &config.Allowlist{RegexTarget: "match", Regexes: list.Regexes})
		}
	}
	return kept
}

func addRule(c *config.Config, id, pattern string) {
	c.Rules[id] = config.Rule{RuleID: id, Regex: regexp.MustCompile(pattern)}
}

// addPrivate adds the owner's rules, which match in any letter case.
func addPrivate(c *config.Config, o Options) {
	// A blank name would match every text.
	isBlank := func(name string) bool { return strings.TrimSpace(name) == "" }
	o.Markers = slices.DeleteFunc(slices.Clone(o.Markers), isBlank)
	o.Repos = slices.DeleteFunc(slices.Clone(o.Repos), isBlank)
	if len(o.Markers) > 0 {
		addRule(c, PrivateMarker, `(?i)(?:^|[^a-z])`+anyOf(o.Markers))
	}
	if len(o.Repos) > 0 {
		// fetchFromGitHub and flake.lock give the owner and the name apart.
		repos := strings.ReplaceAll(anyOf(o.Repos), "/", `(?:/|"\W+repo\W+)`)
		addRule(c, PrivateRepository, `(?i)(?:^|[^\w-])`+repos+`(?:$|[^\w-])`)
	}
}

// anyOf is a group that matches each of the names as it appears in a plain text.
func anyOf(names []string) string {
	var patterns []string
	for _, name := range names {
		patterns = append(patterns, regexp.QuoteMeta(plain(strings.TrimSpace(name))))
	}
	return `(` + strings.Join(patterns, "|") + `)`
}
