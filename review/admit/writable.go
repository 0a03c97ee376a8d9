package admit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// checkWritable makes sure that this user can make, replace and remove each of the files.
func checkWritable(paths ...string) error {
	for _, path := range paths {
		dir := filepath.Dir(path)
		// Syncing a folder takes reading it.
		if err := unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK); err != nil {
			return fmt.Errorf("cannot write in %s: %w; let this user read and write there, as with chmod g+rwx",
				dir, err)
		}
		if keptBySticky(path) {
			return fmt.Errorf("cannot remove %s, which is another user's; run chmod -t on its folder", path)
		}
	}
	return nil
}

// checkRemovable is checkWritable for a file that is most likely not there.
func checkRemovable(path string) error {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return checkWritable(path)
}

// keptBySticky reports whether a file is in a folder from which only its owner, or the folder's, may remove it.
func keptBySticky(path string) bool {
	var file, dir syscall.Stat_t
	if syscall.Lstat(path, &file) != nil || syscall.Stat(filepath.Dir(path), &dir) != nil {
		return false
	}
	user := os.Geteuid()
	return dir.Mode&syscall.S_ISVTX != 0 && user != 0 && user != int(file.Uid) && user != int(dir.Uid)
}
