package inputs

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// filter is a set of files and of the folders above them. Nil takes everything.
type filter map[string]bool

func newFilter(files []string) filter {
	if files == nil {
		return nil
	}
	f := filter{}
	for _, name := range files {
		for name != "." && name != "/" && !f[name] {
			f[name] = true
			name = path.Dir(name)
		}
	}
	return f
}

// visitor is given each entry of a tree, with its content if it is a regular file.
type visitor func(entry *tar.Header, content io.Reader) error

// walker reads each name relative to its open parent and follows no link, so a
// folder that is changed during the walk still cannot lead outside itself.
type walker struct {
	filter filter
	visit  visitor
	newest int64
}

// walk visits a tree in the order of a Nix archive, and returns its newest modification time.
func walk(ctx context.Context, top *os.Root, only filter, visit visitor) (int64, error) {
	dir, err := top.Open(".")
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	info, err := dir.Stat()
	if err != nil {
		return 0, err
	}
	w := walker{filter: only, visit: visit, newest: info.ModTime().Unix()}
	err = w.folder(ctx, dir, "")
	return w.newest, err
}

// walkPath is [walk] for all of a folder that only the worker writes.
func walkPath(ctx context.Context, dir string, visit visitor) error {
	top, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer top.Close()
	_, err = walk(ctx, top, nil, visit)
	return err
}

func (w *walker) folder(ctx context.Context, dir *os.File, prefix string) error {
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if w.filter == nil || w.filter[prefix+name] {
			if err := w.entry(ctx, int(dir.Fd()), name, prefix+name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) entry(ctx context.Context, dir int, name, full string) error {
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return fmt.Errorf("read %q: %w", full, err)
	}
	w.newest = max(w.newest, st.Mtim.Sec)
	kind := st.Mode & unix.S_IFMT
	if kind == unix.S_IFLNK {
		target := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(dir, name, target)
		if err != nil {
			return fmt.Errorf("read %q: %w", full, err)
		}
		return w.visit(&tar.Header{Typeflag: tar.TypeSymlink, Name: full, Linkname: string(target[:n])}, nil)
	}
	if kind != unix.S_IFDIR && kind != unix.S_IFREG {
		return unsupported(full)
	}
	fd, err := unix.Openat(dir, name, readFlags, 0)
	if err != nil {
		return fmt.Errorf("read %q: %w", full, err)
	}
	if kind == unix.S_IFREG {
		defer unix.Close(fd)
		file := &tar.Header{Typeflag: tar.TypeReg, Name: full, Size: st.Size, Mode: int64(st.Mode)}
		return w.visit(file, descriptor(fd))
	}
	sub := os.NewFile(uintptr(fd), full)
	defer sub.Close()
	if err := w.visit(&tar.Header{Typeflag: tar.TypeDir, Name: full}, nil); err != nil {
		return err
	}
	return w.folder(ctx, sub, full+"/")
}

// readFlags do not block, in case a file has just become a pipe.
const readFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_CLOEXEC

// descriptor reads a regular file with none of os.File's set-up, which would double the cost of a small one.
type descriptor int

func (fd descriptor) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	if n == 0 && len(p) > 0 {
		return 0, io.EOF
	}
	return max(n, 0), err
}

func (fd descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(fd), p, offset)
	if err == nil && n < len(p) {
		return n, io.ErrUnexpectedEOF
	}
	return max(n, 0), err
}

// readTwice gives two readers of a file that a walk has opened. One that fits in buf is read only once.
func readTwice(content io.Reader, size int64, buf []byte) (once, again io.Reader, err error) {
	if fd, isOpen := content.(descriptor); isOpen && size > int64(len(buf)) {
		return fd, io.NewSectionReader(fd, 0, size), nil
	}
	_, err = io.ReadFull(content, buf[:size])
	return bytes.NewReader(buf[:size]), bytes.NewReader(buf[:size]), err
}
