package inputs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"genie/internal/testbed"
)

// damageBed is a store with one origin, whose tree has the files a and b.
type damageBed struct {
	*site
	t       *testing.T
	tarball string
	drops   atomic.Int32
}

func newDamageBed(t *testing.T) *damageBed {
	t.Helper()
	b := &damageBed{site: newSite(t, 8*mebibyte), t: t}
	b.tarball = b.serve("/a.tar", page{body: tarOf(t, nil, member{"t/a", "1"}, member{"t/b", "2"})})
	return b
}

// sound prepares the tree, and checks it.
func (b *damageBed) sound() *Tree {
	b.t.Helper()
	tree, _, err := b.Latest(b.t.Context(), b.tarball, true)
	testbed.Check(b.t, err)
	if hashOf(b.t, tree.Dir()) != tree.Hash {
		b.t.Error("a damaged tree was handed out")
	}
	return tree
}

func (b *damageBed) drop(context.Context) error {
	b.drops.Add(1)
	return nil
}

func (b *damageBed) wantRepairs(dryRun bool, want Repairs) {
	b.t.Helper()
	got, err := b.Repair(b.t.Context(), dryRun, b.drop)
	dropped := b.drops.Swap(0) > 0
	if err != nil || got != want || dropped != (want.ResultsDropped && !dryRun) {
		b.t.Errorf("%+v, dropped %t, %v; want %+v", got, dropped, err, want)
	}
}

func alter(t *testing.T, tree *Tree) {
	t.Helper()
	testbed.Write(t, tree.Dir(), testbed.Files{"a": "9"})
}

func TestRepairRemovesEveryKindOfDamage(t *testing.T) {
	b := newDamageBed(t)
	for _, damage := range []func(*Tree) error{
		func(tree *Tree) error { alter(t, tree); return nil },
		func(tree *Tree) error { return os.Remove(tree.Dir() + "/b") },
		func(tree *Tree) error { return os.Chmod(tree.Dir()+"/b", 0o555) },
		func(tree *Tree) error { return os.Mkdir(tree.Dir()+"/new", 0o755) },
		func(tree *Tree) error { return os.RemoveAll(tree.Dir()) },
		func(tree *Tree) error { return os.RemoveAll(filepath.Dir(tree.Dir())) },
	} {
		tree := b.sound()
		tree.Release()
		b.wantRepairs(false, Repairs{Checked: 1})
		testbed.Check(t, damage(tree))
		b.wantRepairs(true, Repairs{Checked: 1, Damaged: 1, ResultsDropped: true})
		b.wantRepairs(false, Repairs{Checked: 1, Damaged: 1, ResultsDropped: true})
		wantTidy(t, b.Store, 0)
	}
}

func TestAMissingTreeOrNoteIsMadeAgainAtOnce(t *testing.T) {
	b := newDamageBed(t)
	tree := b.sound()
	tree.Release()
	for _, missing := range []string{tree.Dir(), filepath.Dir(tree.Dir())} {
		testbed.Check(t, os.RemoveAll(missing))
		b.sound().Release()
		b.wantRepairs(false, Repairs{Checked: 1, ResultsDropped: true})
		b.wantRepairs(false, Repairs{Checked: 1})
	}
	for _, note := range []string{`{"Ha`, "null", "{}", "[]"} {
		origin := "tarball " + b.tarball + " " + tree.Hash.String()
		for _, name := range []string{"latest tarball " + b.tarball, origin, "mismatch: " + origin} {
			testbed.Check(t, b.budget.Attach(t.Context(), tree.Hash.Base32(), name, note))
		}
		locked, err := b.Tarball(t.Context(), b.tarball, tree.Hash)
		testbed.Check(t, err)
		if locked.Archive != tree.Archive {
			t.Errorf("%s: %+v", note, locked.Archive)
		}
		locked.Release()
		b.sound().Release()
	}
	wantTidy(t, b.Store, 1)
}

func TestADamagedTreeInUseIsWithdrawnAndItsReadersResultsDropped(t *testing.T) {
	b := newDamageBed(t)
	reader := b.sound()
	alter(t, reader)
	opened, err := os.OpenRoot(reader.Dir())
	testbed.Check(t, err)
	defer opened.Close()
	repaired := make(chan error)
	go func() {
		_, err := b.Repair(t.Context(), false, b.drop)
		repaired <- err
	}()
	testbed.Eventually(t, "the tree to go", func() bool { return !reader.lease.Exists() })
	b.sound().Release()
	if _, err := opened.Stat("b"); err != nil || b.drops.Swap(0) != 1 {
		t.Errorf("the reader lost its files, or the results outlasted the tree: %v", err)
	}
	reader.Release()
	testbed.Check(t, <-repaired)
	if b.drops.Swap(0) != 1 {
		t.Error("what the reader made was not dropped")
	}
	b.wantRepairs(false, Repairs{Checked: 1})
	wantTidy(t, b.Store, 1)
}

func TestTheEvidenceOutlastsARepairThatFails(t *testing.T) {
	b := newDamageBed(t)
	failure := errors.New("interrupted")
	// Before the tree goes, and after.
	for failAt, next := range map[int]Repairs{1: {Checked: 1, Damaged: 1}, 2: {}} {
		tree := b.sound()
		tree.Release()
		alter(t, tree)
		var calls int
		_, err := b.Repair(t.Context(), false, func(context.Context) error {
			calls++
			if calls == failAt {
				return failure
			}
			return nil
		})
		if !errors.Is(err, failure) {
			t.Errorf("got %v", err)
		}
		next.ResultsDropped = true
		b.wantRepairs(false, next)
	}
}
