package mirrors

import (
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"

	"genie/internal/fault"
	"genie/internal/testbed"
)

// wantEachRequestRefused tries each way of reaching o/r.
func (b *bed) wantEachRequestRefused(id string, kind fault.Kind, cause string) {
	b.t.Helper()
	_, resolveErr := b.Resolve(b.t.Context(), b.remote("o/r"), "main")
	_, commitErr := b.commit("o/r", id)
	_, fetchErr := b.Fetch(b.t.Context(), b.remote("o/r"))
	for _, err := range []error{resolveErr, commitErr, fetchErr} {
		testbed.WantError(b.t, err, kind, cause)
	}
	b.wantListed("")
}

func TestAForgesRefusalIsNamed(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		text   string
		kind   fault.Kind
		cause  string
	}{
		{http.MethodGet, http.StatusForbidden, "API rate limit exceeded", fault.Limit, "over its rate limit"},
		{http.MethodGet, http.StatusForbidden, "no", fault.BadRequest, "HTTP 403"},
		{http.MethodGet, http.StatusTooManyRequests, "", fault.Limit, "over its rate limit"},
		{http.MethodPost, http.StatusTooManyRequests, "", fault.Limit, "over its rate limit"},
		{http.MethodGet, http.StatusUnavailableForLegalReasons, "", fault.BadRequest, "legal reasons"},
	} {
		b := newBed(t)
		_, id := b.repo("o/r", 0)
		b.rewriteTo(b.serve(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == c.method {
				http.Error(w, c.text, c.status)
			} else {
				b.forge.Config.Handler.ServeHTTP(w, r)
			}
		}))
		b.wantEachRequestRefused(id, c.kind, c.cause)
	}
}

func TestASHA256RepositoryIsNamed(t *testing.T) {
	eachUpstream(t, func(t *testing.T, b *bed) {
		testbed.OpenRepo(t, b.forge.Dir).Git("init", "-q", "-b", "main", "--object-format=sha256", "o/r")
		id := testbed.OpenRepo(t, b.forge.Dir+"/o/r").Commit(testbed.Files{"a": "1"})
		b.wantEachRequestRefused(id, fault.BadRequest, "SHA-256")
		_, err := b.Resolve(t.Context(), b.remote("o/r"), id)
		testbed.WantError(t, err, fault.BadRequest, "SHA-256")
		_, err = b.commit("o/r", id[:40])
		testbed.WantError(t, err, fault.BadRequest, "SHA-256")
	})
}

func TestMirrorsOnASmallMountOfTheirOwn(t *testing.T) {
	const variable = "GENIE_TEST_MOUNT"
	mount := os.Getenv(variable)
	if mount == "" {
		const script = `mount -t tmpfs -o size=4m none "$` + variable + `" && exec "$@"`
		again := exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount",
			"sh", "-c", script, "sh", os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), variable+"="+t.TempDir())
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	b := newBed(t, func(o *Options) { o.Dir = mount })
	id := b.forge.Repo(t, "o/r").Commit(testbed.Files{"run": "#!/bin/sh", "link": "-> run"})
	files := fstest.MapFS{
		"run":  {Data: []byte("#!/bin/sh"), Mode: 0o555},
		"link": {Data: []byte("run"), Mode: os.ModeSymlink},
	}
	parent := t.TempDir()
	testbed.Check(t, b.CheckOut(t.Context(), b.remote("o/r"), id, files, filepath.Join(parent, "r")))
	clone := testbed.OpenRepo(t, filepath.Join(parent, "r"))
	left, _ := os.ReadDir(parent)
	status := clone.Git("status", "--porcelain")
	if status != "" || clone.Git("rev-parse", "@") != id || len(left) != 1 {
		t.Errorf("the clone has the status %q, among %v", status, left)
	}

	_, large := b.repo("o/large", 8*mebibyte)
	_, commitErr := b.commit("o/large", large)
	_, fetchErr := b.Fetch(t.Context(), b.remote("o/large"))
	if !fault.DiskFull(commitErr) || !fault.DiskFull(fetchErr) {
		t.Errorf("on a full disk: %v; %v", commitErr, fetchErr)
	}
	b.wantListed("o/r")
}

func TestOnlyGitsOwnDiskIsFull(t *testing.T) {
	const full = "No space left on device"
	for stderr, want := range map[string]bool{
		"Receiving objects:  5%\rfatal: write error: " + full: true,
		"remote: fatal: write error: " + full:                 false,
		"fatal: remote error: " + full:                        false,
	} {
		if errors.Is(&gitError{stderr: stderr}, syscall.ENOSPC) != want {
			t.Errorf("%q: want %t", stderr, want)
		}
	}
}
