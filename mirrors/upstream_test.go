package mirrors

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/sandbox/egress"
)

func TestEgressPolicyGovernsGit(t *testing.T) {
	b := newBed(t)
	b.repo("o/r", 0)
	redirector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, b.forge.URL+r.RequestURI, http.StatusFound)
	}))
	defer redirector.Close()
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": redirector.URL + "/"} })
	for _, name := range []string{b.forge.URL + "/o/r", "o/r"} {
		_, err := b.Fetch(t.Context(), b.remote(name))
		denied, ok := errors.AsType[*egress.DeniedError](err)
		if !ok || denied.Target != b.forge.Host() || b.forge.Requests.Load() > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
	allow, err := egress.ParseAllowlist([]string{b.forge.Host()})
	testbed.Check(t, err)
	b.restart(func(o *Options) { o.Egress.Allow = allow })
	b.fetch(b.forge.URL + "/o/r")
	b.fetch("o/r")
}

func TestHTTPSUsesTheHostsCertificates(t *testing.T) {
	b := newBed(t)
	b.repo("o/r", 0)
	secure, bundle := testbed.ServeTLS(t, b.forge.Config.Handler)
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": secure.URL + "/"} })
	_, err := b.Fetch(t.Context(), b.remote("o/r"))
	testbed.WantError(t, err, fault.Worker)
	b.restart(func(o *Options) { o.Egress.CABundle = bundle })
	b.fetch("o/r")
}

func TestTheHostsGitConfigurationIsNeverConsulted(t *testing.T) {
	b := newBed(t)
	b.repo("o/r", 0)
	home := testbed.Write(t, t.TempDir(), testbed.Files{".gitconfig": "this is not a configuration\n"})
	for name, value := range map[string]string{
		"HOME": home, "GIT_CONFIG_GLOBAL": home + "/.gitconfig", "GIT_CONFIG_COUNT": "x", "GIT_DIR": home,
	} {
		t.Setenv(name, value)
	}
	b.fetch("o/r")
}

func TestRewriteToFilesAndToAGitDaemon(t *testing.T) {
	b := newBed(t)
	_, id := b.repo("Own/Repo", 0)
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": "file://" + b.forge.Dir + "/"} })
	for _, spelling := range []string{"own/repo.git", "Own/Repo/", "https://GitHub.com:443/OWN/REPO"} {
		b.mustCommit(spelling, id)
		b.fetch(spelling)
	}
	b.wantListed("own/repo.git")

	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	defer l.Close()
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			daemon := testbed.GitCommand(t, b.forge.Dir, "daemon", "--inetd", "--export-all", "--base-path="+b.forge.Dir)
			socket, _ := conn.(*net.TCPConn).File()
			daemon.Stdin, daemon.Stdout = socket, socket
			_ = errors.Join(daemon.Run(), socket.Close(), conn.Close())
		}
	}()
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://forge.test/": "git://" + l.Addr().String() + "/"} })
	if got := b.fetch("https://forge.test/Own/Repo").Git("rev-parse", "HEAD"); got != id {
		t.Errorf("HEAD is %s", got)
	}
}
