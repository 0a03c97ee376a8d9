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

	"genie/internal/fault"
	"genie/quotas"
)

// unpacker writes a stranger's entries into dir and nowhere else. Nothing is
// ever overwritten, and every parent is a folder that it made itself, so no
// write can pass through a link.
type unpacker struct {
	dir     string
	folders map[string]bool
	meter   meter
	charge  func(meter) error
	buf     []byte
	spooled int64 // what the draft holds beside the tree
}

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
	return u.reserve()
}

func (u *unpacker) reserve() error {
	all := u.meter
	all.bytes += u.spooled
	return u.charge(all)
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
		info, err := os.Lstat(filepath.Join(u.dir, original))
		if err != nil {
			return err
		}
		// Charged in full, since it is hashed in full.
		if err := u.admit(name, info.Size()); err != nil {
			return err
		}
		return os.Link(filepath.Join(u.dir, original), target)
	case tar.TypeReg, tar.TypeGNUSparse:
		if err := u.admit(name, entry.Size); err != nil {
			return err
		}
		return u.file(target, entry, content)
	}
	return unsupported(name)
}

func unsupported(name string) error {
	return fault.BadRequest.Errorf(
		"%.200q is not a file, folder or symbolic link, so Nix cannot take it; remove it", name)
}

func (u *unpacker) file(target string, entry *tar.Header, content io.Reader) error {
	mode := uint32(0o444)
	if entry.Mode&0o100 != 0 {
		mode = 0o555
	}
	// Not os.OpenFile, which spends four more system calls on each file to offer it to the poller.
	fd, err := unix.Open(target, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return &os.PathError{Op: "create", Path: target, Err: err}
	}
	f := os.NewFile(uintptr(fd), target)
	// The struct hides ReadFrom, which would allocate a buffer for each file.
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, io.LimitReader(content, entry.Size), u.buf)
	return errors.Join(err, f.Close())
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
