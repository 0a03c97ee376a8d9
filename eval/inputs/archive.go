package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
)

// reading is one way to read an archive, and what came of it. Versions of Nix differ in their ways.
type reading struct {
	want     *nix.Hash // with none, the archive is read as Nix 2.34 does
	namedZip bool      // the URL's path ends in .zip
	// inOrder makes each entry replace any earlier one of its name. In Nix 2.34 only a regular file does.
	inOrder bool

	newest  int64 // the time of the newest entry
	repeats bool  // a name came twice, so inOrder may matter
}

// archive unpacks a tar or zip archive.
func (u *unpacker) archive(ctx context.Context, r io.Reader, how *reading) error {
	stream, layers, err := decompress(ctx, r, u.meter)
	if err != nil {
		return err
	}
	if startsWith(stream, zipEntryMagic) || startsWith(stream, emptyZipMagic) {
		// Nix reads any other zip file as a stream, which has no modes.
		return u.zip(ctx, stream, how.namedZip && layers == 0, how)
	}
	x := newExtraction(u, how)
	if err := x.tar(tar.NewReader(stream)); err != nil {
		return err
	}
	return x.finish(ctx)
}

// extraction is the rules by which Nix reads the entries of a tarball. They are laxer than a git tree's.
type extraction struct {
	*reading
	u         *unpacker
	seen      meter // of every entry, even one that creates nothing or is replaced
	leaves    map[string]bool
	hardLinks []tar.Header
}

func newExtraction(u *unpacker, how *reading) *extraction {
	return &extraction{reading: how, u: u, seen: meter{maxBytes: u.meter.maxBytes}, leaves: map[string]bool{}}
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
		case errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF):
			return fault.BadRequest.Errorf("it is cut short, or is not a zip file, nor a tar archive " +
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
	if err := x.seen.count(entry.Name, max(entry.Size, 0)); err != nil {
		return err
	}
	if x.want == nil && strings.Contains(strings.ToLower("/"+entry.Name+"/"), "/.git/") {
		return fault.BadRequest.Errorf(
			"it holds %.200q, and Nix takes no .git in a tarball; pack it without", entry.Name)
	}
	x.newest = max(x.newest, entry.ModTime.Unix())
	switch entry.Typeflag {
	case tar.TypeDir:
		return x.u.add(entry, content)
	case tar.TypeLink:
		link := tar.Header{Typeflag: tar.TypeLink, Name: entry.Name, Linkname: inside(entry.Linkname)}
		if x.inOrder {
			return x.leaf(&link, nil)
		}
		x.hardLinks = append(x.hardLinks, link) // made last, so one may come before its target
		return x.seen.name(link.Linkname)
	}
	return x.leaf(entry, content)
}

func (x *extraction) leaf(entry *tar.Header, content io.Reader) error {
	isHardLink := entry.Typeflag == tar.TypeLink
	if isHardLink && !x.leaves[entry.Linkname] {
		return fault.BadRequest.Errorf("the source has a hard link, %.200q, to no file of its own", entry.Name)
	}
	if isHardLink && entry.Linkname == entry.Name {
		return nil // tar writes this for a file that it was given twice
	}
	if x.leaves[entry.Name] {
		x.repeats = true
		if !x.inOrder && (isHardLink || entry.Typeflag == tar.TypeSymlink) {
			return nil
		}
		if err := x.u.remove(entry.Name); err != nil {
			return err
		}
	}
	x.leaves[entry.Name] = true
	return x.u.add(entry, content)
}

func (x *extraction) finish(ctx context.Context) error {
	for _, link := range x.hardLinks {
		if err := x.leaf(&link, nil); err != nil {
			return err
		}
	}
	top, err := x.u.loneEntry()
	switch {
	case top == nil:
		return err
	case top.IsDir():
		return x.u.promote(top.Name())
	case x.want == nil || top.Type() == fs.ModeSymlink:
		return nil
	}
	// Older versions of Nix take a lone file as the tree, where newer ones keep the folder around it.
	alone, err := hashTree(ctx, filepath.Join(x.u.dir, top.Name()))
	if err != nil || alone.Hash != *x.want {
		return err
	}
	return x.u.promote(top.Name())
}
