package screen

import "genie/internal/lazy"

// The forms of a reference.
const (
	// variable may be the password in a URL.
	variable     = `\\?\$[A-Za-z_]\w*(?:@[\w.-]+(?:/\S*)?)?`
	substitution = `(?:'')?\\?\$(?:__[a-z]+)?[({].*` // the shell's, Nix's or Grafana's, escaped or not
	template     = `<[^<>]*>?|[@%#]\w+[@%#]|\{(?:\{|env:|file:).*`
	pathStart    = `(?:[a-z]+:)?(?:~|\.{1,2}|%\w)?`
	// filePath has a part in lower case, which tells it from base64 with a slash in it.
	filePath       = pathStart + `(?:/[\w.@%${}-]+)*/[a-z][a-z0-9._@%${}-]*(?:/[\w.@%${}-]*)*`
	urlWithoutUser = `[a-z]+://[^@]*`
	contentHash    = `sha\d+[-:]\S*`
	sopsCiphertext = `ENC\[.*`
	externalSecret = `ext:\w+` // wpa_supplicant's
	nixAttribute   = `(?:config|pkgs|builtins|lib|cfg|inputs|self)\.\S+`
	// elidedHash is a password hash with little left but its scheme and cost.
	elidedHash   = `\$` + cryptScheme + `\$(?:[\w=,]{1,20}\$){0,2}\w{0,8}\.{3}`
	ageRecipient = `age1[a-z0-9]{58}`
)

// The words of a wording.
const (
	camelCase     = `(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}[a-z]{4,})(?:[A-Z][a-z]{2,}|To|Of|In|Id)*`
	capitals      = `[A-Z]{2,}`
	letterOrCount = `[a-zA-Z]|\d{1,2}`
	termWithDigit = `(?i:ed25519|x86|sha\d+|base64|pkcs\d+|oauth2|[a-z]{1,3}\d|n8n|k[038]s|i18n|e2e)`
	anyWord       = `(?:` + camelCase + `|` + capitals + `|` + letterOrCount + `|` + termWithDigit + `)`
)

// Each of these describes a whole value, so none can be used to excuse a secret by adding to it.
var (
	// reference is a variable, a template, a path or a hash: it names a secret at most.
	reference = lazy.Regexp(`^(?:` + variable + `|` + substitution + `|` + template + `|` + filePath +
		`|` + urlWithoutUser + `|` + contentHash + `|` + sopsCiphertext + `|` + externalSecret +
		`|` + nixAttribute + `|` + ageRecipient + `|` + elidedHash + `)\W*$`)
	// wording is words, in camel case or with marks between them, and perhaps a version.
	wording = lazy.Regexp(`^[\W_]*(?:` + anyWord + `(?:[\W_]+|$))*$`)
	// example is a value that manuals use.
	example = lazy.Regexp(`(?i)^(?:hunter2|(?:password|secret|changeme|test|admin|example)-?123\d*|` +
		`123456\d*|AKIA\w+EXAMPLE)\W*$`)
	// lifetime is how long a token lasts.
	lifetime = lazy.Regexp(`^\d{1,4} ?(?:second|minute|hour|day|week|month|year)s?$`)
	// identifier is a name in code, or a path of them.
	identifier     = lazy.Regexp(`^[a-z][A-Za-z_-]*(?:\.[A-Za-z][\w-]*)*$`)
	gpgKeyOrCommit = lazy.Regexp(`^(?:0x)?(?:[0-9A-Fa-f]{16}|[0-9A-Fa-f]{40})$`)
)

// These describe the text before a value.
var (
	// publicLabel comes before a value that looks like a secret and is meant to be shown.
	publicLabel = lazy.Regexp(`(?i)public|pub[_-]?key|fingerprint|sign(?:ing)?[._-]?key|hostkey|` +
		`(?:gpg|pgp|default)[._-]?key|hash|sha\d|\brev\b|authorized|cache[_-]?key|\bdid:key:$`)
	// notAKey comes before a signature or a SHA-512, which are 64 bytes too.
	notAKey = lazy.Regexp(`(?i)(?:\bsig(?:s|natures?)?"?\s*[:=][\s\["]*[\w.-]+:|sha-?512\W+)$`)
)

// These describe the text after a value.
var (
	// restOfExpression ends a binding in Nix, or starts a function's argument.
	restOfExpression = lazy.Regexp(`^'*(?:;| [{(\["])`)
	// afterString is how code goes on when a string has ended.
	afterString = lazy.Regexp(`^[;,)]?\s`)
)

// These describe a part of a value.
var (
	// standIn is a word that makes a wording a placeholder.
	standIn = lazy.Regexp(`(?i)pass|pwd|secret|token|key|psk|` +
		`change|example|your|replace|redacted|placeholder|dummy|test|here|todo|` +
		`nixos|admin|root|user|guest|demo|postgres|hash|` +
		`^\W*(?:pw|foo|bar|true|false|null)?\W*$`)
	codeWord = lazy.Regexp(`[a-z]{3,}|[A-Z][a-z]{2,}`)
	// opensAnother is a label at the end, whose own value comes next.
	opensAnother = lazy.Regexp(`(?i)` + secretName + assignment + `$`)
	lowerRun     = lazy.Regexp(`[A-Z]?[a-z]{4,}|[A-Z][a-z]{2,}`)
)
