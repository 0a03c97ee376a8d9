package eval_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"genie/eval"
	"genie/internal/testbed"
)

// openOnPublicWeb is an evaluator to which every name resolves to addr, and whose every connection leads to handler.
func openOnPublicWeb(t *testing.T, o eval.Options, addr string, handler http.HandlerFunc) *eval.Evaluator {
	t.Helper()
	server, bundle := testbed.ServeTLS(t, handler)
	o.Dir = t.TempDir()
	o.Egress.CABundle = bundle
	o.Egress.Resolve = func(context.Context, string) ([]netip.Addr, error) {
		return []netip.Addr{netip.MustParseAddr(addr)}, nil
	}
	o.Egress.Dial = func(ctx context.Context, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	}
	e, err := eval.Open(t.Context(), o)
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, e.Close()) })
	return e
}

func TestOnlyTheWorkerFetchesLockedInputsFromAnyHost(t *testing.T) {
	// The test server's certificate is for this name.
	const url, host, public = "https://example.com/data", "example.com:443", "203.0.113.7"
	original := fmt.Sprintf(`"type":"tarball","url":%q`, url)
	source := testbed.Write(t, t.TempDir(), testbed.Files{"top/n": "1"})
	archive := testbed.Run(t, exec.CommandContext(t.Context(), "tar", "-cC", source, "top"))
	hash := testbed.NewNix(t).Hash(source + "/top")
	data := testbed.Node{Name: "data", NotFlake: true, Original: original,
		Locked: fmt.Sprintf(`%s,"narHash":%q`, original, hash)}
	files := testbed.Flake(t, fmt.Sprintf(`locked = import "${data}/n";
		own = builtins.fetchurl { url = %q; sha256 = %q; };`, url, hash), data)
	locked := testbed.Write(t, t.TempDir(), files)
	unlocked := testbed.Write(t, t.TempDir(), testbed.Files{"flake.nix": files["flake.nix"]})

	for _, c := range []struct {
		anyHost         bool
		addr, dir, attr string
		finding         string
	}{
		{true, public, locked, "locked", "succeeded"},
		{false, public, locked, "locked", "is on a host that is not allowed"},
		{true, public, locked, "own", "refused access to " + host},
		{true, public, unlocked, "locked", "is on a host that is not allowed"},
		{true, "10.0.0.1", locked, "locked", "resolves to a private address"},
	} {
		e := openOnPublicWeb(t, eval.Options{LockedFromAnyHost: c.anyHost}, c.addr,
			func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, archive) })
		r, err := e.Evaluate(t.Context(), eval.Request{Source: eval.Source{Dir: c.dir}, Attr: c.attr})
		if err != nil || !strings.Contains(r.Finding, c.finding) || r.OK != (c.finding == "succeeded") {
			t.Errorf("%+v: %s, %v\n%s", c, r.Finding, err, r.Stderr)
		}
	}
}

func TestAnAllowedNameWithAPrivateAddressIsCalledThat(t *testing.T) {
	b := newBed(t, allow("localhost:1"))
	for _, a := range []eval.Arguments{
		{Repo: "https://localhost:1/o/r", Attr: "n"},
		{Expr: `builtins.fetchurl "https://localhost:1/a"`},
	} {
		r := b.ask(a)
		if r.Result.LimitHit != eval.Egress || !strings.Contains(r.Finding, "resolves to a private address") {
			t.Errorf("%+v: %s", a, r.Finding)
		}
	}
}

func TestANameThatTheSettingsLackComesFromNixsRegistry(t *testing.T) {
	b := newBed(t)
	repo := b.forge.Repo(t, "o/utils")
	repo.Commit(valueFlake(1))
	repo.Git("branch", "old")
	repo.Commit(valueFlake(2))
	asking := func(url string) eval.Arguments {
		flake := fmt.Sprintf(`{ inputs.a.url = %q; outputs = { self, a }: { inherit (a) n; }; }`, url)
		return eval.Arguments{Attr: "n", Files: texts{"flake.nix": flake}}
	}
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"version": 2, "flakes": [
		{"from": {"type": "indirect", "id": "host"}, "to": {"type": "path", "path": "/etc"}},
		{"from": {"type": "indirect", "id": "utils"}, "to": {"type": "github", "owner": "o", "repo": "utils"}}]}`)
	}))
	defer registry.Close()
	b.Eval.UseGlobalRegistry(registry.URL)
	if r := b.ask(asking("utils")); r.Result.LimitHit != eval.Egress || !strings.Contains(r.Finding, `the input "a"`) {
		t.Errorf("with no host allowed: %s", r.Finding)
	}

	b.restart(allow(registry.Listener.Addr().String()))
	b.Eval.UseGlobalRegistry(registry.URL)
	b.wantAnswer(asking("utils"), "2", "a")
	b.wantAnswer(asking("utils/old"), "1", "a")
	for name, reason := range (texts{"host": "absolute path", "absent": "no registry"}) {
		if r := b.ask(asking(name)); r.OK || !strings.Contains(r.Finding, reason) {
			t.Errorf("%s: %s", name, r.Finding)
		}
	}
}
