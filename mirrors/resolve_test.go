package mirrors

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/sandbox/egress"
)

// eachUpstream runs f with github.com as a forge, as a server of git's first protocol, and as a folder.
func eachUpstream(t *testing.T, f func(*testing.T, *bed)) {
	t.Helper()
	for name, target := range map[string]func(*bed) string{
		"forge":  func(b *bed) string { return b.forge.URL },
		"folder": func(b *bed) string { return "file://" + b.forge.Dir },
		"old": func(b *bed) string {
			return b.serve(func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del("Git-Protocol")
				b.forge.Config.Handler.ServeHTTP(w, r)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.rewriteTo(target(b))
			f(t, b)
		})
	}
}

func (b *bed) serve(h http.HandlerFunc) string {
	server := httptest.NewServer(h)
	b.t.Cleanup(server.Close)
	return server.URL
}

func (b *bed) rewriteTo(target string) {
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": target + "/"} })
}

func TestRevisionsAreGits(t *testing.T) {
	eachUpstream(t, func(t *testing.T, b *bed) {
		up, first := b.repo("o/r", 0)
		up.Git("branch", "both")
		up.Git("branch", "größe")
		second := up.Commit(nil)
		up.Git("tag", "-a", "-m", "tag", "both")
		side := up.Git("commit-tree", "-p", second, "-m", "side", "HEAD^{tree}")
		merge := up.Git("commit-tree", "-p", first, "-p", side, "-m", "merge", "HEAD^{tree}")
		up.Git("tag", "-a", "-m", "tag", "1.0+b", merge)
		up.Git("update-ref", "refs/pull/7/head", side)
		up.Git("update-ref", "refs/merge-requests/7/head", merge)
		for _, rev := range []string{
			"refs/pull/7/head", "pull/7/head", "refs/merge-requests/7/head", "refs/heads/both", "heads/both", "both",
			"1.0+b", "größe", "HEAD^", "main~1", "main~0", "1.0+b^2~1", "pull/7/head~2", second + "~", second[:8] + "^",
		} {
			want := up.Git("rev-parse", rev+"^{commit}")
			if got, err := b.Resolve(t.Context(), b.remote("o/r"), rev); got != want || err != nil {
				t.Errorf("%s: %s, %v; want %s", rev, got, err, want)
			}
		}
		for rev, cause := range map[string]string{
			"pull/8/head": "no branch", "main^2": `"main^2"`, "main~9999~2": "more than 10000 commits",
		} {
			_, err := b.Resolve(t.Context(), b.remote("o/r"), rev)
			testbed.WantError(t, err, fault.BadRequest, cause)
		}
	})
}

func TestAPullRequestIsFetchedAloneAndThenWithItsHistory(t *testing.T) {
	eachUpstream(t, func(t *testing.T, b *bed) {
		up, first := b.repo("o/r", 0)
		up.Commit(testbed.Files{"a": "1"})
		tip := up.Commit(testbed.Files{"a": "2"})
		up.Git("update-ref", "refs/pull/7/head", tip)
		up.Git("reset", "-q", "--hard", first)
		b.mustCommit("o/r", tip)
		defer b.lease("o/r").Release() // so that the mirror keeps the commit without its parent
		m := b.lease("o/r")
		defer m.Release()
		if c, err := m.Commit(t.Context(), tip, true); c.Count != 3 || err != nil {
			t.Errorf("%+v, %v", c, err)
		}
	})
}

func TestOnlyTheWantedRefsAndCommitsAreSent(t *testing.T) {
	b := newBed(t)
	up, _ := b.repo("o/r", mebibyte)
	parent := up.Commit(testbed.Files{"noise": "gone"})
	tip := up.Commit(nil)
	var pulls strings.Builder
	for n := range 200_000 {
		fmt.Fprintf(&pulls, "%s refs/pull/%d/head\n", tip, n)
	}
	testbed.Write(t, up.Dir, testbed.Files{".git/packed-refs": pulls.String()})
	for rev, want := range map[string]string{"": tip, "main": tip, "pull/7/head": tip, "main^": parent} {
		b.forge.BytesSent.Store(0)
		got, err := b.Resolve(t.Context(), b.remote("o/r"), rev)
		if sent := b.forge.BytesSent.Load(); got != want || err != nil || sent > 4096 {
			t.Errorf("%q: %s, %v, after %d bytes", rev, got, err, sent)
		}
	}
	b.forge.BytesSent.Store(0)
	if _, err := b.Resolve(t.Context(), b.remote("o/r"), ""); err != nil || b.forge.BytesSent.Load() > 500 {
		t.Errorf("the default branch took %d bytes, %v", b.forge.BytesSent.Load(), err)
	}
	b.forge.Close()
	if got, err := b.Resolve(t.Context(), b.remote("o/r"), tip+"^"); got != parent || err != nil {
		t.Errorf("with upstream down: %s, %v", got, err)
	}
	b.wantListed("")
}

func TestResolvePrefix(t *testing.T) {
	b := newBed(t)
	up, first := b.repo("o/r", 0)
	up.Git("branch", "feature/x")
	up.Git("tag", "-a", "-m", "tag", "v1")
	tip := up.Commit(nil)
	up.Git("branch", "v1/next")
	for _, c := range []struct {
		tail, id, path string
		requests       int64 // git's greeting and one question make two
	}{
		{"feature/x/sub/flake.nix", first, "sub/flake.nix", 2},
		{"feature/x/", first, "", 2},
		{"refs/heads/feature/x/a b/.c", first, "a b/.c", 2},
		{"v1/sub", first, "sub", 2},
		{"v1/next/sub", tip, "sub", 2},
		{"HEAD/sub", tip, "sub", 2},
		{first + "/main", first, "main", 0},
		{"main~1/sub", first, "sub", 9},
		{first[:7] + "/sub", first, "sub", 9},
	} {
		b.forge.Requests.Store(0)
		id, path, err := b.ResolvePrefix(t.Context(), b.remote("o/r"), c.tail)
		if requests := b.forge.Requests.Load(); id != c.id || path != c.path || err != nil || requests > c.requests {
			t.Errorf("%s: %s, %q, %v, after %d requests", c.tail, id, path, err, requests)
		}
	}
	_, _, err := b.ResolvePrefix(t.Context(), b.remote("o/r"), "feature/y/sub")
	testbed.WantError(t, err, fault.BadRequest, `at the start of "feature/y/sub"`)
}

func TestWithEgressSharesTheMirrorsButNotThePolicy(t *testing.T) {
	b := newBed(t)
	_, id := b.repo("o/r", 0)
	allow, err := egress.ParseAllowlist([]string{b.forge.Host()})
	testbed.Check(t, err)
	name := b.forge.URL + "/o/r"
	_, err = b.WithEgress(egress.Policy{Allow: allow}).Fetch(t.Context(), b.remote(name))
	testbed.Check(t, err)
	b.mustCommit(name, id)
	_, err = b.Resolve(t.Context(), b.remote(name), "main")
	testbed.WantError(t, err, fault.Limit, b.forge.Host())
}

func FuzzRevision(f *testing.F) {
	for _, seed := range []string{"main", "v1^2~1", "a~99999999999999999999", "-x", "a^{tree}", "refs/pull/7/head"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rev, err := parseRevision(text)
		if err != nil {
			return
		}
		plain := !strings.ContainsAny(rev.name, "*:^~ \n\\") && rev.name != "" && rev.name[0] != '-'
		if !plain || rev.name+rev.steps != text || rev.generations < 0 || rev.generations > maxGenerations {
			t.Errorf("%q became %+v", text, rev)
		}
	})
}

func FuzzTrace(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("packet:        fetch< " + id + ` refs/tags/\37777777703\266 peeled:` + id + "\n")
	f.Fuzz(func(t *testing.T, trace string) {
		for name, id := range listedRefs(receivedPackets(trace)) {
			if !IsCommitID(id) {
				t.Errorf("%q is %q", name, id)
			}
		}
	})
}
