package mirrors

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"genie/internal/testbed"
	"genie/sandbox"
)

const mebibyte = 1 << 20

var runner = sandbox.New(sandbox.Options{})

// bed is a store whose github.com is a forge on loopback.
type bed struct {
	*Store
	t     *testing.T
	forge *testbed.Forge
}

func newBed(t *testing.T, change ...func(*Options)) *bed {
	t.Helper()
	forge := testbed.NewForge(t)
	b := &bed{t: t, forge: forge, Store: &Store{opts: Options{
		Dir:          t.TempDir(),
		PerRepoMax:   64 * mebibyte,
		TotalMax:     256 * mebibyte,
		FetchTimeout: time.Minute,
		MemoryMax:    512 * mebibyte,
		Rewrite:      Rewrites{"https://github.com/": forge.URL + "/"},
		Sandbox:      runner,
	}}}
	b.restart(change...)
	return b
}

func (b *bed) restart(change ...func(*Options)) {
	b.t.Helper()
	opts := b.opts
	for _, f := range change {
		f(&opts)
	}
	s, err := Open(b.t.Context(), opts)
	testbed.Check(b.t, err)
	b.t.Cleanup(func() { testbed.Check(b.t, s.Close()) })
	b.Store = s
}

func (b *bed) remote(name string) Remote {
	b.t.Helper()
	if !strings.Contains(name, "://") {
		name = "https://github.com/" + name
	}
	r, err := ParseRemote(name)
	testbed.Check(b.t, err)
	return r
}

// repo makes a repository whose first commit takes about size bytes.
func (b *bed) repo(name string, size int) (testbed.Repo, string) {
	b.t.Helper()
	r := b.forge.Repo(b.t, name)
	return r, r.Commit(testbed.Files{"name": name, "noise": testbed.Noise(name[len(name)-1], max(size, 8))})
}

func (b *bed) fetch(name string) testbed.Repo {
	b.t.Helper()
	info, err := b.Fetch(b.t.Context(), b.remote(name))
	testbed.Check(b.t, err)
	return testbed.OpenRepo(b.t, info.Path)
}

func (b *bed) lease(name string) *Mirror {
	b.t.Helper()
	m, err := b.Lease(b.t.Context(), b.remote(name))
	testbed.Check(b.t, err)
	return m
}

func (b *bed) commit(name, id string) (Commit, error) {
	m := b.lease(name)
	defer m.Release()
	return m.Commit(b.t.Context(), id, false)
}

func (b *bed) mustCommit(name, id string) testbed.Repo {
	b.t.Helper()
	_, err := b.commit(name, id)
	testbed.Check(b.t, err)
	return testbed.OpenRepo(b.t, b.budget.Path(b.remote(name).key()))
}

func export(t *testing.T, m *Mirror, id string, style Style, meanwhile func()) map[string]string {
	t.Helper()
	files := map[string]string{}
	testbed.Check(t, m.Export(t.Context(), Commit{ID: id}, style, func(r *tar.Reader) error {
		for {
			h, err := r.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			if meanwhile != nil {
				meanwhile()
				meanwhile = nil
			}
			data, _ := io.ReadAll(r)
			if h.Typeflag == tar.TypeReg {
				files[h.Name] = string(data)
			}
		}
	}))
	return files
}

// listed is the mirrors' names, newest first. It also checks the index against the disk.
func (b *bed) listed() string {
	b.t.Helper()
	list, err := b.List(b.t.Context())
	testbed.Check(b.t, err)
	corrections, err := b.budget.Reconcile(b.t.Context(), true)
	drafts, _ := os.ReadDir(filepath.Join(b.opts.Dir, "drafts"))
	if err != nil || len(corrections)+len(drafts) > 0 || list.InFlightBytes > 0 {
		b.t.Errorf("corrections %v, drafts %v, in flight %d, %v", corrections, drafts, list.InFlightBytes, err)
	}
	var names []string
	for _, m := range list.Mirrors {
		names = append(names, strings.TrimPrefix(m.URL, "https://github.com/"))
	}
	return strings.Join(names, " ")
}

func (b *bed) wantListed(want string) {
	b.t.Helper()
	if got := b.listed(); got != want {
		b.t.Errorf("the mirrors are %q, want %q", got, want)
	}
}
