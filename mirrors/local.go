package mirrors

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"genie/sandbox"
)

// findLocal finds a repository as git does, with or without ".git", and as GitHub does, in any letter case.
func findLocal(path string, foldCase bool) (string, bool) {
	const ownerAndName = 2
	bare := strings.TrimSuffix(path, ".git")
	for _, candidate := range []string{path, bare + ".git", bare} {
		if foldCase {
			candidate = withRealCase(candidate, ownerAndName)
		}
		resolved, err := filepath.EvalSymlinks(candidate)
		if err != nil {
			continue
		}
		if exists(resolved, "objects") || exists(resolved, ".git") {
			return resolved, true
		}
	}
	return "", false
}

// withRealCase respells the last n names of path as they are on the disk.
func withRealCase(path string, n int) string {
	if n == 0 || exists(path) {
		return path
	}
	dir := withRealCase(filepath.Dir(path), n-1)
	entries, _ := os.ReadDir(dir) // an unreadable folder has no match
	for _, e := range entries {
		if strings.EqualFold(e.Name(), filepath.Base(path)) {
			return filepath.Join(dir, e.Name())
		}
	}
	return path
}

func exists(path ...string) bool {
	_, err := os.Lstat(filepath.Join(path...))
	return err == nil
}

// repositoryMounts shows the owner's repository, with the folders that it
// points to as a linked worktree or a borrower of objects.
func repositoryMounts(repo string) []sandbox.Mount {
	linked := pointedTo(repo, ".git", "gitdir:")
	gitDir := lastOr(linked, repo)
	if gitDir == repo && exists(repo, ".git") {
		gitDir = filepath.Join(repo, ".git")
	}
	common := pointedTo(gitDir, "commondir", "")
	objects := filepath.Join(lastOr(common, gitDir), "objects")
	alternates := pointedTo(objects, "info/alternates", "")

	var mounts []sandbox.Mount
	for _, path := range slices.Concat([]string{repo}, linked, common, alternates) {
		mounts = append(mounts, sandbox.Mount{Source: path, Target: path})
	}
	return mounts
}

// pointedTo returns the existing paths that a file in dir lists, one to a line, after prefix.
func pointedTo(dir, file, prefix string) []string {
	data, _ := os.ReadFile(filepath.Join(dir, file)) // most repositories have no such pointer
	var paths []string
	for line := range strings.Lines(string(data)) {
		path := strings.TrimSpace(strings.TrimPrefix(line, prefix))
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if exists(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func lastOr(paths []string, fallback string) string {
	if len(paths) == 0 {
		return fallback
	}
	return paths[len(paths)-1]
}
