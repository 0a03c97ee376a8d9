package inputs

import (
	"archive/tar"
	"archive/zip"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/internal/fault"
)

const (
	zipEntryMagic = "PK\x03\x04"
	emptyZipMagic = "PK\x05\x06"
	zipBzip2      = 12

	// maxZipListBytes bounds the central directory, which is held in memory. 90,000 long names take 15 MiB.
	maxZipListBytes = 32 << 20
)

// zip unpacks a zip file. Whether Nix sees its modes, and so its links and programs, depends on
// Nix's version and on the URL. If the likely way does not give the wanted hash, the other is tried.
func (u *unpacker) zip(ctx context.Context, stream io.Reader, withModes bool, how *reading) error {
	// A zip file is read from its end. The copy has no name, so it is never published.
	spool, err := os.Create(u.dir + ".zip")
	if err != nil {
		return err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	size, err := u.spool(spool, stream)
	if err != nil {
		return err
	}
	empty := u.meter
	files, err := listZip(spool, size, empty)
	if err != nil {
		return err
	}
	err = newExtraction(u, how).zip(ctx, files, withModes)
	if err != nil || how.want == nil || !slices.ContainsFunc(files, modeMatters) {
		return err
	}
	likely, err := hashTree(ctx, u.dir)
	if err != nil || likely.Hash == *how.want {
		return err
	}
	if err := u.restart(empty); err != nil {
		return err
	}
	if err := newExtraction(u, how).zip(ctx, files, !withModes); err != nil {
		return err
	}
	other, err := hashTree(ctx, u.dir)
	if err != nil || other.Hash == *how.want {
		return err
	}
	return &MismatchError{Want: *how.want, Got: likely.Hash}
}

// restart throws away what has been unpacked.
func (u *unpacker) restart(empty meter) error {
	u.meter = empty
	u.shared = 0
	u.folders = map[string]bool{".": true}
	if err := os.RemoveAll(u.dir); err != nil {
		return err
	}
	return os.Mkdir(u.dir, 0o755)
}

// listReader stops archive/zip from reading a central directory of any length into memory.
type listReader struct {
	io.ReaderAt
	listed bool
	read   int
}

func (r *listReader) ReadAt(p []byte, offset int64) (int, error) {
	r.read += len(p)
	if !r.listed && r.read > maxZipListBytes {
		return 0, tooLarge("the zip file's list of entries is over the limit of " + humanize.IBytes(maxZipListBytes))
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// listZip returns the entries in the order in which they lie. It refuses a bomb before any of it is inflated.
func listZip(spool io.ReaderAt, size int64, m meter) ([]*zip.File, error) {
	list := &listReader{ReaderAt: spool}
	r, err := zip.NewReader(list, size)
	if err != nil {
		return nil, explainZip(err)
	}
	list.listed = true
	r.RegisterDecompressor(zipBzip2, func(r io.Reader) io.ReadCloser { return io.NopCloser(bzip2.NewReader(r)) })
	offsets := map[*zip.File]int64{}
	unclaimed := uint64(size)
	for _, f := range r.File {
		if err := m.count(f.Name, int64(min(f.UncompressedSize64, MaxTreeBytes+1))); err != nil {
			return nil, err
		}
		if f.CompressedSize64 > unclaimed {
			return nil, fault.BadRequest.Errorf("the zip file's entries overlap; pack it again")
		}
		unclaimed -= f.CompressedSize64
		offsets[f], err = f.DataOffset()
		if err != nil {
			return nil, explainZip(err)
		}
	}
	slices.SortStableFunc(r.File, func(a, b *zip.File) int { return cmp.Compare(offsets[a], offsets[b]) })
	return r.File, nil
}

func explainZip(err error) error {
	switch {
	case errors.Is(err, zip.ErrAlgorithm):
		return fault.BadRequest.Errorf("the zip file is compressed with neither deflate nor bzip2; pack it again")
	case errors.Is(err, zip.ErrFormat), errors.Is(err, zip.ErrChecksum),
		errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return fault.BadRequest.Errorf("the zip file is damaged (%w); pack it again", err)
	}
	return err
}

func (x *extraction) zip(ctx context.Context, files []*zip.File, withModes bool) error {
	for _, f := range files {
		if err := x.addZipped(ctx, f, withModes); err != nil {
			return explainZip(err)
		}
	}
	return x.finish(ctx)
}

func (x *extraction) addZipped(ctx context.Context, f *zip.File, withModes bool) error {
	const (
		encrypted = 1
		utf8Name  = 1 << 11
	)
	if f.Flags&encrypted != 0 {
		return fault.BadRequest.Errorf("the zip file is encrypted; pack it with no password")
	}
	entry := zipHeader(f, withModes)
	if x.want == nil && f.Flags&utf8Name != 0 && !isASCII(f.Name) {
		return fault.BadRequest.Errorf(
			"the zip file marks %.200q as UTF-8, and Nix cannot read such a name; use a tar archive", f.Name)
	}
	if entry.Typeflag == tar.TypeDir {
		return x.add(entry, nil)
	}
	opened, err := f.Open()
	if err != nil {
		return err
	}
	defer opened.Close()
	content := bounded(ctx, opened, x.seen)
	if entry.Typeflag == tar.TypeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, unix.PathMax))
		if err != nil {
			return err
		}
		entry.Linkname, _, _ = strings.Cut(string(target), "\x00")
	}
	if err := x.add(entry, content); err != nil {
		return err
	}
	// The length and checksum are compared only at the end.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return fmt.Errorf("%.200q: %w", entry.Name, err)
	}
	return nil
}
