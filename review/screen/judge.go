package screen

import (
	"bytes"
	"crypto/ed25519"
	"encoding/base64"
	"net/netip"
	"strings"

	"github.com/zricethezav/gitleaks/v8/report"
)

// believable weighs one of gitleaks's findings. In a disguise, prose can happen to take a token's shape.
func believable(f report.Finding, text string, disguised bool) bool {
	switch {
	case isPrivate(f.RuleID):
		return true
	case isFiller(f.Secret) || example().MatchString(f.Secret):
		return false
	case f.RuleID == signingKey:
		// Squeezing can leave a comparison in code, or a hash with its label, as long as a key and followed by ==.
		accident := isWords(f.Secret) || strings.HasPrefix(f.Secret, "sha512")
		return isKeyPair(f.Secret) || !accident && !labelledNotAKey(f.Secret, text)
	case disguised && f.RuleID == twilio:
		return false // any hash after a word that ends in SK
	case labelled[f.RuleID]:
		return !disguised && believableValue(f)
	case disguised || ownRules[f.RuleID] != "":
		return !isWords(f.Secret)
	}
	return true
}

// believableValue weighs a value that only its label makes a secret.
func believableValue(f report.Finding) bool {
	inQuotes := f.RuleID == assigned && strings.HasSuffix(f.Match, `"`)
	switch {
	case reference().MatchString(f.Secret) || lifetime().MatchString(f.Secret) || isIPv6(f.Secret):
		return false
	case isExpression(f) || inQuotes && isBetweenStrings(f):
		return false
	case f.RuleID == generic:
		if label, _ := around(f); strings.HasSuffix(label, " > ") {
			return false // a shell writes to this file
		}
		public := labelledPublic(f.Secret, f.Line) || gpgKeyOrCommit().MatchString(f.Secret)
		return !public && !wording().MatchString(f.Secret) && !isWords(f.Secret)
	case f.RuleID == urlPassword || inQuotes:
		// Here even plain words are a password, unless they say that they stand for one.
		return !isPlaceholder(f.Secret)
	}
	return !wording().MatchString(f.Secret)
}

// isIPv6 is an address, or the end of one, which networkd calls a token.
func isIPv6(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Is6() && addr.Zone() == ""
}

// isExpression reports whether the value is Nix code, as in: auth = testers.runNixOSTest { ... }.
func isExpression(f report.Finding) bool {
	const minPercentInWords = 70
	_, after, found := strings.Cut(f.Line, " = "+f.Secret)
	if !found || !identifier().MatchString(f.Secret) || !restOfExpression().MatchString(after) {
		return false
	}
	inWords := len(strings.Join(codeWord().FindAllString(f.Secret, -1), ""))
	letters := len(f.Secret) - strings.Count(f.Secret, ".")
	return inWords*100 >= letters*minPercentInWords
}

// isBetweenStrings reports whether the quote before the value closes a string, as in: echo "Password: "; read "$x".
func isBetweenStrings(f report.Finding) bool {
	before, _, _ := strings.Cut(f.Line, `"`+f.Secret+`"`)
	closes := strings.Count(before, `"`)%2 == 1
	return closes && afterString().MatchString(f.Secret) && !opensAnother().MatchString(f.Secret)
}

// labelledNotAKey reports whether text calls a value a signature or a hash.
func labelledNotAKey(value, text string) bool {
	const reach = 200
	before, _, found := strings.Cut(text, value)
	if !found {
		// Base64 is still base64 after rot13, so that disguise finds every signature again.
		before, _, found = strings.Cut(text, strings.Map(rot13, value))
	}
	return found && notAKey().MatchString(lastBytes(before, reach))
}

func labelledPublic(value, line string) bool {
	const reach = 40
	before, _, _ := strings.Cut(line, value)
	return publicLabel().MatchString(lastBytes(before, reach))
}

func lastBytes(s string, n int) string { return s[max(0, len(s)-n):] }

// isPlaceholder is wording that stands in for a password.
func isPlaceholder(s string) bool { return wording().MatchString(s) && standIn().MatchString(s) }

// isKeyPair recognises a true Ed25519 secret key, whose second half follows from its first, whatever it is labelled.
func isKeyPair(encoded string) bool {
	raw, err := base64.RawStdEncoding.DecodeString(encoded)
	if err != nil || len(raw) != ed25519.PrivateKeySize {
		return false
	}
	return bytes.Equal(ed25519.NewKeyFromSeed(raw[:ed25519.SeedSize]), raw)
}

// isFiller is a value of which too little is left to be a secret, once xxxx, 0000 or an ellipsis is taken out.
func isFiller(s string) bool {
	const maxHintBytes = 8 // as much of a secret as people leave to say which one it is
	rest := withoutFiller(s)
	if len(rest) == len(s) {
		return false
	}
	mostlyGone := len(s) >= 2*len(rest) || strings.Contains(s, "...")
	onlyHint := len(rest) <= maxHintBytes && mostlyGone
	return onlyHint || isWords(rest)
}

// withoutFiller takes out each ellipsis, and each long run of one character.
func withoutFiller(s string) string {
	const longRun = 4
	var rest strings.Builder
	for s != "" {
		run := 1
		for run < len(s) && s[run] == s[0] {
			run++
		}
		if run < longRun && !strings.HasPrefix(s, "...") {
			rest.WriteString(s[:run])
		}
		s = s[run:]
	}
	return rest.String()
}

// isWords is text that reads as language. Random letters seldom keep to one case for long, or have so many vowels.
func isWords(s string) bool {
	const minPercentInWords, minPercentVowels = 80, 28
	if strings.ContainsAny(s, "_-") && wording().MatchString(s) {
		return true
	}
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
	return inWords*100 >= letters*minPercentInWords && vowels*100 >= inWords*minPercentVowels
}
