package inputs

import (
	"archive/tar"
	"archive/zip"
	"encoding/binary"
	"hash/crc32"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"
)

// The systems that a zip entry can come from, and the extra fields that Nix heeds.
const (
	zipDOS  = 0
	zipUnix = 3

	extraTimestamp   = 0x5455
	extraOldUnix     = 0x5855
	extraUnicodePath = 0x7075
)

// zipHeader reads an entry as libarchive does for Nix. archive/zip takes modes and times from more places.
func zipHeader(f *zip.File, withModes bool) *tar.Header {
	entry := &tar.Header{Typeflag: tar.TypeReg, Name: zipName(f), ModTime: zipTime(f)}
	entry.Size = int64(f.UncompressedSize64)
	var mode uint32
	if withModes {
		mode = zipMode(f)
	}
	entry.Mode = int64(mode)
	switch kind := mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR || strings.HasSuffix(entry.Name, "/"):
		entry.Typeflag = tar.TypeDir
	case kind == unix.S_IFLNK:
		entry.Typeflag = tar.TypeSymlink
	case kind == unix.S_IFCHR || kind == unix.S_IFBLK || kind == unix.S_IFSOCK:
		entry.Typeflag = tar.TypeChar // a pipe is not among these: it is how zip records its stdin
	}
	return entry
}

func zipMode(f *zip.File) uint32 {
	const dosFolder = 0x10
	switch system := f.CreatorVersion >> 8; {
	case system == zipUnix:
		return f.ExternalAttrs >> 16
	case system == zipDOS && f.ExternalAttrs&dosFolder != 0:
		return unix.S_IFDIR
	}
	return 0
}

// modeMatters reports whether an entry is another thing without its mode.
func modeMatters(f *zip.File) bool {
	with, without := zipHeader(f, true), zipHeader(f, false)
	return with.Typeflag != without.Typeflag || (with.Typeflag == tar.TypeReg && with.Mode&0o100 != 0)
}

// zipName keeps a name's bytes, whatever their encoding.
func zipName(f *zip.File) string {
	name := f.Name
	// The field has a version, the checksum of the name that it replaces, and the new name.
	field := zipExtra(f.Extra, extraUnicodePath)
	if len(field) > 5 && binary.LittleEndian.Uint32(field[1:]) == crc32.ChecksumIEEE([]byte(name)) {
		name = string(field[5:])
	}
	name, _, _ = strings.Cut(name, "\x00")
	if f.ReaderVersion>>8 == zipDOS && isASCII(name) && !strings.Contains(name, "/") {
		name = strings.ReplaceAll(name, `\`, "/")
	}
	return name
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// zipTime takes an entry that has only its local time to be in UTC, as Nix does on a machine in that zone.
func zipTime(f *zip.File) time.Time {
	const hasModTime = 1
	if field := zipExtra(f.Extra, extraTimestamp); len(field) >= 5 && field[0]&hasModTime != 0 {
		return time.Unix(int64(binary.LittleEndian.Uint32(field[1:])), 0)
	}
	if field := zipExtra(f.Extra, extraOldUnix); len(field) >= 8 {
		return time.Unix(int64(binary.LittleEndian.Uint32(field[4:])), 0)
	}
	return f.ModTime() // Modified also heeds fields that Nix does not
}

// zipExtra returns the extra field with this id, or nil.
func zipExtra(extra []byte, id uint16) []byte {
	for len(extra) >= 4 {
		end := 4 + int(binary.LittleEndian.Uint16(extra[2:]))
		if end > len(extra) {
			break
		}
		if binary.LittleEndian.Uint16(extra) == id {
			return extra[4:end]
		}
		extra = extra[end:]
	}
	return nil
}
