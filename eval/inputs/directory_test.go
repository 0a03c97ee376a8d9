package inputs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"genie/eval/nix"
	"genie/internal/testbed"
)

// change puts a file, a link or nothing at a path, whatever was there or above it.
type change struct{ path, content string }

const nothing = "nothing"

// changes have names that sort differently as paths, as git entries and as Nix's.
var changes = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) change {
	names := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "a.b", "a-b", "\"é\n\\"}), 1, 3)
	contents := rapid.SampledFrom([]string{nothing, nothing, "", "1", "2", "#!", "-> a", strings.Repeat("x", 5000)})
	return change{strings.Join(names.Draw(t, "path"), "/"), contents.Draw(t, "content")}
}), 1, 4)

func apply(t *testing.T, dir string, changes []change) {
	t.Helper()
	for _, c := range changes {
		above := dir
		for name := range strings.SplitSeq(filepath.Dir(c.path), "/") {
			above = filepath.Join(above, name)
			if info, err := os.Lstat(above); err == nil && !info.IsDir() {
				testbed.Check(t, os.Remove(above))
			}
		}
		if c.content == nothing {
			testbed.Check(t, os.RemoveAll(filepath.Join(dir, c.path)))
		} else {
			testbed.Write(t, dir, testbed.Files{c.path: c.content})
		}
	}
}

// copyOf prepares a folder, and checks that the tree is that folder.
func copyOf(t *testing.T, s *Store, dir string) *Tree {
	t.Helper()
	tree, err := directory(t, s, dir)
	testbed.Check(t, err)
	t.Cleanup(tree.Release)
	wantSound(t, tree)
	if want, err := hashTree(t.Context(), dir); err != nil || want != tree.Archive {
		t.Fatalf("the tree is %+v, and the folder %+v, %v", tree.Archive, want, err)
	}
	return tree
}

// pinned opens a path, so that its inode cannot be used again.
func pinned(t *testing.T, path string) os.FileInfo {
	t.Helper()
	f, err := os.Open(path)
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, f.Close()) })
	info, err := f.Stat()
	testbed.Check(t, err)
	return info
}

func TestAnEditedFolderKeepsOneTree(t *testing.T) {
	s := newSite(t, 8*mebibyte).Store
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"kept/file": "x"})
	first := copyOf(t, s, dir)
	kept := pinned(t, first.Dir()+"/kept")
	first.Release()
	for seed := range 80 {
		apply(t, dir, changes.Example(seed))
		tree := copyOf(t, s, dir)
		if !os.SameFile(kept, pinned(t, tree.Dir()+"/kept")) || sameFile(t, dir, tree.Dir(), "kept/file") {
			t.Fatalf("edit %d: the tree was made anew, or has the folder's own file", seed)
		}
		tree.Release()
		wantTidy(t, s, 1)
	}
}

// A kept evaluator has a tree mounted, but holds no lease while it is idle.
func TestAnEditIsNotSeenThroughTheOldTreesFolder(t *testing.T) {
	s := newSite(t, 8*mebibyte).Store
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"d/file": "1"})
	tree := copyOf(t, s, dir)
	mounted, err := os.OpenRoot(tree.Dir())
	testbed.Check(t, err)
	defer mounted.Close()
	tree.Release()
	copyOf(t, s, testbed.Write(t, dir, testbed.Files{"d/file": "2"}))
	if text, err := mounted.ReadFile("d/file"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it has %q, %v", text, err)
	}
}

func TestATreeInUseIsLeftAsItIs(t *testing.T) {
	s := newSite(t, 8*mebibyte).Store
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"same": "x", "edited": ""})
	held := copyOf(t, s, dir)
	for seed := range 20 {
		testbed.Write(t, dir, testbed.Files{"edited": strings.Repeat("y", seed+1)})
		apply(t, dir, changes.Example(seed))
		next := copyOf(t, s, dir)
		wantSound(t, held)
		if !sameFile(t, held.Dir(), next.Dir(), "same") {
			t.Fatal("the trees share nothing")
		}
		held.Release()
		held = next
		wantTidy(t, s, 2)
	}
}

func TestEditsEvictNoOtherTree(t *testing.T) {
	s := newSite(t, 5*mebibyte/2)
	other := s.release(t, "v1", member{"a", testbed.Noise(1, mebibyte)})
	other.Release()
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"large": testbed.Noise(2, mebibyte)})
	for n := range 5 {
		copyOf(t, s.Store, testbed.Write(t, dir, testbed.Files{"edited": strings.Repeat("x", n)})).Release()
	}
	wantSound(t, other)
	wantTidy(t, s.Store, 2)
}

func TestDamageEndsWithTheNextEdit(t *testing.T) {
	s := newSite(t, 8*mebibyte).Store
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"a": "1", "b": ""})
	for n, damage := range []func(tree string){
		func(tree string) { scribble(t, tree+"/a") },
		func(tree string) { testbed.Write(t, tree, testbed.Files{"stray/file": ""}) },
		func(tree string) { testbed.Check(t, os.RemoveAll(tree)) },
	} {
		tree := copyOf(t, s, dir)
		tree.Release()
		damage(tree.Dir())
		copyOf(t, s, testbed.Write(t, dir, testbed.Files{"b": strings.Repeat("x", n+1)})).Release()
	}
}

func TestAFolderThatChangesMeanwhileIsNotFiledUnderItsOldHash(t *testing.T) {
	s := newSite(t, 8*mebibyte).Store
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"a": "1"})
	copyOf(t, s, dir).Release()
	top, err := os.OpenRoot(testbed.Write(t, dir, testbed.Files{"a": "2"}))
	testbed.Check(t, err)
	defer top.Close()
	f, err := s.readFolder(t.Context(), top, nil)
	testbed.Check(t, err)
	testbed.Write(t, dir, testbed.Files{"a": "3"})
	tree, err := s.treeOf(t.Context(), f)
	testbed.Check(t, err)
	tree.Release()
	wantSound(t, tree)
	wantTidy(t, s, 1)
}

func TestATreeGoesWithTheLastFolderThatWantsIt(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	files := testbed.Files{"a": "1"}
	one, two := testbed.Write(t, t.TempDir(), files), testbed.Write(t, t.TempDir(), files)
	wantAfterRemoving := func(dir string, trees int) {
		t.Helper()
		testbed.Check(t, os.RemoveAll(dir))
		testbed.Check(t, s.DropOrphans(t.Context()))
		wantTidy(t, s.Store, trees)
	}
	common := copyOf(t, s.Store, one)
	common.Release()
	copyOf(t, s.Store, two).Release()
	edited := copyOf(t, s.Store, testbed.Write(t, one, testbed.Files{"b": "2"}))
	over, err := s.Overlay(t.Context(), edited, []nix.Entry{{Path: "c"}})
	testbed.Check(t, err)
	over.Release()
	wantAfterRemoving(one, 2) // the edited tree is in use
	edited.Release()
	wantAfterRemoving(one, 1)
	wantSound(t, common)
	wantAfterRemoving(two, 0)

	s.release(t, "v1", member{"a", "1"}).Release()
	copyOf(t, s.Store, testbed.Write(t, one, files)).Release()
	wantAfterRemoving(one, 1) // the tarball still wants it
}
