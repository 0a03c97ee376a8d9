package mirrors

import (
	"os"
	"path/filepath"
	"strings"

	"genie/sandbox"
)

// findLocal finds a repository as git does, with or without ".git", and as GitHub does, in any letter case.
func findLocal(path string, foldCase bool) (string, bool) {
	bare := strings.TrimSuffix(path, ".git")
	for _, candidate := range []string{path, bare + ".git", bare} {
		if foldCase {
			candidate = withRealCase(candidate, 2)
		}
		if resolved, err := filepath.EvalSymlinks(candidate); err == nil && (exists(resolved, "objects") || exists(resolved, ".git")) {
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

// repositoryMounts shows the operator's repository, with the folders that it
// points to as a linked worktree or a borrower of objects.
func repositoryMounts(repo string) []sandbox.Mount {
	mounts := []sandbox.Mount{{Source: repo, Target: repo}}
	follow := func(from, file, prefix string) string {
		data, _ := os.ReadFile(filepath.Join(from, file)) // most repositories have no such pointer
		to := from
		for line := range strings.Lines(string(data)) {
			path := strings.TrimSpace(strings.TrimPrefix(line, prefix))
			if !filepath.IsAbs(path) {
				path = filepath.Join(from, path)
			}
			if exists(path) {
				to, mounts = path, append(mounts, sandbox.Mount{Source: path, Target: path})
			}
		}
		return to
	}
	gitDir := follow(repo, ".git", "gitdir:")
	if gitDir == repo && exists(repo, ".git") {
		gitDir = filepath.Join(repo, ".git")
	}
	follow(filepath.Join(follow(gitDir, "commondir", ""), "objects"), "info/alternates", "")
	return mounts
}
