package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
)

// archive unpacks a download as the newest Nix does, and returns the time of its newest entry. If
// that does not give the wanted hash, it tries what other versions of Nix make of the same archive.
func (u *unpacker) archive(ctx context.Context, r io.Reader, namedZip bool, want *nix.Hash) (newest int64, err error) {
	stream, layers, err := decompress(ctx, r, u.meter)
	if err != nil {
		return 0, err
	}
	if startsWith(stream, zipEntryMagic) || startsWith(stream, emptyZipMagic) {
		// Nix reads any other zip file as a stream, which has no modes.
		return u.zip(ctx, stream, namedZip && layers == 0, want)
	}
	x := newExtraction(u)
	if err := x.tar(tar.NewReader(stream)); err != nil {
		return 0, err
	}
	return x.newest, x.finish(ctx, want)
}

// extraction is the rules by which Nix reads the entries of a tarball. They are laxer than a git tree's.
type extraction struct {
	u         *unpacker
	seen      meter // of every entry, even one that creates nothing
	leaves    map[string]bool
	hardLinks []tar.Header
	newest    int64
}

func newExtraction(u *unpacker) *extraction {
	return &extraction{u: u, seen: meter{maxBytes: u.meter.maxBytes}, leaves: map[string]bool{}}
}

// The kinds of entry that GNU tar has, and archive/tar has no name for.
const (
	typeGNUDumpDir = 'D'
	typeGNULabel   = 'V'
)

func (x *extraction) tar(r *tar.Reader) error {
	for {
		entry, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, tar.ErrHeader):
			return fault.BadRequest.Errorf("it is not a zip file, nor a sound tar archive " +
				"that is plain or compressed with gzip, xz, zstd or bzip2; check the URL")
		case err != nil:
			return err
		}
		switch entry.Typeflag {
		case tar.TypeXGlobalHeader, typeGNULabel:
			continue
		case typeGNUDumpDir:
			entry.Typeflag = tar.TypeDir
		case tar.TypeReg, tar.TypeCont:
			entry.Typeflag = tar.TypeReg
			if strings.HasSuffix(entry.Name, "/") {
				entry.Typeflag = tar.TypeDir
			}
		}
		if err := x.add(entry, r); err != nil {
			return err
		}
	}
}

// inside reads any name as one within the archive: neither a leading slash nor .. leaves it.
// The result is a copy, since name may be a slice of a much longer header.
func inside(name string) string { return strings.Clone(path.Join(".", path.Clean("/"+name))) }

func (x *extraction) add(entry *tar.Header, content io.Reader) error {
	entry.Name = inside(entry.Name)
	if err := x.seen.count(entry.Name, 0); err != nil {
		return err
	}
	x.newest = max(x.newest, entry.ModTime.Unix())
	switch entry.Typeflag {
	case tar.TypeDir:
		return x.u.add(entry, content)
	case tar.TypeLink:
		link := tar.Header{Typeflag: tar.TypeLink, Name: entry.Name, Linkname: inside(entry.Linkname)}
		x.hardLinks = append(x.hardLinks, link)
		return x.seen.name(link.Linkname)
	}
	// The later entry wins. The earlier one's parents are folders that the unpacker made.
	if x.leaves[entry.Name] {
		if err := os.Remove(filepath.Join(x.u.dir, entry.Name)); err != nil {
			return err
		}
	}
	x.leaves[entry.Name] = true
	return x.u.add(entry, content)
}

// link makes the hard links last, as Nix does. So one may come before its target, and replaces nothing.
func (x *extraction) link() error {
	for _, link := range x.hardLinks {
		if x.leaves[link.Name] {
			continue
		}
		if !x.leaves[link.Linkname] {
			return fault.BadRequest.Errorf("the source has a hard link, %.200q, to no file of its own", link.Name)
		}
		if err := x.u.add(&link, nil); err != nil {
			return err
		}
		x.leaves[link.Name] = true
	}
	return nil
}

func (x *extraction) finish(ctx context.Context, want *nix.Hash) error {
	if err := x.link(); err != nil {
		return err
	}
	top, err := x.u.loneEntry()
	switch {
	case top == nil:
		return err
	case top.IsDir():
		return x.u.promote(top.Name())
	case want == nil || top.Type() == fs.ModeSymlink:
		return nil
	}
	// Older versions of Nix take a lone file as the tree, where newer ones keep the folder around it.
	alone, err := hashTree(ctx, filepath.Join(x.u.dir, top.Name()))
	if err != nil || alone.Hash != *want {
		return err
	}
	return x.u.promote(top.Name())
}
