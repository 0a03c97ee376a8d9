package screen

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"regexp"
	"strings"

	"github.com/zricethezav/gitleaks/v8/report"

	"genie/internal/lazy"
)

// Each of these describes a whole value, so none can be used to excuse a secret by adding to it.
var (
	// reference is a variable, a template, a path or a hash: it names a secret at most.
	reference = lazy.Regexp(`^(?:\\?\$[A-Za-z_]\w*|(?:'')?\\?\$[({].*|<[^<>]*>?|[@%#]\w+[@%#]|\{(?:\{|env:|file:).*|` +
		`(?:[a-z]+:)?(?:~|\.{1,2}|%\w)?(?:/[\w.@%${}-]+)*/[a-z][a-z0-9._@%${}-]*(?:/[\w.@%${}-]*)*|[a-z]+://[^@]*|sha\d+[-:]\S*|ENC\[.*|ext:\w+|` +
		`(?:config|pkgs|builtins|lib|cfg|inputs|self)\.\S+|age1[a-z0-9]{58})\W*$`)
	// wording is words, in camel case or with marks between them, and perhaps a version.
	wording = lazy.Regexp(`^\W*(?:(?:(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}[a-z]{4,})(?:[A-Z][a-z]{2,}|To|Of|In|Id)*|[A-Z]{2,}|[a-zA-Z]|\d{1,2}|(?i:ed25519|x86|sha\d+|base64|pkcs\d+|oauth2|[a-z]{1,3}\d))(?:[\W_]+|$))*$`)
	example = lazy.Regexp(`(?i)^(?:hunter2|(?:password|secret|changeme|test|admin|example)-?123\d*|123456\d*|AKIA\w+EXAMPLE)\W*$`)
	// publicLabel comes before a value that looks like a secret and is meant to be shown.
	publicLabel = lazy.Regexp(`(?i)public|pub[_-]?key|fingerprint|sign(?:ing)?[._-]?key|hostkey|(?:gpg|pgp|default)[._-]?key|hash|sha\d|\brev\b|authorized|cache[_-]?key`)
	// notAKey comes before a signature or a SHA-512, which are 64 bytes too.
	notAKey  = lazy.Regexp(`(?i)(?:\bsig(?:s|natures?)?"?\s*[:=][\s\["]*[\w.-]+:|sha-?512\W+)$`)
	lowerRun = lazy.Regexp(`[A-Z]?[a-z]{4,}|[A-Z][a-z]{2,}`)
	onlyHex  = lazy.Regexp(`^(?:0x)?(?:[0-9A-Fa-f]{16}|[0-9A-Fa-f]{40})$`)
)

// believable weighs one of gitleaks's findings. In a disguise, prose can happen to take a token's shape.
func believable(f report.Finding, text string, disguised bool) bool {
	switch id := f.RuleID; {
	case id == PrivateMarker || id == PrivateRepository:
		return true
	case isFiller(f.Secret) || example().MatchString(f.Secret):
		return false
	case id == signingKey:
		before, _, inOpen := strings.Cut(text, f.Secret)
		if !inOpen {
			before, _, inOpen = strings.Cut(text, strings.Map(rot13, f.Secret))
		}
		return isKeyPair(f.Secret) || !inOpen || !notAKey().MatchString(before[max(0, len(before)-200):])
	case !labelled[id]:
		return !isWords(f.Secret) || !disguised && ownRules[id] == ""
	case disguised || reference().MatchString(f.Secret):
		return false
	case id == generic:
		label, _, _ := strings.Cut(f.Line, f.Secret)
		return !publicLabel().MatchString(label[max(0, len(label)-40):]) && !wording().MatchString(f.Secret) && !isWords(f.Secret) && !onlyHex().MatchString(f.Secret)
	case id == urlPassword:
		return !placeholder.MatchString(f.Secret)
	case id == assigned && strings.HasSuffix(f.Match, `"`):
		// In quotes even plain words are a password, unless they say that they stand for one.
		return !placeholder.MatchString(f.Secret)
	}
	return !wording().MatchString(f.Secret)
}

var standIn = lazy.Regexp(`(?i)pass|pwd|secret|token|key|psk|change|example|your|replace|redacted|placeholder|dummy|test|here|todo|` +
	`nixos|admin|root|user|guest|demo|postgres|hash|^\W*(?:pw|foo|bar|true|false|null)?\W*$`)

// placeholder is wording that stands in for a password.
var placeholder = matchAll{wording(), standIn()}

type matchAll []*regexp.Regexp

func (all matchAll) MatchString(s string) bool {
	for _, pattern := range all {
		if !pattern.MatchString(s) {
			return false
		}
	}
	return true
}

// isKeyPair recognises a true Ed25519 secret key, whose second half follows from its first, whatever it is labelled.
func isKeyPair(encoded string) bool {
	raw, err := base64.RawStdEncoding.DecodeString(encoded)
	return err == nil && len(raw) == ed25519.PrivateKeySize && bytes.Equal(ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize]), raw)
}

// isFiller is a value of which too little is left to be a secret, once xxxx, 0000 or an ellipsis is taken out.
func isFiller(s string) bool {
	var rest string
	for left := s; left != ""; {
		run := 1
		for run < len(left) && left[run] == left[0] {
			run++
		}
		if run < 4 && !strings.HasPrefix(left, "...") {
			rest += left[:run]
		}
		left = left[run:]
	}
	return len(rest) < len(s) && (len(rest) <= 8 && (len(s) >= 2*len(rest) || strings.Contains(s, "...")) || isWords(rest))
}

// isWords is text that reads as language. Random letters seldom keep to one case for long, or have so many vowels.
func isWords(s string) bool {
	var inWords, vowels int
	for _, word := range lowerRun().FindAllString(s, -1) {
		inWords += len(word)
		for _, r := range word {
			if strings.ContainsRune("aeiouyAEIOU", r) {
				vowels++
			}
		}
	}
	letters := len(s) - strings.Count(s, "_") - strings.Count(s, "-") - strings.Count(s, ".")
	return wording().MatchString(s) && strings.ContainsAny(s, "_-") || inWords*10 >= letters*8 && vowels*100 >= inWords*28
}
