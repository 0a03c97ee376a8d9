package nix

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"path"
	"strings"
)

// Hasher computes a tree's [Archive] from its entries, without keeping them.
//
// Entries must come depth first, each folder's in the order of their names' bytes,
// with clean relative paths and without the top folder itself.
type Hasher struct {
	sum   hash.Hash
	size  int64
	depth int // of open folders below the top one
	buf   []byte
}

// NewHasher starts with an empty top folder.
func NewHasher() *Hasher {
	h := newHasher()
	h.words("directory")
	return h
}

func newHasher() *Hasher {
	h := &Hasher{sum: sha256.New(), buf: make([]byte, 64<<10)}
	h.words("nix-archive-1", "(", "type")
	return h
}

// Add adds a folder, symbolic link or regular file.
func (h *Hasher) Add(entry *tar.Header, content io.Reader) error {
	h.closeTo(strings.Count(entry.Name, "/"))
	_, name := path.Split(entry.Name)
	h.words("entry", "(", "name", name, "node", "(", "type")
	switch entry.Typeflag {
	case tar.TypeDir:
		h.words("directory")
		h.depth++
		return nil
	case tar.TypeSymlink:
		h.words("symlink", "target", entry.Linkname)
	default:
		if err := h.regular(entry, content); err != nil {
			return err
		}
	}
	h.words(")", ")")
	return nil
}

func (h *Hasher) regular(entry *tar.Header, content io.Reader) error {
	h.words("regular")
	if entry.Mode&0o100 != 0 {
		h.words("executable", "")
	}
	h.words("contents")
	h.length(entry.Size)
	n, err := io.CopyBuffer(h.sum, io.LimitReader(content, entry.Size), h.buf)
	if err != nil {
		return err
	}
	if n != entry.Size {
		return fmt.Errorf("%s changed while it was read", entry.Name)
	}
	h.pad(entry.Size)
	return nil
}

// HashFile is the [Archive] of a regular file on its own.
func HashFile(entry *tar.Header, content io.Reader) (Archive, error) {
	h := newHasher()
	if err := h.regular(entry, content); err != nil {
		return Archive{}, err
	}
	return h.Sum(), nil
}

// Sum ends the tree.
func (h *Hasher) Sum() Archive {
	h.closeTo(0)
	h.words(")")
	return Archive{Hash(h.sum.Sum(nil)), h.size}
}

func (h *Hasher) closeTo(depth int) {
	for ; h.depth > depth; h.depth-- {
		h.words(")", ")")
	}
}

// words writes strings as Nix does: a 64-bit length, the bytes, zeros up to a multiple of eight.
func (h *Hasher) words(words ...string) {
	for _, w := range words {
		h.length(int64(len(w)))
		h.sum.Write(append(h.buf[:0], w...))
		h.pad(int64(len(w)))
	}
}

func (h *Hasher) length(n int64) {
	h.sum.Write(binary.LittleEndian.AppendUint64(h.buf[:0], uint64(n)))
	h.size += 8 + n
}

func (h *Hasher) pad(n int64) {
	zeros := h.buf[:(8-n%8)%8]
	clear(zeros)
	h.sum.Write(zeros)
	h.size += int64(len(zeros))
}
