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

	"genie/eval/nix"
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
func (u *unpacker) zip(ctx context.Context, stream io.Reader, withModes bool, want *nix.Hash) (int64, error) {
	// A zip file is read from its end. The copy has no name, so it is never published.
	spool, err := os.Create(u.dir + ".zip")
	if err != nil {
		return 0, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return 0, err
	}
	size, err := u.spool(spool, stream)
	if err != nil {
		return 0, err
	}
	files, err := listZip(spool, size, u.meter)
	if err != nil {
		return 0, err
	}
	empty := u.meter
	newest, err := u.extractZip(ctx, files, withModes, want)
	if err != nil || want == nil || !slices.ContainsFunc(files, modeMatters) {
		return newest, err
	}
	likely, err := hashTree(ctx, u.dir)
	if err != nil || likely.Hash == *want {
		return newest, err
	}
	if err := u.restart(empty); err != nil {
		return 0, err
	}
	if _, err := u.extractZip(ctx, files, !withModes, want); err != nil {
		return 0, err
	}
	other, err := hashTree(ctx, u.dir)
	if err != nil || other.Hash == *want {
		return newest, err
	}
	return 0, &MismatchError{Want: *want, Got: likely.Hash}
}

// restart throws away what has been unpacked.
func (u *unpacker) restart(empty meter) error {
	u.meter = empty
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

func (u *unpacker) extractZip(ctx context.Context, files []*zip.File, withModes bool, want *nix.Hash) (int64, error) {
	x := newExtraction(u)
	for _, f := range files {
		if err := x.addZipped(ctx, f, withModes); err != nil {
			return 0, explainZip(err)
		}
	}
	return x.newest, x.finish(ctx, want)
}

func (x *extraction) addZipped(ctx context.Context, f *zip.File, withModes bool) error {
	const encrypted = 1
	if f.Flags&encrypted != 0 {
		return fault.BadRequest.Errorf("the zip file is encrypted; pack it with no password")
	}
	entry := zipHeader(f, withModes)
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
