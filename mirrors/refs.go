package mirrors

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"genie/internal/fault"
)

const (
	// pinPrefix holds a ref for each commit fetched by id, which keeps it through a repack.
	pinPrefix = "refs/genie/"

	// In a map of refs, a name with peeledSuffix maps to the commit behind a tag, and
	// one with symbolicSuffix to the ref that it points to.
	peeledSuffix   = "^{}"
	symbolicSuffix = "->"
	defaultBranch  = "HEAD" + symbolicSuffix
)

// readRefs maps each ref of a bare repository to its object id, and [defaultBranch] to that branch's name.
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
			refs[ref.Name().String()+symbolicSuffix] = ref.Target().String()
		} else {
			refs[ref.Name().String()] = ref.Hash().String()
		}
	}
	return refs, nil
}

// packedRefs writes refs out as git's packed-refs file.
func packedRefs(refs map[string]string) string {
	var packed strings.Builder
	for _, name := range slices.Sorted(maps.Keys(refs)) {
		if strings.HasPrefix(name, "refs/") && !strings.HasSuffix(name, symbolicSuffix) {
			fmt.Fprintf(&packed, "%s %s\n", refs[name], name)
		}
	}
	return packed.String()
}

// keepMirrored deletes all but the branches, the tags and the default branch.
func keepMirrored(refs map[string]string) {
	maps.DeleteFunc(refs, func(name, _ string) bool {
		branchOrTag := strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/")
		mirrored := branchOrTag || name == defaultBranch
		return !mirrored || strings.HasSuffix(name, peeledSuffix)
	})
}
