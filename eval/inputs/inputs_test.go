package inputs

import (
	"archive/tar"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/mirrors"
	"genie/sandbox"
)

const mebibyte = 1 << 20

// open returns a store whose github.com is the folder that it also returns.
func open(tb testing.TB, maxBytes int64) (_ *Store, upstream string) {
	tb.Helper()
	upstream = tb.TempDir()
	runner := sandbox.New(sandbox.Options{})
	m, err := mirrors.Open(tb.Context(), mirrors.Options{
		Dir:          tb.TempDir(),
		PerRepoMax:   1 << 30,
		TotalMax:     1 << 30,
		FetchTimeout: 5 * time.Minute,
		MemoryMax:    64 * mebibyte,
		Rewrite:      mirrors.Rewrites{"https://github.com/": "file://" + upstream + "/"},
		Sandbox:      runner,
	})
	testbed.Check(tb, err)
	s, err := Open(tb.Context(), Options{Dir: tb.TempDir(), MaxBytes: maxBytes, Mirrors: m, Sandbox: runner})
	testbed.Check(tb, err)
	tb.Cleanup(func() { testbed.Check(tb, errors.Join(s.Close(), m.Close())) })
	return s, upstream
}

func directory(t *testing.T, s *Store, dir string) (*Tree, error) {
	t.Helper()
	top, err := os.OpenRoot(dir)
	testbed.Check(t, err)
	defer top.Close()
	tree, _, err := s.Directory(t.Context(), top, nil)
	return tree, err
}

func commit(t *testing.T, s *Store, id string) (*Tree, error) {
	t.Helper()
	remote, err := mirrors.ParseRemote("https://github.com/o/r")
	testbed.Check(t, err)
	return s.Commit(t.Context(), remote, id, mirrors.Archive, false)
}

func wantTidy(t *testing.T, s *Store, trees int) {
	t.Helper()
	corrections, err := s.budget.Reconcile(t.Context(), true)
	data, _ := os.ReadDir(s.budget.Path(""))
	drafts, _ := os.ReadDir(filepath.Join(s.opts.Dir, "drafts"))
	if err != nil || len(corrections) > 0 || len(drafts) > 0 || len(data) != trees {
		t.Errorf("%d trees, want %d; corrections %v, drafts %v, %v", len(data), trees, corrections, drafts, err)
	}
}

func TestHashAndStorePathAreNixs(t *testing.T) {
	testbed.Seed(t)
	s, _ := open(t, 1<<30)
	// Names that sort differently as paths, as git entries and as Nix's.
	name := rapid.SampledFrom([]string{"a", "a.b", "a-b", "a0", "B", "é", "\xff", " ", "12345678"})
	paths := rapid.Map(rapid.SliceOfN(name, 1, 4), func(parts []string) string {
		return strings.Join(parts, "/") + "!" // so that no file has a folder's name
	})
	large := strings.Repeat("x", 70_001)
	contents := rapid.SampledFrom([]string{"", "x", "12345678", "#!/bin/sh", "-> ../target", large})
	files := testbed.Files{}
	for seed := range 60 {
		for path, content := range rapid.MapOfN(paths, contents, 1, 8).Example(seed) {
			files[fmt.Sprint(seed, "/", path)] = content
		}
	}
	dir := testbed.Write(t, t.TempDir(), files)
	testbed.Check(t, os.Mkdir(dir+"/empty", 0o755))
	tree, err := directory(t, s, dir)
	testbed.Check(t, err)
	defer tree.Release()
	plain := testbed.NewNix(t)
	path := plain.Run("store", "add-path", "--name", "source", dir)
	info := plain.Run("path-info", "--json", path)
	sameHash := plain.Hash(tree.Dir()) == tree.Hash.String()
	sameSize := strings.Contains(info, fmt.Sprintf(`"narSize":%d,`, tree.Size))
	if path != tree.Hash.StorePath() || !sameHash || !sameSize {
		t.Errorf("ours: %s, %+v\nNix's: %s", tree.Hash.StorePath(), tree.Archive, info)
	}
	wantTidy(t, s, 1)
}

func archive(tb testing.TB, entries ...tar.Header) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range entries {
		testbed.Check(tb, w.WriteHeader(&h))
	}
	testbed.Check(tb, w.Close())
	return b.Bytes()
}

func unpack(t *testing.T, s *Store, data []byte) (*Tree, error) {
	t.Helper()
	return s.build(t.Context(), "test", nil, func(u *unpacker) error {
		return u.addAll(tar.NewReader(bytes.NewReader(data)))
	})
}

func hostileArchives(tb testing.TB, outside string) map[string][]byte {
	tb.Helper()
	file := func(name string) tar.Header { return tar.Header{Name: name} }
	symlink := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
	}
	hardLink := func(name, target string) tar.Header {
		return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
	}
	link := symlink("l", outside)
	return map[string][]byte{
		"dot dot":             archive(tb, file("a/../../x")),
		"absolute":            archive(tb, file(outside+"/x")),
		"through a link":      archive(tb, link, file("l/x")),
		"folder over a link":  archive(tb, link, tar.Header{Typeflag: tar.TypeDir, Name: "l/"}, file("l/x")),
		"file over a link":    archive(tb, symlink("l", outside+"/x"), file("l")),
		"hard link out":       archive(tb, hardLink("h", outside+"/secret")),
		"hard link by a link": archive(tb, link, hardLink("h", "l/secret")),
		"device":              archive(tb, tar.Header{Typeflag: tar.TypeChar, Name: "null"}),
	}
}

func TestHostileEntriesWriteNothingOutside(t *testing.T) {
	s, _ := open(t, mebibyte)
	outside := testbed.Write(t, t.TempDir(), testbed.Files{"secret": "s"})
	for name, data := range hostileArchives(t, outside) {
		_, err := unpack(t, s, data)
		written, _ := os.ReadDir(outside)
		if fault.KindOf(err) != fault.BadRequest || len(written) != 1 {
			t.Errorf("%s: %v; outside there is %v", name, err, written)
		}
	}
	wantTidy(t, s, 0)
}

func FuzzUnpack(f *testing.F) {
	s, _ := open(f, mebibyte)
	outside := f.TempDir()
	for _, data := range hostileArchives(f, outside) {
		f.Add(data)
	}
	f.Add(archive(f, tar.Header{Name: "top/a"}, tar.Header{Typeflag: tar.TypeLink, Name: "top/b", Linkname: "top/a"}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if tree, err := unpack(t, s, data); err == nil {
			tree.Release()
		}
		written, _ := os.ReadDir(outside)
		drafts, _ := os.ReadDir(filepath.Join(s.opts.Dir, "drafts"))
		if len(written) > 0 || len(drafts) > 0 {
			t.Errorf("outside there is %v, and in drafts %v", written, drafts)
		}
	})
}

// The modes of a git tree's entries.
const (
	gitFile = "100644"
	gitLink = "120000"
	gitDir  = "40000"
)

type rawEntry struct{ mode, name, id string }

// rawTree writes a tree object that git would never make.
func rawTree(t *testing.T, r testbed.Repo, entries ...rawEntry) string {
	t.Helper()
	var object []byte
	for _, e := range entries {
		id, err := hex.DecodeString(e.id)
		testbed.Check(t, err)
		object = fmt.Appendf(object, "%s %s\x00%s", e.mode, e.name, id)
	}
	return r.Feed(string(object), "hash-object", "-w", "-t", "tree", "--literally", "--stdin")
}

func TestHostileCommitsWriteNothingOutside(t *testing.T) {
	s, upstream := open(t, 8*mebibyte)
	r := testbed.NewRepo(t, upstream+"/o/r")
	outside := t.TempDir()
	blob := r.Feed(outside, "hash-object", "-w", "--stdin")
	inner := rawTree(t, r, rawEntry{gitFile, "x", blob})
	for name, tree := range map[string]string{
		"dot dot":        rawTree(t, r, rawEntry{gitDir, "..", inner}),
		".git":           rawTree(t, r, rawEntry{gitDir, ".git", inner}),
		"through a link": rawTree(t, r, rawEntry{gitLink, "l", blob}, rawEntry{gitDir, "l", inner}),
		"slash":          rawTree(t, r, rawEntry{gitLink, "l", blob}, rawEntry{gitFile, "l/x", blob}),
	} {
		_, err := commit(t, s, r.Git("commit-tree", "-m", name, tree))
		written, _ := os.ReadDir(outside)
		if fault.KindOf(err) != fault.BadRequest || len(written) > 0 {
			t.Errorf("%s: %v; outside there is %v", name, err, written)
		}
	}
	wantTidy(t, s, 0)
}

func TestBombsAreRefusedBeforeTheDiskFills(t *testing.T) {
	s, upstream := open(t, 8*mebibyte)
	r := testbed.NewRepo(t, upstream+"/o/r")
	bomb := func(content string, depth int) string {
		mode := gitFile
		id := r.Feed(content, "hash-object", "-w", "--stdin")
		for range depth {
			var entries []rawEntry
			for i := range 10 {
				entries = append(entries, rawEntry{mode, fmt.Sprint(i), id})
			}
			mode = gitDir
			id = rawTree(t, r, entries...)
		}
		return r.Git("commit-tree", "-m", "bomb", id)
	}
	_, err := commit(t, s, bomb("x", 10))
	testbed.WantError(t, err, fault.Limit)
	large := bomb(strings.Repeat("\x00", 3*mebibyte), 4)
	_, err = commit(t, s, large)
	testbed.WantError(t, err, fault.Limit, "eval.inputsMax")
	// The second refusal needs no mirror.
	remote, _ := mirrors.ParseRemote("https://github.com/o/r")
	_, err = s.opts.Mirrors.Evict(t.Context(), remote)
	testbed.Check(t, err)
	testbed.Check(t, os.RemoveAll(upstream))
	_, err = commit(t, s, large)
	testbed.WantError(t, err, fault.Limit, "eval.inputsMax")
	wantTidy(t, s, 0)
}

func TestMeterLimits(t *testing.T) {
	for words, m := range map[string]meter{
		"500,000 files": {maxBytes: MaxTreeBytes, entries: MaxTreeEntries},
		"4.0 GiB":       {maxBytes: MaxTreeBytes, bytes: MaxTreeBytes},
		"paths":         {maxBytes: MaxTreeBytes, names: maxNameBytes},
	} {
		testbed.WantError(t, m.count("a", 0), fault.Limit, words)
	}
	empty := meter{maxBytes: MaxTreeBytes}
	testbed.WantError(t, empty.count("a", math.MaxInt64), fault.Limit, "4.0 GiB")
}

func TestTreesAreEvictedOldestFirstAndNeverInUse(t *testing.T) {
	s, _ := open(t, 5*mebibyte/2)
	prepare := func(seed byte) (*Tree, error) {
		return directory(t, s, testbed.Write(t, t.TempDir(), testbed.Files{"f": testbed.Noise(seed, mebibyte)}))
	}
	oldest, err := prepare(0)
	testbed.Check(t, err)
	defer oldest.Release()
	unused, err := prepare(1)
	testbed.Check(t, err)
	unused.Release()
	newest, err := prepare(2)
	testbed.Check(t, err)
	defer newest.Release()
	if _, err := os.Stat(unused.Dir()); err == nil {
		t.Error("the tree that was not in use is still there")
	}
	_, err = prepare(9)
	testbed.WantError(t, err, fault.Limit, "in use", "eval.inputsMax")
	wantTidy(t, s, 2)
}

func TestATreeThatDoesNotMatchIsNotHandedOut(t *testing.T) {
	s, upstream := open(t, 8*mebibyte)
	r := testbed.NewRepo(t, upstream+"/o/r")
	id := r.Commit(testbed.Files{".gitattributes": "hidden export-ignore\n", "hidden": "x"})
	remote, _ := mirrors.ParseRemote("https://github.com/o/r")
	if _, err := s.LockedCommit(t.Context(), remote, id, mirrors.Raw, nix.Hash{}); !errors.Is(err, ErrMismatch) {
		t.Errorf("got %v", err)
	}
	want, err := nix.ParseHash(r.ArchiveHash(id))
	testbed.Check(t, err)
	tree, err := s.LockedCommit(t.Context(), remote, id, mirrors.Raw, want)
	testbed.Check(t, err)
	defer tree.Release()
	if _, err := os.Stat(tree.Dir() + "/hidden"); err == nil {
		t.Error("the style that the hash names was not the one chosen")
	}
}
