package screen

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func wantWeighed(t *testing.T, text string, want Weighed) {
	t.Helper()
	got, err := checks.Weigh(text)
	if err != nil || !slices.Equal(got.Refusals, want.Refusals) || !slices.Equal(got.Doubts, want.Doubts) {
		t.Errorf("%+q\ngot %+v, %v; want %+v", text, got, err, want)
	}
}

func password(value string) string { return `password = "` + value + `";` }

func login(value, host string) string { return "mysql://scott:" + value + "@" + host + "/shop" }

func TestAnExampleIsADoubtWhichScanStillFinds(t *testing.T) {
	for rule, texts := range map[string][]string{
		assigned: {
			password("foobar"), password("Bar_Baz1"), password("dbPassword2"), password("s3cr3t"), password("abc123"),
			`user = "mediabox"; ` + password("mediabox"),
			"services.jellyfin.admin." + password("Jellyfin"),
			`apiKey = "ollama";`,
			"TOKEN=a1b2c3d4e5f6",
			`token = "eyJ` + `hbGciOiJIUzI1NiIs..."`,
		},
		urlPassword: {
			login("tiger", "localhost"), login("tiger", "[::1]:3306"), login("tiger", "db.example.org"),
			login("tiger", "host:port"), login("scott", "db.internal"),
		},
		tokenPrefix:     {"ghp_" + strings.Repeat("blah", 3) + "...\nnix build .#x86_64 2>&1"},
		"github-pat":    {"ghp_" + "0123456789" + "abcdefghijklmnopqrstuvwxyz"},
		generic:         {`oauth.clientId = "` + secret(20) + `";`, "access-tokens = github.com=7f1c...e04d"},
		"anthropic-key": {`token = "sk-ant-` + "api03-" + strings.Repeat("abc123", 4) + `...";`},
		IconGlyph:       {"\uf313 NixOS", "\ue0b6\U000f0079\ue0b4", "\uf313\n\uf314"},
	} {
		for _, text := range texts {
			wantWeighed(t, amid(text), Weighed{Doubts: []Finding{{rule, 2}}})
			wantFindings(t, checks, amid(text), Finding{rule, 2})
		}
	}
}

func TestWhatOnlyPosesAsAnExampleIsRefused(t *testing.T) {
	random := secret(14)
	var doubled strings.Builder
	for piece := range slices.Chunk([]byte(secret(28)), 4) {
		doubled.WriteString(string(piece) + string(piece))
	}
	for rule, texts := range map[string][]string{
		assigned: {
			password("marigold"), password("marigold") + password("marigold"), password("MyPassword1984"),
			password("foobar" + random), password(random + "123456789"),
			`user = "` + random + `"; ` + password(random),
			`token = "` + madeUp("bcdfghjklmnpqrstvwxz", 24) + `";`,
			password("foobar") + password(random),
			`token = "eyJ` + `hbGciOiJIUzI1NiJ9.` + secret(30) + `..."`, `token = "github.com=` + random + `..."`,
			`clientId = "` + random + `"; clientSecret = "` + random + `";`,
			password(" " + random),
			`echo "Password: "; cat -v2x; pwd="` + secret(8) + `"`,
			"password = x" + random + ";",
		},
		urlPassword: {
			login(random, "localhost"), login("tiger", "localhost.corp.internal"), login("tiger", "notexample.org"),
		},
		tokenPrefix:     {"ghp_" + random + "...", "ghp_" + doubled.String()[:32]},
		"github-pat":    {`clientId = "` + githubToken() + `";`},
		HiddenCharacter: {strings.Repeat("\uf313", 5), "\uf313\u200b", "\U00100041"},
	} {
		for _, text := range texts {
			wantWeighed(t, amid(text), Weighed{Refusals: []Finding{{rule, 2}}})
		}
	}
}

func TestADoubtDoesNotEndTheSearchForDisguises(t *testing.T) {
	token := githubToken()
	text := password("foobar") + "\n" + token[:9] + " " + token[9:]
	wantWeighed(t, text, Weighed{Refusals: []Finding{{"github-pat", 2}}, Doubts: []Finding{{assigned, 1}}})
}

func TestCodeAboutSecretsIsNotEvenADoubt(t *testing.T) {
	for _, text := range []string{
		password("$__file{/run/secrets/db1}"),
		"ssh-keys = testers.runNixOSTest {",
		"token = _read_token(path)",
		`refresh_token = "3 months";`,
		`IPv6Token = "::1a2b:3c4d";`,
		`hashedPassword = "$6$rounds=500000$...";`,
		`printf "X-Api-Key: "; cat -v2 "$file"`,
		"https://x-access-token:$token@host.test/Team42/site2",
		"did:key:z6Mk" + secret(44),
		"sha512-" + secret(40) + strings.Repeat("+a", 6) + secret(34) + "==",
		"--access-tokens github.com=ghp_" + strings.Repeat("0", 36) + " --max-jobs 4 --option http2 false 2>&1",
		"gpg --export-secret-keys > laptop2-backup7.gpg",
		"# DISK\n" + madeUp("abcdef"+digits, 32),
	} {
		wantWeighed(t, text, Weighed{})
	}
}

func TestRandomValuesAreSeldomTakenForExamples(t *testing.T) {
	for alphabet, most := range map[string]int{alphanumeric: 0, "abcdef" + digits: 1, digits: 5} {
		random := rand.New(rand.NewPCG(2, 3))
		var taken []string
		for range 10_000 {
			value := make([]byte, 16)
			for i := range value {
				value[i] = alphabet[random.IntN(len(alphabet))]
			}
			if isPattern(string(value)) || saysExample(string(value)) {
				taken = append(taken, string(value))
			}
		}
		if len(taken) > most {
			t.Errorf("of 10,000: %q", taken)
		}
	}
}
