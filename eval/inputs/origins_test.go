package inputs

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"genie/internal/testbed"
)

func TestAnArchiveThatNamesATagIsNeverStale(t *testing.T) {
	s, upstream := open(t, 1<<30)
	up := testbed.NewRepo(t, upstream+"/o/r")
	id := up.Commit(testbed.Files{".gitattributes": "v export-subst\n", "v": "$Format:%(describe:tags)$"})

	// This is how an earlier release filed the tree that it made without the tags.
	wrong, err := s.once(t.Context(), fmt.Sprintf("git https://github.com/o/r %s archive history=false", id),
		func() (*Tree, error) { return directory(t, s, testbed.Write(t, t.TempDir(), testbed.Files{"v": ""})) })
	testbed.Check(t, err)
	wrong.Release()

	for _, tag := range []string{"v1", "v2"} {
		up.Git("tag", tag)
		tree, err := commit(t, s, id)
		testbed.Check(t, err)
		if got, err := os.ReadFile(filepath.Join(tree.Dir(), "v")); string(got) != tag {
			t.Errorf("%q, %v; want %s", got, err, tag)
		}
		tree.Release()
		up.Git("tag", "-d", tag)
	}
}
