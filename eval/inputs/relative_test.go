package inputs

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
)

func sameFile(t *testing.T, a, b, name string) bool {
	t.Helper()
	one, err := os.Lstat(filepath.Join(a, name))
	testbed.Check(t, err)
	other, err := os.Lstat(filepath.Join(b, name))
	testbed.Check(t, err)
	return os.SameFile(one, other)
}

// wantSound checks that a tree's files have its hash.
func wantSound(t *testing.T, tree *Tree) {
	t.Helper()
	if got, err := hashTree(t.Context(), tree.Dir()); err != nil || got != tree.Archive {
		t.Fatalf("the tree is filed as %+v, but is %+v, %v", tree.Archive, got, err)
	}
}

// scribble damages a file in place, and so in every tree that has it.
func scribble(t *testing.T, path string) {
	t.Helper()
	testbed.Check(t, os.Chmod(path, 0o644))
	testbed.Check(t, os.WriteFile(path, []byte("9"), 0))
	testbed.Check(t, os.Chmod(path, 0o444))
}

// release prepares a tarball whose top folder is named after its version.
func (s *site) release(t *testing.T, version string, members ...member) *Tree {
	t.Helper()
	var wrapped []member
	for _, m := range members {
		wrapped = append(wrapped, member{version + "/" + m.name, m.content})
	}
	tree, _, err := s.Latest(t.Context(), s.serve("/"+version+".tar", page{body: tarOf(t, nil, wrapped...)}), true)
	testbed.Check(t, err)
	t.Cleanup(tree.Release)
	wantSound(t, tree)
	return tree
}

func TestOnlyFilesThatAreTheSameAreShared(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	long := testbed.Noise(1, 300_000)
	outside := testbed.Write(t, t.TempDir(), testbed.Files{"f": "host"})
	testbed.Check(t, os.Chmod(outside+"/f", 0o444))
	first := s.release(t, "v1", member{"d/same", long}, member{"empty", ""}, member{"short", "1"},
		member{"late", long + "1"}, member{"through", "-> " + outside}, member{"link", "-> " + outside + "/f"},
		member{"writable", "w"})
	testbed.Check(t, os.Chmod(first.Dir()+"/writable", 0o644))
	second := s.release(t, "v2", member{"d/same", long}, member{"empty", ""}, member{"short", "2"},
		member{"late", long + "2"}, member{"through/f", "host"}, member{"link", "host"}, member{"writable", "w"})
	for name, want := range map[string]bool{
		"d/same": true, "empty": true, "short": false, "late": false, "through/f": false, "writable": false,
	} {
		if got := sameFile(t, first.Dir(), second.Dir(), name); got != want {
			t.Errorf("%s is shared: %t", name, got)
		}
	}
	var host syscall.Stat_t
	testbed.Check(t, syscall.Stat(outside+"/f", &host))
	if late, err := os.ReadFile(second.Dir() + "/late"); err != nil || string(late) != long+"2" || host.Nlink != 1 {
		t.Errorf("a file that differs at its end is wrong, or the host's has %d links; %v", host.Nlink, err)
	}
	first.Release()
	wantTidy(t, s.Store, 2)
	testbed.Check(t, s.budget.Evict(t.Context(), first.lease.Key()))
	wantSound(t, second)
	wantTidy(t, s.Store, 1)
}

func TestDamageToASharedFileIsNotPassedOn(t *testing.T) {
	b := newDamageBed(t)
	first := b.release(t, "v1", member{"a", "1"}, member{"b", "1"})
	second := b.release(t, "v2", member{"a", "1"}, member{"b", "2"})
	scribble(t, first.Dir()+"/a")
	third := b.release(t, "v3", member{"a", "1"}, member{"b", "3"})
	if text, err := os.ReadFile(third.Dir() + "/a"); string(text) != "1" {
		t.Errorf("the new tree has %q, %v", text, err)
	}
	for _, tree := range []*Tree{first, second, third} {
		tree.Release()
	}
	b.wantRepairs(false, Repairs{Checked: 3, Damaged: 2, ResultsDropped: true})
	_, err := b.Maintain(t.Context(), false)
	testbed.Check(t, err)
	if again := b.release(t, "v2", member{"a", "1"}, member{"b", "2"}); again.Hash != second.Hash {
		t.Error("the tree came back with another hash")
	}
	wantTidy(t, b.Store, 2)
}

func TestAFileThatHasAllItsLinksIsCopied(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	first := s.release(t, "v1", member{"a", "1"})
	// ext4 allows 65,000. Where there is no such limit, the file is shared as usual.
	links, full := t.TempDir(), false
	for n := 0; n < 66_000 && !full; n++ {
		err := os.Link(first.Dir()+"/a", fmt.Sprint(links, "/", n))
		full = errors.Is(err, syscall.EMLINK)
		if !full {
			testbed.Check(t, err)
		}
	}
	// The second tree takes the last link, which leaves none for its own hard link, nor for the next tree.
	testbed.Check(t, os.Remove(links+"/0"))
	second := s.release(t, "v2", member{"a", "1"}, member{"b", "=> v2/a"})
	third := s.release(t, "v3", member{"a", "1"}, member{"c", "3"})
	if !sameFile(t, first.Dir(), second.Dir(), "a") || sameFile(t, first.Dir(), third.Dir(), "a") == full {
		t.Errorf("the wrong files are shared, where the links ran out: %t", full)
	}
	want := testbed.Write(t, t.TempDir(), testbed.Files{"a": "1", "b": "1"})
	if second.Hash != hashOf(t, want) {
		t.Error("the hard link has other bytes")
	}
}

func TestARelativeMakesWayIfTheQuotaHoldsOneTree(t *testing.T) {
	s := newSite(t, 3*mebibyte)
	same := member{"a", testbed.Noise(1, mebibyte)}
	s.release(t, "v1", same, member{"b", testbed.Noise(2, 3*mebibyte/2)}).Release()
	s.release(t, "v2", same, member{"b", testbed.Noise(3, 3*mebibyte/2)})
	wantTidy(t, s.Store, 1)
}

func TestAnOverlaySharesWhatItLeavesAndChangesNothingBeneath(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	base := s.release(t, "v1", member{"a", "1"}, member{"b", "2"})
	over, err := s.Overlay(t.Context(), base, []nix.Entry{{Path: "b", Text: "3"}})
	testbed.Check(t, err)
	defer over.Release()
	wantSound(t, base)
	if over.Hash != hashOf(t, testbed.Write(t, t.TempDir(), testbed.Files{"a": "1", "b": "3"})) ||
		!sameFile(t, base.Dir(), over.Dir(), "a") {
		t.Error("the overlay is wrong, or is a whole copy")
	}
	scribble(t, base.Dir()+"/a")
	_, err = s.Overlay(t.Context(), base, []nix.Entry{{Path: "b", Text: "4"}})
	testbed.WantError(t, err, fault.Worker, "mirrors maintain")
	wantTidy(t, s.Store, 2)
}
