// Package realpath gives a file the one name by which it can be compared with a folder's.
package realpath

import "path/filepath"

// Of returns an absolute path with no symbolic links in it. The file must exist.
func Of(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}
