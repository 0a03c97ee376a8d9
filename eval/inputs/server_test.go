package inputs

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"genie/eval/nix"
	"genie/internal/testbed"
	"genie/sandbox/egress"
)

// site is a loopback server, and a store that may reach it alone.
type site struct {
	*Store
	url string

	mu       sync.Mutex
	pages    map[string]page
	requests []*http.Request
}

type page struct {
	body   []byte
	status int // 200 if zero
	header http.Header
}

func newSite(tb testing.TB, maxBytes int64) *site {
	tb.Helper()
	s := &site{pages: map[string]page{}}
	server := httptest.NewServer(s)
	tb.Cleanup(server.Close)
	s.url = server.URL
	list, err := egress.ParseAllowlist([]string{server.Listener.Addr().String()})
	testbed.Check(tb, err)
	policy := egress.Policy{Allow: list}
	s.Store, err = Open(tb.Context(), Options{Dir: tb.TempDir(), MaxBytes: maxBytes, Egress: policy})
	testbed.Check(tb, err)
	tb.Cleanup(func() { testbed.Check(tb, s.Close()) })
	return s
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests = append(s.requests, r)
	p, found := s.pages[r.URL.Path]
	s.mu.Unlock()
	for name, values := range p.header {
		w.Header()[name] = values
	}
	switch etag := r.Header.Get("If-None-Match"); {
	case !found:
		w.WriteHeader(http.StatusNotFound)
	case p.status != 0:
		w.WriteHeader(p.status)
	case etag != "" && etag == p.header.Get("Etag"):
		w.WriteHeader(http.StatusNotModified)
	}
	_, _ = w.Write(p.body)
}

// serve returns the page's URL.
func (s *site) serve(path string, p page) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pages[path] = p
	return s.url + path
}

// asked returns the requests since it was last called.
func (s *site) asked() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := slices.Clone(s.requests)
	s.requests = nil
	return requests
}

// lock is a lock file's entry for a download.
type lock struct {
	Download
	NarHash nix.Hash
}

func (s *site) lock(tb testing.TB, url string, unpack bool) (lock, error) {
	tb.Helper()
	tree, d, err := s.Latest(tb.Context(), url, unpack)
	if err != nil {
		return lock{}, err
	}
	defer tree.Release()
	return lock{d, tree.Hash}, nil
}

// runNix runs a Nix that may refuse.
func runNix(plain testbed.Nix, args ...string) ([]byte, error) {
	cmd := plain.Command(args...)
	cmd.Env = append(cmd.Env, "TZ=UTC")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &stderr)
	}
	return out, nil
}

// nixLock is what plain Nix locks a reference to.
func nixLock(t *testing.T, plain testbed.Nix, reference string) (lock, error) {
	t.Helper()
	flake := fmt.Sprintf(`{ inputs.it = { url = %q; flake = false; }; outputs = _: { }; }`, reference)
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"flake.nix": flake})
	out, err := runNix(plain, "flake", "metadata", "--json", "--no-write-lock-file", "path:"+dir)
	if err != nil {
		return lock{}, err
	}
	var metadata struct {
		Locks struct {
			Nodes map[string]struct{ Locked lock }
		}
	}
	testbed.Check(t, json.Unmarshal(out, &metadata))
	return metadata.Locks.Nodes["it"].Locked, nil
}

// nixMinor is 34 for Nix 2.34.
func nixMinor(t *testing.T) int {
	t.Helper()
	version := testbed.Run(t, exec.CommandContext(t.Context(), "nix", "--version"))
	minor, err := strconv.Atoi(strings.Split(version, ".")[1])
	testbed.Check(t, err)
	return minor
}
