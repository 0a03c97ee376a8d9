package inputs

import (
	"archive/tar"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/quotas"
)

// unpacker writes a stranger's entries into dir and nowhere else. Nothing is
// ever overwritten, and every parent is a folder that it made itself, so no
// write can pass through a link.
type unpacker struct {
	budget   *quotas.Budget
	draft    *quotas.Draft
	dir      string
	folders  map[string]bool
	meter    meter // of the whole tree
	charge   func() error
	buf      []byte
	spooled  int64       // what the draft holds beside the tree
	relative *relative   // nil if there is none
	shared   int64       // of the meter's bytes, those of hard links, which take no room
	hashed   nix.Archive // set only by what has hashed the whole tree while it made it
	wrapped  bool        // the names probably start with a folder that will be dropped, as a tarball's do
}

// ownBytes is what the tree adds to the disk.
func (u *unpacker) ownBytes() int64 { return max(u.meter.bytes-u.shared, 0) }

func (u *unpacker) addAll(r *tar.Reader) error {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeXGlobalHeader {
			continue
		}
		if err := u.add(entry, r); err != nil {
			return err
		}
	}
}

func cleanName(name string) (string, error) {
	if path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		return "", fault.BadRequest.Errorf("the source has an entry, %.200q, that points outside it", name)
	}
	return path.Clean(name), nil
}

func (u *unpacker) add(entry *tar.Header, content io.Reader) error {
	name, err := cleanName(entry.Name)
	if err != nil {
		return err
	}
	err = u.create(name, entry, content)
	switch {
	case errors.Is(err, os.ErrExist):
		return fault.BadRequest.Errorf("the source has two entries at or above %.200q", name)
	case errors.Is(err, unix.ENAMETOOLONG):
		return fault.BadRequest.Errorf("the name or target of %.200q is too long for a file system; shorten it", name)
	}
	return err
}

func (u *unpacker) create(name string, entry *tar.Header, content io.Reader) error {
	if entry.Typeflag == tar.TypeDir {
		return u.folder(name)
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	return u.leaf(name, entry, content)
}

func (u *unpacker) admit(name string, size int64) error {
	if err := u.meter.count(name, size); err != nil {
		return err
	}
	return u.charge()
}

func (u *unpacker) folder(name string) error {
	if u.folders[name] {
		return nil
	}
	if err := u.admit(name, 0); err != nil {
		return err
	}
	if err := u.folder(path.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(u.dir, name), 0o755); err != nil {
		return err
	}
	// A copy, since name may be a slice of a much longer header.
	u.folders[strings.Clone(name)] = true
	return nil
}

func (u *unpacker) leaf(name string, entry *tar.Header, content io.Reader) error {
	target := filepath.Join(u.dir, name)
	switch entry.Typeflag {
	case tar.TypeSymlink:
		if entry.Linkname == "" {
			return fault.BadRequest.Errorf("the source has a symbolic link, %.200q, with no target; remove it", name)
		}
		if err := u.admit(name, 0); err != nil {
			return err
		}
		return os.Symlink(entry.Linkname, target)
	case tar.TypeLink:
		original, err := cleanName(entry.Linkname)
		if err != nil || !u.folders[path.Dir(original)] {
			return fault.BadRequest.Errorf("the source has a hard link, %.200q, that points outside it", name)
		}
		return u.hardLink(name, filepath.Join(u.dir, original), target)
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := u.meter.count(name, entry.Size); err != nil {
			return err
		}
		return u.linkOrWrite(name, target, entry, content)
	}
	return unsupported(name)
}

func (u *unpacker) hardLink(name, original, target string) error {
	info, err := os.Lstat(original)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		if err := u.admit(name, 0); err != nil {
			return err
		}
		return os.Link(original, target)
	}
	// The tree's limits count it in full, since it is hashed in full.
	if err := u.meter.count(name, info.Size()); err != nil {
		return err
	}
	err = os.Link(original, target)
	if err == nil {
		u.shared += quotas.Cost(info.Size())
	}
	if !errors.Is(err, unix.EMLINK) {
		return err
	}
	// Other trees may have used up the file's links.
	f, err := os.Open(original)
	if err != nil {
		return err
	}
	defer f.Close()
	return u.write(target, &tar.Header{Size: info.Size(), Mode: int64(info.Mode().Perm())}, f)
}

func unsupported(name string) error {
	return fault.BadRequest.Errorf(
		"%.200q is not a file, folder or symbolic link, so Nix cannot take it; remove it", name)
}

// modeOf is the mode of a prepared file, which is never written again.
func modeOf(entry *tar.Header) uint32 {
	if entry.Mode&0o100 != 0 {
		return 0o555
	}
	return 0o444
}

// write makes a regular file that has been counted.
func (u *unpacker) write(target string, entry *tar.Header, content io.Reader) error {
	if err := u.charge(); err != nil {
		return err
	}
	// Not os.OpenFile, which spends four more system calls on each file to offer it to the poller.
	fd, err := unix.Open(target, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, modeOf(entry))
	if err != nil {
		return &os.PathError{Op: "create", Path: target, Err: err}
	}
	f := os.NewFile(uintptr(fd), target)
	// The struct hides ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, io.LimitReader(content, entry.Size), u.buf)
	return errors.Join(err, f.Close())
}

// remove takes back a file, link or empty folder. Its parents are the tree's own folders.
func (u *unpacker) remove(name string) error {
	target := filepath.Join(u.dir, name)
	var st unix.Stat_t
	if err := unix.Lstat(target, &st); err != nil {
		return &os.PathError{Op: "remove", Path: target, Err: err}
	}
	isRegular := st.Mode&unix.S_IFMT == unix.S_IFREG
	cost := quotas.Cost(0)
	if isRegular {
		cost = quotas.Cost(st.Size)
	}
	u.meter.bytes -= cost
	if isRegular && st.Nlink > 1 {
		u.shared -= cost // so nothing is freed
	}
	return os.Remove(target)
}

// loneEntry returns nil unless the tree's top folder has exactly one entry.
func (u *unpacker) loneEntry() (os.DirEntry, error) {
	entries, err := os.ReadDir(u.dir)
	if err != nil || len(entries) != 1 {
		return nil, err
	}
	return entries[0], nil
}

// promote makes the top folder's only entry the tree. Nothing can be added afterwards.
func (u *unpacker) promote(name string) error {
	u.meter.bytes -= quotas.Cost(0)
	wrapper := u.dir + ".top"
	if err := os.Rename(u.dir, wrapper); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(wrapper, name), u.dir); err != nil {
		return err
	}
	return os.Remove(wrapper)
}
