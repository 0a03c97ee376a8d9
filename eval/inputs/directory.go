package inputs

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"fmt"
	"hash"
	"io"
	"os"

	"genie/eval/nix"
	"genie/internal/progress"
)

// Directory prepares a copy of a folder as it is now, and returns the time of its newest
// entry. If only is not nil, just those files are taken. Links are copied, never followed.
//
// The copy takes the place of the folder's earlier ones, unless they are in use or have another origin too.
func (s *Store) Directory(ctx context.Context, dir *os.Root, only []string) (_ *Tree, newest int64, err error) {
	progress.Sayf(ctx, "hash %s", dir.Name())
	f, err := s.readFolder(ctx, dir, newFilter(only))
	if err != nil {
		return nil, 0, err
	}
	t, err := s.treeOf(ctx, f)
	if err != nil {
		return nil, 0, err
	}
	s.claim(ctx, t, f.owner)
	return t, f.newest, nil
}

// folder is what one reading of a folder on the host has found.
type folder struct {
	top     *os.Root
	only    filter
	owner   owner
	archive nix.Archive
	newest  int64
	digests map[string]digest
}

func (s *Store) readFolder(ctx context.Context, top *os.Root, only filter) (f folder, err error) {
	f = folder{top: top, only: only, owner: ownerAt(top.Name()), digests: make(map[string]digest, len(only))}
	meter := meter{maxBytes: s.maxTreeBytes()}
	hasher := nix.NewHasher()
	d := newDigester()
	f.newest, err = walk(ctx, top, only, func(entry *tar.Header, content io.Reader) (err error) {
		if err := meter.count(entry.Name, entry.Size); err != nil {
			return err
		}
		f.digests[entry.Name], err = d.digest(entry, content, hasher.Add)
		return err
	})
	f.archive = hasher.Sum()
	return f, err
}

// treeOf takes the cheapest way that is open: the tree is there, it can be had from an earlier one, or it is made anew.
func (s *Store) treeOf(ctx context.Context, f folder) (*Tree, error) {
	if t, err := s.hold(ctx, record{Archive: f.archive}); t != nil || err != nil {
		return t, err
	}
	if t, err := s.recycle(ctx, f); t != nil || err != nil {
		return t, err
	}
	if t, err := s.branch(ctx, f); t != nil || err != nil {
		return t, err
	}
	// The copy is hashed again, so a folder that changes meanwhile cannot be filed under the wrong hash.
	return s.build(ctx, f.top.Name(), nil, func(u *unpacker) error {
		_, err := walk(ctx, f.top, f.only, u.add)
		return err
	})
}

// digest covers all that a tree's hash does of one entry, but for its name.
type digest [sha256.Size]byte

// digester saves setting up a hash for each entry.
type digester struct {
	sum hash.Hash
	buf []byte
}

func newDigester() *digester { return &digester{sum: sha256.New(), buf: make([]byte, 64<<10)} }

// digest takes in the bytes that use reads, and no others.
func (d *digester) digest(entry *tar.Header, content io.Reader, use visitor) (digest, error) {
	d.sum.Reset()
	fmt.Fprintf(d.sum, "%c %o %s\x00", entry.Typeflag, modeOf(entry), entry.Linkname)
	err := use(entry, io.TeeReader(content, d.sum))
	return digest(d.sum.Sum(d.buf[:0])), err
}

// read is a [visitor] that only reads.
func (d *digester) read(entry *tar.Header, content io.Reader) error {
	// The struct hides ReadFrom, whose buffer is small.
	_, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, io.LimitReader(content, entry.Size), d.buf)
	return err
}
