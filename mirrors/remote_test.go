package mirrors

import (
	"path"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestUnsafeURLsAreRefused(t *testing.T) {
	password := "hunter" + "2"
	for _, raw := range []string{
		"file:///etc", "/etc", "ssh://git@host.test/r", "git@host.test:o/r", "ext::sh -c id", "git://host.test/r",
		"-uhttps://a/b", "https://user:" + password + "@host.test/r", "https://host.test", "https://-oProxy/r",
		"https://host.test/a/../b", "https://host.test/a/%2e%2e/b", "https://host.test/a%2fb", `https://host.test/a\b`,
		"https://host.test/a//b", "https://host.test/...git",
		"https://host.test/r?x", "https://host.test/r#x", "https://host.test/r\n", "https://github.com/o/r/tree/main",
		"https://host.test/" + strings.Repeat("a", MaxURLBytes),
	} {
		_, err := ParseRemote(raw)
		testbed.WantError(t, err, fault.BadRequest)
		if err != nil && strings.Contains(err.Error(), password) {
			t.Errorf("the password is echoed: %v", err)
		}
	}
}

func TestOnlyGitHubIgnoresCase(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"https://github.com/NixOS/nix", "HTTPS://GitHub.com./nixos/NIX.git/"}:     true,
		{"https://host.test/o/r", "https://HOST.test:443/o/r.git"}:                 true,
		{"https://github.com/o/r", "https://WWW.github.com/O/r"}:                   true,
		{"https://gist.github.com/0a1b.git", "https://gist.github.com/owner/0a1b"}: true,
		{"https://host.test/o/r", "https://host.test/O/r"}:                         false,
		{"https://host.test/o/r", "http://host.test/o/r"}:                          false,
	} {
		a, errA := ParseRemote(pair[0])
		b, errB := ParseRemote(pair[1])
		if errA != nil || errB != nil || (a.key() == b.key()) != same {
			t.Errorf("%q: %s, %s, %v, %v", pair, a.Canonical(), b.Canonical(), errA, errB)
		}
	}
}

func FuzzRewriteStaysInItsTarget(f *testing.F) {
	for _, seed := range []string{
		"https://a.test/o/r", "https://a.test/x../etc", "https://b.test.evil.test/r", "https://b.test:1/r",
	} {
		f.Add(seed)
	}
	rewrites := Rewrites{
		"https://a.test/":  "file:///srv/git/",
		"https://a.test/x": "file:///srv/git/",
		"https://b.test":   "https://inside.test",
	}
	f.Fuzz(func(t *testing.T, raw string) {
		r, err := ParseRemote(raw)
		if err != nil {
			return
		}
		u, rewritten, err := rewrites.apply(r)
		if err != nil || !rewritten {
			return
		}
		inFolder := u.Host == "" && strings.HasPrefix(path.Clean(u.Path)+"/", "/srv/git/")
		if u.Host != "inside.test" && !inFolder {
			t.Errorf("%q became %s", raw, u)
		}
	})
}
