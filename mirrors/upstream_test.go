package mirrors

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/sandbox"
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

func TestRewriteToFiles(t *testing.T) {
	b := newBed(t)
	_, id := b.repo("Own/Repo", 0)
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": "file://" + b.forge.Dir + "/"} })
	for _, spelling := range []string{"own/repo.git", "Own/Repo/", "https://GitHub.com:443/OWN/REPO"} {
		b.mustCommit(spelling, id)
		b.fetch(spelling)
	}
	b.wantListed("own/repo.git")
}

func TestRewriteToAGitDaemon(t *testing.T) {
	for name, isolation := range map[string]sandbox.Options{"full": {}, "baseline": {Baseline: true}} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			up, first := b.repo("Own/Repo", 0)
			tip := up.Commit(nil)
			daemon := serveGitDaemon(t, b.forge.Dir)
			b.restart(func(o *Options) {
				o.Rewrite = Rewrites{"https://forge.test/": daemon + "/"}
				o.Sandbox = sandbox.New(isolation)
			})
			const repo = "https://forge.test/Own/Repo"
			if got, err := b.Resolve(t.Context(), b.remote(repo), "main"); got != tip || err != nil {
				t.Errorf("main is %s, %v", got, err)
			}
			if got := b.mustCommit(repo, first).Git("rev-list", "--all"); got != first {
				t.Errorf("the mirror has %q", got)
			}
			if got := b.fetch(repo).Git("rev-parse", "HEAD"); got != tip {
				t.Errorf("HEAD is %s", got)
			}
		})
	}
}

// serveGitDaemon serves the repositories in dir on loopback until the test ends, and returns the git:// URL.
func serveGitDaemon(t *testing.T, dir string) string {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	var serving sync.WaitGroup
	t.Cleanup(func() {
		testbed.Check(t, l.Close())
		serving.Wait()
	})
	serving.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			answerWithGitDaemon(t, dir, conn.(*net.TCPConn))
		}
	})
	return "git://" + l.Addr().String()
}

func answerWithGitDaemon(t *testing.T, dir string, conn *net.TCPConn) {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		t.Error(err)
		return
	}
	defer socket.Close()
	daemon := testbed.GitCommand(t, dir, "daemon", "--inetd", "--export-all", "--base-path="+dir)
	daemon.Stdin = socket
	daemon.Stdout = socket
	_ = daemon.Run() // a failure shows in the client
}
