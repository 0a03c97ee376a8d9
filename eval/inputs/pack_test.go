package inputs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"genie/internal/testbed"
	"genie/mirrors"
)

// wantPack has git check that a pack holds id and all below it, and make the index again.
func wantPack(t *testing.T, tree *Tree, id string) {
	t.Helper()
	defer tree.Release()
	pack, err := tree.Pack()
	if err != nil || pack.ID != id {
		t.Fatalf("%+v, %v; want %s", pack, err, id)
	}
	data, err := os.ReadFile(filepath.Join(pack.Dir, pack.Name()+".pack"))
	testbed.Check(t, err)
	repo := testbed.NewRepo(t, t.TempDir())
	_, name, _ := strings.Cut(repo.Feed(string(data), "index-pack", "--stdin", "--index-version=1"), "\t")
	repo.Git("archive", "-o", "whole.tar", id)
	ours, err := os.ReadFile(filepath.Join(pack.Dir, pack.Name()+".idx"))
	testbed.Check(t, err)
	gits, err := os.ReadFile(repo.Dir + "/.git/objects/pack/pack-" + name + ".idx")
	if err != nil || !bytes.Equal(ours, gits) {
		t.Errorf("the index is not git's: %v", err)
	}
}

func TestAPackIsWhatGitWouldHave(t *testing.T) {
	s, upstream := open(t, 1<<30)
	repo := testbed.NewRepo(t, upstream+"/o/r")
	repo.Commit(testbed.Files{"old": ""})
	files := testbed.Files{"run": "#!/bin/sh\n", "link": "-> a", "a/b": "", "a.b": "x", "a-b/c/d": "y", "a0/b": ""}
	// Each is the first or last size with a header of its length, or with so many of zlib's blocks.
	for _, size := range []int{15, 16, 2047, 2048, 65535, 65536, 1 << 18} {
		files[fmt.Sprint("sizes/", size)] = testbed.Noise(1, size)
	}
	id := repo.Commit(files)
	tree, err := commit(t, s, id)
	testbed.Check(t, err)
	defer tree.Release()

	ofTree, err := s.PackOfTree(t.Context(), tree)
	testbed.Check(t, err)
	wantPack(t, ofTree, repo.Git("rev-parse", id+"^{tree}"))

	remote, err := mirrors.ParseRemote("https://github.com/o/r")
	testbed.Check(t, err)
	ofCommit, err := s.PackOfCommit(t.Context(), remote, id)
	testbed.Check(t, err)
	wantPack(t, ofCommit, id)
	wantTidy(t, s, 3)
}
