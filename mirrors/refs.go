package mirrors

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"genie/internal/fault"
)

const (
	// pinPrefix holds a ref for each commit fetched by id, which keeps it through a repack.
	pinPrefix = "refs/genie/"
)

// readRefs maps each ref of a bare repository to its object id, and "HEAD->" to the default branch.
func readRefs(dir string) (map[string]string, error) {
	if info, err := os.Stat(filepath.Join(dir, "packed-refs")); err == nil && info.Size() > maxGitOutput {
		return nil, fault.Limit.Errorf("the repository's list of branches and tags is over %d MiB", maxGitOutput>>20)
	}
	list, err := dotgit.New(osfs.New(dir)).Refs()
	if err != nil {
		return nil, fmt.Errorf("read the refs in %s: %w", dir, err)
	}
	refs := make(map[string]string, len(list))
	for _, ref := range list {
		if ref.Type() == plumbing.SymbolicReference {
			refs[ref.Name().String()+"->"] = ref.Target().String()
		} else {
			refs[ref.Name().String()] = ref.Hash().String()
		}
	}
	return refs, nil
}
