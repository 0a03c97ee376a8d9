package mirrors

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// adoptScript makes the files here a shallow checkout of the commit $1 from $2. git writes only .git.
const adoptScript = `git init -q
echo "$1" >.git/shallow
echo "$1" | git pack-objects -q --revs .git/objects/pack/pack >/dev/null
unset GIT_ALTERNATE_OBJECT_DIRECTORIES
git update-ref --no-deref HEAD "$1"
git reset -q
git remote add origin "$2"`

// CheckOut makes dest a checkout of a commit whose files are given, whole or not at all.
func (s *Store) CheckOut(ctx context.Context, r Remote, id string, files fs.FS, dest string) error {
	m, err := s.Lease(ctx, r)
	if err != nil {
		return err
	}
	defer m.Release()
	if _, err := m.Commit(ctx, id, false); err != nil {
		return err
	}
	d, err := s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := os.CopyFS(d.Path(), files); err != nil {
		return err
	}
	run := m.local("check out")
	run.env = []string{m.borrowed()}
	run.script = adoptScript
	run.args = []string{id, r.String()}
	if err := s.git(ctx, s.inDraft(run, d)); err != nil {
		return err
	}
	err = os.Rename(d.Path(), dest)
	if errors.Is(err, syscall.EXDEV) {
		return copyAcross(d.Path(), dest)
	}
	return err
}

// copyAcross brings a folder to another file system. The copy's name is fixed, so that a
// second attempt clears what a crash has left of the first.
func copyAcross(from, dest string) error {
	partial := filepath.Join(filepath.Dir(dest), "."+filepath.Base(dest)+".partial")
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	if err := os.CopyFS(partial, os.DirFS(from)); err != nil {
		return err
	}
	return os.Rename(partial, dest)
}
