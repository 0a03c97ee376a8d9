package inputs

import (
	"testing"

	"genie/internal/testbed"
	"genie/mirrors"
)

// graftBed has one repository, a store that compares its commits, and one that exports each whole.
type graftBed struct {
	*Store
	t      *testing.T
	whole  *Store
	repo   testbed.Repo
	remote mirrors.Remote
	style  mirrors.Style
}

func newGraftBed(t *testing.T, style mirrors.Style) *graftBed {
	t.Helper()
	s, upstream := open(t, 64*mebibyte)
	whole, err := Open(t.Context(), Options{Dir: t.TempDir(), Mirrors: s.opts.Mirrors})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, whole.Close()) })
	remote, err := mirrors.ParseRemote("https://github.com/o/r")
	testbed.Check(t, err)
	return &graftBed{s, t, whole, testbed.NewRepo(t, upstream+"/o/r"), remote, style}
}

func (b *graftBed) prepare(s *Store, id string) *Tree {
	b.t.Helper()
	tree, err := s.Commit(b.t.Context(), b.remote, id, b.style, false)
	testbed.Check(b.t, err)
	wantSound(b.t, tree)
	tree.Release()
	return tree
}

// next prepares a commit, checks it against its whole export, and reports whether it can be had from base.
func (b *graftBed) next(base *Tree, id string) (_ *Tree, grafted bool) {
	b.t.Helper()
	want := b.prepare(b.whole, id)
	direct, err := b.fromChanges(b.t.Context(), b.remote, want.Commit, commitTree{base.record, b.style})
	testbed.Check(b.t, err)
	if direct != nil {
		defer direct.Release()
		wantSound(b.t, direct)
	}
	tree := b.prepare(b.Store, id)
	if tree.record != want.record || (direct != nil && direct.Archive != want.Archive) {
		b.t.Fatalf("%s: the tree is not that of the whole commit", id)
	}
	return tree, direct != nil
}

func TestATreeMadeOfChangesIsTheWholeCommits(t *testing.T) {
	for _, style := range []mirrors.Style{mirrors.Raw, mirrors.Archive} {
		b := newGraftBed(t, style)
		first := b.prepare(b.Store, b.repo.Commit(testbed.Files{
			"kept/large": testbed.Noise(1, 200_000), "kept/link": "-> large", "kept/program": "#!",
			"kept/.gitattributes": "*.txt text eol=crlf\n",
		}))
		base := first
		for seed := range 12 {
			apply(t, b.repo.Dir, changes.Example(2*seed))
			apply(t, b.repo.Dir, changes.Example(2*seed+1))
			tree, grafted := b.next(base, b.repo.Commit(testbed.Files{"kept/a.txt": string(rune('a'+seed)) + "\n"}))
			if !grafted || !sameFile(t, first.Dir(), tree.Dir(), "kept/large") {
				t.Fatalf("%s, commit %d: it was exported whole, or shares nothing", style, seed)
			}
			base = tree
		}
		wantTidy(t, b.Store, 13)
	}
}

func TestChangesAloneAreNotTrustedWhereAttributesReachFurther(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"a placeholder":      {"f export-subst\n", "f export-subst\n"},
		"a file left out":    {"d/* export-ignore\n", "d/* export-ignore\n"},
		"a new conversion":   {"", "f text eol=crlf\n"},
		"a link's own words": {"-> f export-subst", "-> f export-subst"},
	} {
		b := newGraftBed(t, mirrors.Archive)
		first := b.repo.Commit(testbed.Files{".gitattributes": c.before, "f": "$Format:%H$\n", "same": "x"})
		base := b.prepare(b.Store, first)
		tree, grafted := b.next(base, b.repo.Commit(testbed.Files{".gitattributes": c.after, "d/new": "x"}))
		if grafted || !sameFile(t, base.Dir(), tree.Dir(), "same") {
			t.Errorf("%s: it was made of its changes, or shares nothing", name)
		}
	}
}

func TestOddCommitsComeOutAsTheyDoWhole(t *testing.T) {
	b := newGraftBed(t, mirrors.Raw)
	const gitlink = "160000"
	blob := b.repo.Feed("x", "hash-object", "-w", "--stdin")
	file := rawEntry{gitFile, "f", blob}
	empty := rawEntry{gitDir, "e", rawTree(t, b.repo)}
	withD := func(mode, id string) string {
		return b.repo.Git("commit-tree", "-m", "odd", rawTree(t, b.repo, rawEntry{mode, "d", id}, file))
	}
	folder := func(entries ...rawEntry) string { return withD(gitDir, rawTree(t, b.repo, entries...)) }
	ordinary := folder(file)
	base := b.prepare(b.Store, ordinary)
	for _, id := range []string{
		folder(empty, file), folder(empty), folder(empty, file), folder(), folder(file),
		withD(gitlink, ordinary), withD(gitLink, blob), withD(gitlink, ordinary), folder(file),
		folder(file, rawEntry{gitFile, "a", blob}), folder(rawEntry{gitFile, "a", blob}, file),
	} {
		base, _ = b.next(base, id)
	}
}

func TestADamagedTreeIsNoBaseForTheNext(t *testing.T) {
	b := newGraftBed(t, mirrors.Archive)
	base := b.prepare(b.Store, b.repo.Commit(testbed.Files{"a": "1"}))
	scribble(t, base.Dir()+"/a")
	if _, grafted := b.next(base, b.repo.Commit(testbed.Files{"b": "2"})); grafted {
		t.Error("the damage went unnoticed")
	}
	wantTidy(t, b.Store, 2)
}

func TestACommitIsExportedWholeOnceItsMirrorHasLostTheEarlierOne(t *testing.T) {
	b := newGraftBed(t, mirrors.Archive)
	base := b.prepare(b.Store, b.repo.Commit(testbed.Files{"a": "1"}))
	_, err := b.opts.Mirrors.Evict(t.Context(), b.remote)
	testbed.Check(t, err)
	tree, grafted := b.next(base, b.repo.Commit(testbed.Files{"b": "2"}))
	if grafted || !sameFile(t, base.Dir(), tree.Dir(), "a") {
		t.Error("it was compared with a commit that is gone, or shares nothing")
	}
}
