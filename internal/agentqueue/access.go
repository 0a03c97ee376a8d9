package agentqueue

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"genie/internal/durable"
)

// Make makes a folder if it is missing. It gets the mode, group and owner of pending/, so that the bot can use it.
func (q Queue) Make(folder Folder) error {
	dir, err := q.open(folder)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	pending, err := os.Lstat(q.Dir(Pending))
	if err != nil {
		return err
	}
	if err := makeLike(dir, pending); err != nil {
		return fmt.Errorf("%w; make %s with the owner, group and mode of %s", err, dir, q.Dir(Pending))
	}
	return durable.SyncDir(string(q))
}

func makeLike(dir string, model fs.FileInfo) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	// The bot can put a link in the folder's place, so it is changed only through a descriptor.
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := copyAccess(f, model, model.Mode()&(fs.ModePerm|fs.ModeSetgid|fs.ModeSticky)); err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	return nil
}

// copyAccess gives f a mode, the model's group and, if this user may give files away, the model's owner.
func copyAccess(f *os.File, model fs.FileInfo, mode fs.FileMode) error {
	ids, ok := model.Sys().(*syscall.Stat_t)
	if !ok {
		return fmt.Errorf("%s has no owner", model.Name())
	}
	err := f.Chown(int(ids.Uid), int(ids.Gid))
	if err != nil {
		err = f.Chown(-1, int(ids.Gid))
	}
	// Without the group, the bot would lose what the group may do and others may not.
	group, others := mode>>3&0o7, mode&0o7
	needed := fs.FileMode(0o4) // a file is replaced, and never written to
	if model.IsDir() {
		needed = 0o7
	}
	if err != nil && group&^others&needed != 0 {
		return fmt.Errorf("this user must be in the group %d, which %s has: %w", ids.Gid, model.Name(), err)
	}
	return f.Chmod(mode)
}

// CheckCopy makes sure that a pending candidate's group and mode can be kept in another folder.
func (q Queue) CheckCopy(id string, to Folder) error {
	model, err := os.Lstat(q.Path(Pending, id))
	if err != nil {
		return err
	}
	f, err := os.CreateTemp(q.Dir(to), ".trial-")
	if err != nil {
		return err
	}
	err = copyAccess(f, model, model.Mode().Perm())
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

// writeLike replaces a file, whole or not at all, with one that is open to the same users as the model. It keeps the
// model's time too, which is the place in the queue of a candidate with no createdAt.
func writeLike(path string, data []byte, model fs.FileInfo) error {
	dir := filepath.Dir(path)
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer f.Cleanup() //nolint:errcheck // a draft that stays is no candidate, by its name
	if _, err := f.Write(data); err != nil {
		return err
	}
	modified := syscall.NsecToTimeval(model.ModTime().UnixNano())
	if err := syscall.Futimes(int(f.Fd()), []syscall.Timeval{modified, modified}); err != nil {
		return fmt.Errorf("set the time of %s: %w", path, err)
	}
	if err := copyAccess(f.File, model, model.Mode().Perm()); err != nil {
		return err
	}
	if err := f.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return durable.SyncDir(dir)
}
