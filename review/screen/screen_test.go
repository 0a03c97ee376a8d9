package screen

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

var checks = New(Options{Markers: []string{"tier:law", " [internal] "}, Repos: []string{"corp/secret-infra"}})

const (
	digits       = "0123456789"
	alphanumeric = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" + digits
)

// madeUp returns n characters that look random, and are the same in every run.
func madeUp(alphabet string, n int) string {
	random := rand.New(rand.NewPCG(1, uint64(n)))
	chosen := make([]byte, n)
	for i := range chosen {
		chosen[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(chosen)
}

func secret(n int) string { return madeUp(alphanumeric, n) }

func githubToken() string { return "ghp_" + secret(36) }

func toBase64(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

func wantFindings(t *testing.T, s *Screen, text string, want ...Finding) {
	t.Helper()
	if got, err := s.Scan(text); err != nil || !slices.Equal(got, want) {
		t.Errorf("%+q\ngot %v, %v; want %v", text, got, err, want)
	}
}

// amid puts a text on the second line, with prose around it.
func amid(text string) string { return "It fails (see below).\n" + text + "\n(That is all.)" }

func TestEachOwnRule(t *testing.T) {
	cases := map[string][]string{
		"matrix-token":   {"syt_Z2VuaWU_" + secret(20) + "_" + secret(6), "mct_" + secret(30) + "_" + secret(6)},
		"token-prefix":   {"ghp_" + secret(14), "tskey-auth-" + secret(14), "syt_Z2VuaWU_" + secret(14)},
		"anthropic-key":  {"sk-ant-api03-" + secret(20)},
		"age-secret-key": {"AGE-SECRET-KEY-1" + madeUp("QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L", 20)},
		"telegram-token": {"/bot" + madeUp(digits, 9) + ":AA" + secret(33)},
		"chat-webhook":   {"https://discord.com/api/webhooks/1/" + secret(44)},
		"private-key-pem": {
			"-----BEGIN PRIVATE " + "KEY----- " + secret(40),
			toBase64("openssh-key-v1\x00") + secret(40),
		},
		"nix-signing-key": {"cache-1:" + toBase64(testbed.Noise(1, 64))},
		"wireguard-key":   {"echo " + toBase64(testbed.Noise(1, 32)) + " | wg pubkey"},
		"password-hash": {
			"$6$" + secret(8) + "$" + secret(43),
			"SCRAM-SHA-256$4096:" + secret(44),
			"grub.pbkdf2.sha512.10000." + secret(32),
			"{SSHA}" + secret(32),
		},
		"url-password":   {"https://me:sunshine@host.test/", "https://me:token" + secret(9) + "@host.test/"},
		"authorization":  {"Bearer " + secret(24), "Authorization: Basic " + secret(24)},
		"netrc-password": {"machine host.test login me password " + secret(12)},
		"password-flag": {
			"run --db-password " + secret(12), "sshpass -p " + secret(12), "curl -u me:" + secret(12) + " host.test",
		},
		"sql-password":    {"CREATE USER me IDENTIFIED BY '" + secret(12) + "';"},
		"told-password":   {"My passphrase is " + secret(12), "I set the token to `" + secret(12) + "`"},
		"assigned-secret": {`psk = "correct horse";`, "PASSWORD=" + secret(12), "pwd: '" + secret(12) + "'"},
	}
	for rule := range ownRules {
		if len(cases[rule]) == 0 {
			t.Errorf("%s has no case", rule)
		}
	}
	for rule, texts := range cases {
		for _, text := range texts {
			wantFindings(t, checks, amid(text), Finding{rule, 2})
		}
	}
}

func TestEachLineGetsItsMostParticularRule(t *testing.T) {
	text := `token = "` + githubToken() + "\"; # tier:law\n\ncredential = " + secret(32) + "\u200b"
	wantFindings(t, checks, text,
		Finding{"github-pat", 1}, Finding{PrivateMarker, 1},
		Finding{"generic-api-key", 3}, Finding{HiddenCharacter, 3})
}

func TestPunctuationAfterATokenDoesNotHideIt(t *testing.T) {
	wantFindings(t, checks, "(npm_"+secret(36)+").", Finding{"npm-access-token", 1})
}

func TestAnAuthorCannotExcuseASecret(t *testing.T) {
	for _, excuse := range []string{" # gitleaks:allow", " // gitleaks:allow", " (an example, not a real one)"} {
		wantFindings(t, checks, githubToken()+excuse, Finding{"github-pat", 1})
		wantFindings(t, checks, "password = "+secret(12)+excuse, Finding{"assigned-secret", 1})
	}
	for _, padding := range []string{"example", "xxxx", "false"} {
		wantFindings(t, checks, `password = "`+secret(16)+padding+`"`, Finding{"assigned-secret", 1})
	}
}

func TestASignatureIsToldFromASigningKey(t *testing.T) {
	key := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
	signature := ed25519.Sign(key, nil)
	for _, label := range []string{"Sig: cache-1:", `"signatures": ["cache-1:`, "sha512-"} {
		wantFindings(t, checks, label+toBase64(string(signature)))
		wantFindings(t, checks, label+toBase64(string(key)), Finding{"nix-signing-key", 1})
	}
}

func TestEachDisguise(t *testing.T) {
	token := githubToken()
	joinedBy := func(glue string) string { return token[:2] + glue + token[2:9] + glue + token[9:] }
	backwards := []byte(token)
	slices.Reverse(backwards)
	// gitleaks decodes a clean run by itself, so these have a stray character before them and a byte that is not text.
	ragged := []byte("\x00" + token)
	for name, text := range map[string]string{
		"spaces":            strings.Join(strings.Split(token, ""), " "),
		"joined strings":    `"` + joinedBy(`" + "`) + `"`,
		"Nix interpolation": joinedBy(`${""}`),
		"escaped line ends": joinedBy(`\n`),
		"table cells":       joinedBy(" | "),
		"Markdown":          joinedBy("**`"),
		"dots and dashes":   joinedBy(".-"),
		"HTML entities":     "&#103;" + token[1:],
		"wide letters":      "ｇｈｐ" + token[3:],
		"backwards":         string(backwards),
		"rot13":             "tuc_" + strings.Map(rot13, token[4:]),
		"base64":            "x" + base64.StdEncoding.EncodeToString(ragged),
		"base64 twice":      toBase64(toBase64(token)),
		"base32":            "X" + base32.StdEncoding.EncodeToString(ragged),
		"hex":               "f" + hex.EncodeToString(ragged),
		"spaced hex":        fmt.Sprintf("% x", token),
	} {
		t.Run(name, func(t *testing.T) { wantFindings(t, checks, amid(text), Finding{"github-pat", 2}) })
	}
	wantFindings(t, checks, amid(joinedBy("\n")), Finding{"github-pat", 4})
	wantFindings(t, checks, amid(joinedBy("\u200b")), Finding{"github-pat", 2}, Finding{HiddenCharacter, 2})
}

func TestHiddenCharacters(t *testing.T) {
	for _, text := range []string{
		"a\x00b", "a\rb", "\x1b[2J", "a\x7f", "a\u0085b", "soft\u00adhyphen", "a\u200bb", "a\u202eb", "a\u2028b",
		"\ufeffa", "a\U000e0041", "a\ue041", "a\u2800b", "a\u3164b", "a\ufffd", "a\xff",
		// Selectors and joiners where no emoji or script calls for them.
		"a\ufe0f", "\ufe0f", "+\ufe0f", "❤\ufe0f\ufe0f", "❤\ufe00", "a\u200db", "a\u200cb", "👩\u200d", "\u200d💻",
		"👩\u200c💻", "👩\u200d\u200d💻", "👩a\u200d💻", "می\u200c", "a\u200cمی", "می\u200c\u200cخواهم",
	} {
		wantFindings(t, checks, amid(text), Finding{HiddenCharacter, 2})
	}
}

func TestEmojiAndJoiningScriptsPass(t *testing.T) {
	for _, text := range []string{
		"a\tb", "Größe 日本語 e\u0301", "❤\ufe0f", "ℹ\ufe0f", "1\ufe0f\u20e3", "👩\u200d💻", "👩🏽\u200d💻",
		"🏳\ufe0f\u200d🌈", "می\u200cخواهم", "क्\u200dष",
	} {
		wantFindings(t, checks, text)
	}
}

func TestPlaceholdersAndReferencesPass(t *testing.T) {
	for _, value := range []string{
		"$DB_PW1234", "${cfg.pw1234}", "$(cat pw1234)", "<a1b2c3d4>", "@a1b2c3d4@", "{{ a1b2c3d4 }}", "{env:A1B2C3}",
		"/run/secrets/db1234", "~/.config/a1b2c3", "https://host.test/a1b2c3", "sha256-" + secret(43), "ext:a1b2c3",
		"ENC[AES256_GCM,data:" + secret(12) + "]", "config.sops.secrets.db1234.path",
		"changeme", "your-password-here", "REDACTED", "hunter2", "password123", "********", "a1b2...",
	} {
		wantFindings(t, checks, `password = "`+value+`";`)
	}
	for _, text := range []string{
		"",
		"ghp_" + strings.Repeat("x", 36),
		"ghp_your_personal_access_token",
		"AKIA" + "IOSFODNN7EXAMPLE",
		"https://user:password@host.test/",
		"Authorization: Bearer $GITHUB_TOKEN",
		"The password is incorrect.",
		`rev = "` + madeUp("abcdef"+digits, 40) + `"; # sourcegraph`,
		`key = "` + madeUp("ABCDEF"+digits, 16) + `";`,
		`hostKey = "` + secret(32) + `";`,
		`publicKey = "` + toBase64(testbed.Noise(1, 32)) + `";`,
		"Ask-the-maintainers whether npm_ config_ settings are read at all.",
	} {
		wantFindings(t, checks, text)
	}
}

func TestPrivateMarkersAndRepositories(t *testing.T) {
	for text, rule := range map[string]string{
		"tier:law":                              PrivateMarker,
		"(TIER:Law)":                            PrivateMarker,
		"tier : law":                            PrivateMarker,
		"[Internal]":                            PrivateMarker,
		"corp/secret-infra":                     PrivateRepository,
		"git@host.test:Corp/Secret-Infra.git":   PrivateRepository,
		`owner = "corp"; repo = "secret-infra"`: PrivateRepository,
	} {
		wantFindings(t, checks, amid(text), Finding{rule, 2})
		wantFindings(t, New(Options{}), amid(text))
	}
	for _, text := range []string{"frontier:law", "internal", "megacorp/secret-infra", "corp/secret-infrastructure"} {
		wantFindings(t, checks, text)
	}
}

func TestANilOrZeroScreenHasTheStockRules(t *testing.T) {
	for _, s := range []*Screen{nil, {}} {
		wantFindings(t, s, amid(githubToken()), Finding{"github-pat", 2})
		wantFindings(t, s, "tier:law")
	}
}

// Callers index their lines by a finding's, so it must be one that the text has.
func FuzzScan(f *testing.F) {
	token := githubToken()
	for _, text := range []string{
		"", "\n\n", "\u200d", "a\r\n\u2028\xff\ntier:law", "\n" + token + "\n", token[:9] + "\n" + token[9:],
		toBase64("\n\n\n" + token + "\n\n"), "%0A%0Apassword=" + secret(12), "&#10;&#10;" + token,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found, err := checks.Scan(text)
		testbed.Check(t, err)
		lines := strings.Count(text, "\n") + 1
		for _, finding := range found {
			if finding.Rule == "" || finding.Line < 1 || finding.Line > lines {
				t.Errorf("%v in %d lines", finding, lines)
			}
		}
		if !slices.IsSortedFunc(found, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) }) {
			t.Errorf("out of order: %v", found)
		}
	})
}

func TestABlankPrivateNameMatchesNothing(t *testing.T) {
	found, err := New(Options{Markers: []string{""}, Repos: []string{" "}}).Scan("hello, world")
	if len(found) > 0 || err != nil {
		t.Errorf("%+v, %v", found, err)
	}
}
