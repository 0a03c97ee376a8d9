package screen

import (
	"regexp"
	"strings"

	"github.com/zricethezav/gitleaks/v8/config"
)

// Names of the rules that are not about credentials.
const (
	PrivateMarker     = "private-marker"
	PrivateRepository = "private-repository"
	HiddenCharacter   = "hidden-character"
)

// ownRules are what gitleaks lacks. A rule's first group is the secret.
//
//nolint:gosec // patterns, not credentials
var ownRules = map[string]string{
	"matrix-token": `\b(?:sy[trl]_[A-Za-z0-9+/]{2,}_|m[acp][trq]_)([A-Za-z0-9]{20,30})_[A-Za-z0-9]{6}`,
	// The start of a token is refused too, since its rest may be anywhere.
	"token-prefix": `(?:\b(?:gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|tskey-[a-z]+-|npm_|hf_|pypi-AgE|sk-(?:proj|or-v1|svcacct)-|[sr]k_live_|gsk_|xai-)|` +
		`sy[tr]_[A-Za-z0-9]+_)([\w-]{12,})`,
	"anthropic-key":   `sk-ant-[a-z]{3,5}\d\d-([\w-]{12,})`,
	"age-secret-key":  `(?i)AGE-(?:SECRET-KEY(?:-PQ)?|PLUGIN-[A-Z0-9]+)-1([02-9AC-HJ-NP-Z]{16,})`,
	"telegram-token":  `(?:\b|bot)\d{8,10}:(AA[\w-]{33})`,
	"chat-webhook":    `discord(?:app)?\.com/api/webhooks/\d+/([\w-]{40,})`,
	"private-key-pem": `PRIVATE ?KEY(?: ?BLOCK)?-----(?:\s|\\n|[\w-]+: [^\n]*\n)*([A-Za-z0-9+/]{20,})|(b3BlbnNzaC1rZXktdjEA[A-Za-z0-9+/]{20,})`,
	// A secret key is 64 bytes, and a public one 32.
	signingKey:      `(?:^|[^A-Za-z0-9+/])([A-Za-z0-9+/]{86})==`,
	"wireguard-key": `([A-Za-z0-9+/]{43})=["']?\s*\|\s*wg\s+pubkey`,
	"password-hash": `\$(?:1|5|6|7|apr1|g?y|2[abxy]|argon2(?:id|i|d)|pbkdf2(?:-\w+)?|scrypt|sha1)\\?\$(?:[\w./+=,]+\\?\$){0,3}([\w./+]{22,})|SCRAM-SHA-256\$\d+:(\S{40,})|grub\.pbkdf2\.sha512\.\d+\.(\w{32,})|\{S?SHA\d*\}([\w+/]{27,})`,

	urlPassword:      `(?i)\b[a-z][a-z0-9+.-]*://[^\s/:@"']*:([^\s/"']+)@[\w\[$]`,
	"authorization":  `(?i)\b(?:bearer|authorization["']?\s*[:=]\s*["']?(?:basic|token))\s+([\w.~+/=-]{12,})`,
	"netrc-password": `(?i)\b(?:machine|login)\s+\S+\s+password\s+(\S{6,})`,
	"password-flag":  `(?i)(?:\s--(?:[a-z]+-)?(?:password|passphrase|token|secret|auth-?key)[ =]|\bsshpass\s+-p\s*|\bcurl\b[^\n]*\s(?:-u|--user)[ =]?["']?[^\s:]+:)["']?([^\s"']{6,})`,
	"sql-password":   `(?i)\b(?:password|identified by)\s+'([^'\n]{6,})'`,
	"told-password":  `(?i)\b(?:password|passphrase|psk|secret|token|api key) (?:is|was|to):? ["'` + "`" + `]?([^\s"'` + "`" + `]{8,})`,
	assigned: `(?i)(?:pass(?:word|wd|phrase)|[_-]pass|\bpass|\bpwd|psk(?:raw)?|secret(?:[_-]?(?:access[_-]?)?key(?:[_-]?base)?)?|token|(?:api|auth|private|preshared)[_-]?key)` +
		`["']?[ \t]*[:=][ \t]*(?:lib\.mk\w+ )?(?:"([^"\n]{6,})"|'+([^'\n]{6,})'|([^\s"';,]{6,}))`,
}

const (
	signingKey  = "nix-signing-key"
	urlPassword = "url-password"
	assigned    = "assigned-secret"
	generic     = "generic-api-key" // gitleaks's
)

// labelled rules know a secret by the words around it, which mean nothing once a text is squeezed or reversed.
var labelled = map[string]bool{
	generic: true, assigned: true, urlPassword: true, "authorization": true, "netrc-password": true,
	"password-flag": true, "told-password": true, "sql-password": true, "curl-auth-header": true, "kubernetes-secret-yaml": true,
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
		pattern := rule.Regex.String()
		if id == "sourcegraph-access-token" {
			pattern = strings.Replace(pattern, `|[a-fA-F0-9]{40})`, `)`, 1) // that is also a commit
		}
		if start, ok := strings.CutSuffix(pattern, tokenEnd); ok && id != generic {
			pattern = start + `(?:\W|$)`
		}
		if pattern != rule.Regex.String() {
			rule.Regex = regexp.MustCompile(pattern)
		}
		// Only the generic rule needs exceptions, and only those that go by the label.
		var kept []*config.Allowlist
		for _, list := range rule.Allowlists {
			if id == generic && list.RegexTarget == "match" {
				kept = append(kept, &config.Allowlist{RegexTarget: "match", Regexes: list.Regexes})
			}
		}
		rule.Allowlists = kept
		c.Rules[id] = rule
	}
	for id, pattern := range ownRules {
		c.Rules[id] = config.Rule{RuleID: id, Regex: regexp.MustCompile(pattern)}
	}
}

// addPrivate adds the operator's rules, which match in any letter case.
func addPrivate(c *config.Config, o Options) {
	add := func(id, before, after string, names []string, respell *strings.Replacer) {
		var patterns []string
		for _, name := range names {
			patterns = append(patterns, respell.Replace(regexp.QuoteMeta(plain(strings.TrimSpace(name)))))
		}
		if len(patterns) > 0 {
			c.Rules[id] = config.Rule{RuleID: id, Regex: regexp.MustCompile(`(?i)` + before + `(` + strings.Join(patterns, "|") + `)` + after)}
		}
	}
	add(PrivateMarker, `(?:^|[^a-z])`, "", o.Markers, strings.NewReplacer())
	// fetchFromGitHub and flake.lock give the owner and the name apart.
	add(PrivateRepository, `(?:^|[^\w-])`, `(?:$|[^\w-])`, o.Repos, strings.NewReplacer("/", `(?:/|"\W+repo\W+)`))
}
