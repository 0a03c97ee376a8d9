package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

// tooLargeError is a tree past one of its limits.
type tooLargeError string

func (e tooLargeError) Error() string { return string(e) }

func (s *Store) maxTreeBytes() int64 { return min(s.opts.MaxBytes, MaxTreeBytes) }

// maxNameBytes bounds the memory that a tree's paths can take.
const maxNameBytes = 48 << 20

// meter refuses a tree as soon as it passes a limit, before the entry that does so is written.
type meter struct {
	maxBytes              int64
	bytes, entries, names int64
}

func (m *meter) count(name string, size int64) error {
	m.entries++
	m.names += int64(len(name))
	m.bytes += quotas.Cost(min(size, m.maxBytes+1))
	var why string
	switch {
	case m.bytes > m.maxBytes && m.maxBytes < MaxTreeBytes:
		why = fmt.Sprintf("the source unpacks to more than %s; raise eval.inputsMax", humanize.IBytes(uint64(m.maxBytes)))
	case m.bytes > m.maxBytes:
		why = "the source unpacks to more than the limit of " + humanize.IBytes(MaxTreeBytes)
	case m.entries > MaxTreeEntries:
		why = fmt.Sprintf("the source has more than the limit of %s files and folders", humanize.Comma(MaxTreeEntries))
	case len(name) > MaxPathBytes || m.names > maxNameBytes:
		why = fmt.Sprintf("the source's paths are over the limit of %d bytes each, or %s in all", MaxPathBytes, humanize.IBytes(maxNameBytes))
	default:
		return nil
	}
	return fault.Limit.Wrap(tooLargeError(why))
}

// build has fill write a new tree, and files it under its hash. If want is set, no other hash is kept.
func (s *Store) build(ctx context.Context, what string, want *nix.Hash, fill func(*unpacker) error) (*Tree, error) {
	draft, err := s.budget.NewDraft(ctx)
	if err != nil {
		return nil, err
	}
	defer draft.Discard()
	u := &unpacker{
		dir:     filepath.Join(draft.Path(), treeDir),
		folders: map[string]bool{".": true},
		meter:   meter{maxBytes: s.maxTreeBytes(), bytes: 2 * quotas.Cost(0)},
		buf:     make([]byte, 128<<10),
		charge: func(m meter) error {
			if m.entries%512 == 1 {
				progress.Sayf(ctx, "unpack %s: %s files, %s", what, humanize.Comma(m.entries), humanize.IBytes(uint64(m.bytes)))
			}
			return explainFull(draft.Reserve(ctx, m.bytes))
		},
	}
	if err := os.Mkdir(u.dir, 0o755); err != nil {
		return nil, err
	}
	if err := fill(u); err != nil {
		return nil, err
	}
	progress.Sayf(ctx, "hash %s", what)
	synced := make(chan error, 1)
	go func() { synced <- draft.Sync() }()
	archive, err := hashDir(ctx, u.dir)
	if err := errors.Join(err, <-synced); err != nil {
		return nil, err
	}
	if want != nil && archive.Hash != *want {
		return nil, ErrMismatch
	}
	lease, err := s.budget.Hold(ctx, archive.Hash.Base32())
	if err != nil {
		return nil, err
	}
	if err := draft.Publish(ctx, lease, u.meter.bytes); err != nil {
		lease.Release()
		return nil, explainFull(err)
	}
	return &Tree{record{Archive: archive}, lease}, nil
}

func hashDir(ctx context.Context, dir string) (nix.Archive, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nix.Archive{}, err
	}
	defer root.Close()
	hasher := nix.NewHasher()
	_, err = walk(ctx, root, nil, hasher.Add)
	return hasher.Sum(), err
}

// unpacker writes a stranger's entries into dir and nowhere else. Nothing is
// ever overwritten, and every parent is a folder that it made itself, so no
// write can pass through a link.
type unpacker struct {
	dir     string
	folders map[string]bool
	meter   meter
	charge  func(meter) error
	buf     []byte
}

func (u *unpacker) addAll(r *tar.Reader) error {
	for {
		entry, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && entry.Typeflag != tar.TypeXGlobalHeader {
			err = u.add(entry, r)
		}
		if err != nil {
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
	if entry.Typeflag == tar.TypeDir {
		err = u.folder(name)
	} else if err = u.folder(path.Dir(name)); err == nil {
		err = u.leaf(name, entry, content)
	}
	if errors.Is(err, os.ErrExist) {
		return fault.BadRequest.Errorf("the source has two entries at or above %.200q", name)
	}
	return err
}

func (u *unpacker) admit(name string, size int64) error {
	if err := u.meter.count(name, size); err != nil {
		return err
	}
	return u.charge(u.meter)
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
	return fault.BadRequest.Errorf("%.200q is not a file, folder or symbolic link, so Nix cannot take it; remove it", name)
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

// stripTop makes a lone top-level folder the tree, as Nix does with tarballs.
func (u *unpacker) stripTop() error {
	entries, err := os.ReadDir(u.dir)
	if err != nil || len(entries) != 1 || !entries[0].IsDir() {
		return err
	}
	u.meter.bytes -= quotas.Cost(0)
	wrapper := u.dir + ".top"
	return errors.Join(os.Rename(u.dir, wrapper), os.Rename(filepath.Join(wrapper, entries[0].Name()), u.dir), os.Remove(wrapper))
}
