package inputs

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"genie/quotas"
)

// relative is a prepared tree that a new one probably resembles. A new file that has the name, mode and bytes of
// one of its own becomes a hard link to that. Every byte is compared, so a damaged file is never passed on.
type relative struct {
	lease        *quotas.Lease
	folders      cursor
	ours, theirs []byte // buffers for the comparison
}

// shareWith makes the tree under key the unpacker's relative, if it is still there. A key of "" is no tree.
func (u *unpacker) shareWith(ctx context.Context, key string) error {
	if key == "" {
		return nil
	}
	lease, err := u.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	entry, err := u.draft.Share(ctx, lease)
	if err != nil {
		lease.Release()
		if errors.Is(err, quotas.ErrNotFound) {
			return nil
		}
		return explainFull(err)
	}
	u.relative = &relative{
		lease: lease, folders: cursor{top: entry}, ours: make([]byte, len(u.buf)), theirs: make([]byte, len(u.buf)),
	}
	return nil
}

// stopSharing allows the relative's eviction, and reports whether there was one. The links that were made stay.
func (u *unpacker) stopSharing() bool {
	if u.relative == nil {
		return false
	}
	u.relative.folders.close()
	u.relative.lease.Release()
	u.relative = nil
	return true
}

// twin is a relative's open file that has a new file's name, length and mode.
type twin struct {
	descriptor
	folder int
	name   string
}

// twinOf finds none if anything is in the way, since a copy will always do.
func (r *relative) twinOf(name string, entry *tar.Header) (_ twin, found bool) {
	dir, name := path.Split(treeDir + "/" + name)
	folder, err := r.folders.moveTo(dir)
	if err != nil {
		return twin{}, false
	}
	fd, err := unix.Openat(folder, name, readFlags|unix.O_NOATIME, 0)
	if err != nil {
		return twin{}, false
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil || st.Size != entry.Size || !hasMode(st.Mode, modeOf(entry)) {
		_ = unix.Close(fd)
		return twin{}, false
	}
	return twin{descriptor(fd), folder, name}, true
}

// hasMode is true of a regular file that nobody may write. The umask may have taken the bits of others.
func hasMode(actual, wanted uint32) bool {
	const others = 0o055
	return actual&^others == unix.S_IFREG|wanted&^others
}

// compare reads content for as long as it is the twin's. again is the whole content once more.
func (r *relative) compare(t twin, content io.Reader, size int64) (same bool, again io.Reader, err error) {
	for done := int64(0); done < size; {
		n := min(size-done, int64(len(r.ours)))
		ours, theirs := r.ours[:n], r.theirs[:n]
		if _, err := io.ReadFull(content, ours); err != nil {
			return false, nil, fmt.Errorf("read %.200q: %w", t.name, err)
		}
		if _, err := io.ReadFull(t, theirs); err != nil || !bytes.Equal(ours, theirs) {
			return false, io.MultiReader(io.NewSectionReader(t, 0, done), bytes.NewReader(ours), content), nil
		}
		done += n
	}
	return true, io.NewSectionReader(t, 0, size), nil
}

// linkOrWrite adds a regular file that has been counted. A link takes no room from the quota.
func (u *unpacker) linkOrWrite(name, target string, entry *tar.Header, content io.Reader) error {
	if u.relative == nil {
		return u.write(target, entry, content)
	}
	if u.wrapped {
		_, name, _ = strings.Cut(name, "/")
	}
	t, found := u.relative.twinOf(name, entry)
	if !found {
		return u.write(target, entry, content)
	}
	defer unix.Close(int(t.descriptor))
	same, content, err := u.relative.compare(t, content, entry.Size)
	if err != nil {
		return err
	}
	// A file can have only so many links, and some file systems have none.
	if !same || unix.Linkat(t.folder, t.name, unix.AT_FDCWD, target, 0) != nil {
		return u.write(target, entry, content)
	}
	u.shared += quotas.Cost(entry.Size)
	return nil
}

// folderFlags open a folder, and no link to one, as a place for other names to start from.
const folderFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// cursor keeps the folders on one path open, so that the next path costs only where it differs. It follows no link.
type cursor struct {
	top   *os.File
	paths []string // each ends in a slash, and is one name longer than the one before
	fds   []int
}

// moveTo opens a folder whose clean path ends in a slash. The descriptor lasts until the next move.
func (c *cursor) moveTo(dir string) (fd int, err error) {
	for len(c.paths) > 0 && !strings.HasPrefix(dir, c.paths[len(c.paths)-1]) {
		c.up()
	}
	fd = int(c.top.Fd())
	reached := ""
	if last := len(c.paths) - 1; last >= 0 {
		fd, reached = c.fds[last], c.paths[last]
	}
	for reached != dir {
		name, _, _ := strings.Cut(dir[len(reached):], "/")
		fd, err = unix.Openat(fd, name, folderFlags, 0)
		if err != nil {
			return 0, err
		}
		reached = dir[:len(reached)+len(name)+1]
		c.paths, c.fds = append(c.paths, reached), append(c.fds, fd)
	}
	return fd, nil
}

func (c *cursor) up() {
	last := len(c.paths) - 1
	_ = unix.Close(c.fds[last])
	c.paths, c.fds = c.paths[:last], c.fds[:last]
}

func (c *cursor) close() {
	for len(c.paths) > 0 {
		c.up()
	}
	_ = c.top.Close()
}
