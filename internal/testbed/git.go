package testbed

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/cgi" //nolint:gosec // the flaw was mended in Go 1.6.3
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

// CommitTime is the time of every commit made here.
const CommitTime = "1700000000"

// Repo is a git repository with a working tree, on the branch main.
type Repo struct {
	tb  testing.TB
	Dir string
}

// NewRepo makes a repository at dir.
func NewRepo(tb testing.TB, dir string) Repo {
	tb.Helper()
	Check(tb, os.MkdirAll(dir, 0o755))
	r := Repo{tb, dir}
	r.Git("init", "-q", "-b", "main")
	return r
}

// OpenRepo is a repository that exists, bare or not.
func OpenRepo(tb testing.TB, dir string) Repo { return Repo{tb, dir} }

// GitCommand is git in dir with none of the host's configuration.
func GitCommand(tb testing.TB, dir string, args ...string) *exec.Cmd {
	tb.Helper()
	args = append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)
	cmd := exec.CommandContext(tb.Context(), "git", args...)
	cmd.Dir = dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	for _, role := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_"} {
		cmd.Env = append(cmd.Env, role+"NAME=test", role+"EMAIL=test@example.invalid", role+"DATE="+CommitTime+" +0000")
	}
	return cmd
}

// Git runs git in the repository.
func (r Repo) Git(args ...string) string {
	r.tb.Helper()
	return r.Feed("", args...)
}

// Feed runs git with something on its stdin.
func (r Repo) Feed(stdin string, args ...string) string {
	r.tb.Helper()
	cmd := GitCommand(r.tb, r.Dir, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(r.tb, cmd)
}

// Commit commits files on top of what is there, and returns the commit's id.
func (r Repo) Commit(files Files) string {
	r.tb.Helper()
	Write(r.tb, r.Dir, files)
	r.Git("add", "-A")
	r.Git("commit", "-q", "--allow-empty", "-m", "change")
	return r.Git("rev-parse", "HEAD")
}

// Noise is n bytes that do not compress, and differ for each seed.
func Noise(seed byte, n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b) // it cannot fail
	copy(b, "noise")                               // so that [Write] takes it for neither a link nor a script
	return string(b)
}

var quiet = log.New(io.Discard, "", 0)

// Forge serves the repositories under Dir by git's smart HTTP protocol, on loopback.
type Forge struct {
	*httptest.Server
	Dir string

	Requests, Packs, BytesSent atomic.Int64
	// Before, if set, is called ahead of each write of a pack, and may block.
	Before atomic.Pointer[func(r *http.Request, sent int64)]
}

// NewForge starts a forge with no repositories.
func NewForge(tb testing.TB) *Forge {
	tb.Helper()
	f := &Forge{Dir: tb.TempDir()}
	git, err := exec.LookPath("git")
	Check(tb, err)
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.Requests.Add(1)
		body, _ := io.ReadAll(r.Body) // a client that hangs up gets nothing anyway
		// CGI takes no chunked body.
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.ContentLength = int64(len(body))
		r.TransferEncoding = nil
		backend := cgi.Handler{
			Path:   git,
			Args:   []string{"http-backend"},
			Env:    []string{"GIT_PROJECT_ROOT=" + f.Dir, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_NOSYSTEM=1"},
			Stderr: io.Discard,
			Logger: quiet,
		}
		backend.ServeHTTP(&meteredWriter{ResponseWriter: w, forge: f, request: r}, r)
	}))
	tb.Cleanup(f.Close)
	return f
}

// Repo makes a repository on the forge.
func (f *Forge) Repo(tb testing.TB, name string) Repo {
	tb.Helper()
	return NewRepo(tb, filepath.Join(f.Dir, name))
}

// Host is the forge's address and port.
func (f *Forge) Host() string { return f.Listener.Addr().String() }

type meteredWriter struct {
	http.ResponseWriter
	forge   *Forge
	request *http.Request
	sent    int64
	pack    bool
}

func (w *meteredWriter) Write(p []byte) (int, error) {
	if !w.pack && bytes.Contains(p, []byte("packfile\n")) {
		w.pack = true
		w.forge.Packs.Add(1)
	}
	if before := w.forge.Before.Load(); before != nil && w.pack {
		(*before)(w.request, w.sent)
	}
	n, err := w.ResponseWriter.Write(p)
	w.sent += int64(n)
	w.forge.BytesSent.Add(int64(n))
	_ = http.NewResponseController(w.ResponseWriter).Flush() // the next write reports a closed connection
	return n, err
}

// ServeTLS serves https on loopback, and returns a file with the certificate that a client must trust.
func ServeTLS(tb testing.TB, h http.Handler) (_ *httptest.Server, bundle string) {
	tb.Helper()
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = quiet
	server.StartTLS()
	tb.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return server, filepath.Join(Write(tb, tb.TempDir(), Files{"ca.pem": string(certificate)}), "ca.pem")
}
