package inputs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"strings"
	"testing"
	"time"

	"genie/eval/nix"
	"genie/internal/testbed"
)

// member is an archive's entry. As in testbed.Files, "-> " starts a link and "#!" a program. "=> " starts a hard link.
type member struct{ name, content string }

// memberTime makes the second entry the newest.
func memberTime(i int) time.Time { return time.Unix(1_700_000_000+int64(i%2*1000-2*i), 0).UTC() }

func tarOf(tb testing.TB, change func(*tar.Header), members ...member) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for i, m := range members {
		h := &tar.Header{Typeflag: tar.TypeReg, Name: m.name, Mode: 0o644, ModTime: memberTime(i)}
		switch {
		case m.name == "pax_global_header":
			h = &tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": m.content}}
		case strings.HasSuffix(m.name, "/"):
			h.Typeflag, h.Mode = tar.TypeDir, 0o755
		case strings.HasPrefix(m.content, "-> "):
			h.Typeflag, h.Linkname = tar.TypeSymlink, m.content[3:]
		case strings.HasPrefix(m.content, "=> "):
			h.Typeflag, h.Linkname = tar.TypeLink, m.content[3:]
		case strings.HasPrefix(m.content, "#!"):
			h.Size, h.Mode = int64(len(m.content)), 0o744
		default:
			h.Size = int64(len(m.content))
		}
		if change != nil {
			change(h)
		}
		testbed.Check(tb, w.WriteHeader(h))
		_, err := io.WriteString(w, m.content[:h.Size])
		testbed.Check(tb, err)
	}
	testbed.Check(tb, w.Close())
	return b.Bytes()
}

func zipOf(tb testing.TB, change func(*zip.FileHeader), members ...member) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i, m := range members {
		h := &zip.FileHeader{Name: m.name, Method: zip.Deflate, Modified: memberTime(i), CreatorVersion: zipUnix << 8}
		content, isLink := strings.CutPrefix(m.content, "-> ")
		switch {
		case strings.HasSuffix(m.name, "/"):
			h.ExternalAttrs = 0o040755 << 16
		case isLink:
			h.ExternalAttrs = 0o120777 << 16
		case strings.HasPrefix(content, "#!"):
			h.ExternalAttrs = 0o100744 << 16
		default:
			h.ExternalAttrs = 0o100655 << 16
		}
		if change != nil {
			change(h)
		}
		entry, err := w.CreateHeader(h)
		testbed.Check(tb, err)
		_, err = io.WriteString(entry, content)
		testbed.Check(tb, err)
	}
	testbed.Check(tb, w.Close())
	return b.Bytes()
}

func gzipped(tb testing.TB, data []byte) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, err := w.Write(data)
	testbed.Check(tb, err)
	testbed.Check(tb, w.Close())
	return b.Bytes()
}

var usual = []member{
	{"top/", ""}, {"top/a", "1"}, {"top/run", "#!x"}, {"top/link", "-> a"}, {"top/d/e/f", ""}, {"top/empty/", ""},
}

func tarSamples(tb testing.TB) map[string][]byte {
	tb.Helper()
	of := func(members ...member) []byte { return tarOf(tb, nil, members...) }
	long := "top/" + strings.Repeat(strings.Repeat("long", 40)+"/", 2) // Nix 2.26 crashes or hangs on a very deep one
	pax := func(h *tar.Header) { h.Format, h.ModTime = tar.FormatPAX, h.ModTime.Add(900*time.Millisecond) }
	gnu := func(h *tar.Header) { h.Format = tar.FormatGNU }
	retype := func(kind byte) []byte {
		return tarOf(tb, func(h *tar.Header) { h.Typeflag = kind }, member{"t/a", "1"})
	}
	return map[string][]byte{
		"usual.tar":         of(usual...),
		"twice.tar.gz":      gzipped(tb, gzipped(tb, of(usual...))),
		"dot.tar":           of(member{"./", ""}, member{"./t/./a", "1"}, member{"t//b", "2"}),
		"flat.tar":          of(member{"./", ""}, member{"./a", "1"}, member{"./d/b", "2"}),
		"lone-file.tar":     of(member{"a", "#!x"}),
		"lone-link.tar":     of(member{"a", "-> b"}),
		"lone-folder.tar":   of(member{"a/", ""}),
		"nested.tar":        of(member{"a/b/c", "1"}),
		"beside-empty.tar":  of(member{"a/b", "1"}, member{"empty/", ""}),
		"nothing.tar":       of(),
		"absolute.tar":      of(member{"/t/a", "1"}, member{"/t/b", "=> /t/a"}),
		"dot-dot.tar":       of(member{"t/x/../a", "1"}, member{"../t/b", "2"}),
		"again.tar":         of(member{"t/a", "1"}, member{"t/b", "2"}, member{"t/a", "#!3"}, member{"t/b", "-> a"}),
		"over-link.tar":     of(member{"t/a", "1"}, member{"t/l", "-> a"}, member{"t/l", "2"}),
		"folder-late.tar":   of(member{"t/d/a", "1"}, member{"t/d/", ""}, member{"t/", ""}),
		"hard.tar":          of(member{"t/a", "#!1"}, member{"t/d/b", "=> ./t/a"}, member{"t/e", "=> t/d/b"}),
		"hard-symlink.tar":  of(member{"t/a", "-> x"}, member{"t/b", "=> t/a"}),
		"hard-self.tar":     of(member{"t/a", "1"}, member{"t/a", "=> t/a"}),
		"hard-over.tar":     of(member{"t/a", "1"}, member{"t/b", "2"}, member{"t/b", "=> t/a"}),
		"hard-early.tar":    of(member{"t/b", "=> t/a"}, member{"t/a", "1"}),
		"hard-replaced.tar": of(member{"t/a", "1"}, member{"t/b", "=> t/a"}, member{"t/a", "2"}),
		"global.tar":        of(member{"pax_global_header", "id"}, member{"t/a", "1"}),
		"pax.tar":           tarOf(tb, pax, member{long + "é", "1"}, member{"top/l", "-> " + long}),
		"decomposed.tar":    tarOf(tb, pax, member{"t/e\u0301", "1"}),
		"gnu.tar":           tarOf(tb, gnu, member{long + "\xff", "1"}, member{"top/e\u0301", "2"}),
		"contiguous.tar":    retype(tar.TypeCont),
		"apple.tar":         of(member{"t/._a", "fork"}, member{"t/a", "1"}),
		"attributes.tar":    of(member{"t/.gitattributes", "a export-ignore\n* eol=crlf"}, member{"t/a", "1\n"}),
		"git.tar":           of(member{"t/.git/HEAD", "1"}, member{"t/a", "1"}),
	}
}

func zipSamples(tb testing.TB) map[string][]byte {
	tb.Helper()
	of := func(members ...member) []byte { return zipOf(tb, nil, members...) }
	from := func(system uint16) func(*zip.FileHeader) {
		return func(h *zip.FileHeader) { h.CreatorVersion = system << 8 }
	}
	legacy := func(h *zip.FileHeader) { h.NonUTF8 = true }
	localTime := func(h *zip.FileHeader) {
		h.SetModTime(h.Modified) //nolint:staticcheck // it is the way to write no other time
		h.Modified = time.Time{}
	}
	renamed := func(h *zip.FileHeader) {
		h.Extra = binary.LittleEndian.AppendUint32([]byte{0x75, 0x70, 8, 0, 1}, crc32.ChecksumIEEE([]byte(h.Name)))
		h.Extra = append(h.Extra, "t/b"...)
	}
	repo := testbed.NewRepo(tb, tb.TempDir())
	id := repo.Commit(testbed.Files{"a": strings.Repeat("1", 999), "d/run": "#!x", "link": "-> a"})
	exported, err := testbed.GitCommand(tb, repo.Dir, "archive", "--format=zip", "--prefix=t/", id).Output()
	testbed.Check(tb, err)
	return map[string][]byte{
		"forge.zip":        exported,
		"forge-zipball":    exported,
		"usual.zip":        of(usual...),
		"upper.ZIP":        of(usual...),
		"zipball":          of(usual...),
		"inside.zip.gz":    gzipped(tb, of(usual...)),
		"stored.zip":       zipOf(tb, func(h *zip.FileHeader) { h.Method = zip.Store }, usual...),
		"dos.zip":          zipOf(tb, from(zipDOS), usual...),
		"macos.zip":        zipOf(tb, from(19), usual...),
		"no-modes.zip":     zipOf(tb, func(h *zip.FileHeader) { h.ExternalAttrs = 0 }, usual...),
		"local-time.zip":   zipOf(tb, localTime, usual...),
		"flat.zip":         of(member{"a", "1"}, member{"d/b", "2"}),
		"lone-file.zip":    of(member{"a", "#!x"}),
		"nothing.zip":      of(),
		"again.zip":        of(member{"t/a", "1"}, member{"t/a", "2"}),
		"backslash.zip":    zipOf(tb, from(zipDOS), member{`t\d\a`, "1"}, member{`t\e\`, ""}, member{`t/b\c`, "2"}),
		"unix-slash.zip":   of(member{`t\d\a`, "1"}, member{`t/b\c`, "2"}),
		"utf-8.zip":        of(member{"t/é", "1"}, member{"t/l", "-> é"}),
		"decomposed.zip":   of(member{"t/e\u0301", "1"}),
		"legacy.zip":       zipOf(tb, legacy, member{"t/\x82", "1"}, member{"t/e\u0301", "2"}),
		"legacy-slash.zip": zipOf(tb, legacy, member{"t\\\x82", "1"}, member{"t\\é", "2"}, member{"t/a", "2"}),
		"renamed.zip":      zipOf(tb, renamed, member{"t/a", "1"}),
		"apple.zip":        of(member{"t/a", "1"}, member{"__MACOSX/t/._a", "fork"}),
	}
}

// nixHash is the narHash that plain Nix gives a download, on any version.
func nixHash(plain testbed.Nix, url string) (hash nix.Hash, err error) {
	expr := fmt.Sprintf(`(fetchTree { type = "tarball"; url = %q; }).narHash`, url)
	out, err := runNix(plain, "eval", "--impure", "--raw", "--expr", expr)
	if err != nil {
		return hash, err
	}
	return nix.ParseHash(string(out))
}

func samples(tb testing.TB) map[string][]byte {
	tb.Helper()
	all := tarSamples(tb)
	maps.Copy(all, zipSamples(tb))
	return all
}

// Whichever version of Nix is at hand, the hash that it would lock is accepted.
// An unlocked archive is read as the newest reads it, or refused as it does.
func TestArchivesAreReadAsNixReadsThem(t *testing.T) {
	s := newSite(t, 64*mebibyte)
	plain, minor := testbed.NewNix(t), nixMinor(t)
	all := samples(t)
	if minor < 26 {
		delete(all, "lone-link.tar") // the tree would be a link, which is never mounted
	}
	var accepted int
	for name, data := range all {
		url := s.serve("/"+name, page{body: data})
		if hash, err := nixHash(plain, url); err == nil {
			accepted++
			tree, err := s.Tarball(t.Context(), url, hash)
			if err != nil {
				t.Errorf("%s: %v", name, err)
				continue
			}
			if onDisk := plain.Hash(tree.Dir()); onDisk != hash.String() {
				t.Errorf("%s: the tree on the disk is %s, not %s", name, onDisk, hash)
			}
			tree.Release()
		}
		if minor >= 34 {
			ours, err := s.lock(t, url, true)
			theirs, nixErr := nixLock(t, plain, "tarball+"+url)
			if ours != theirs {
				t.Errorf("%s:\nours: %+v, %v\nNix's: %+v, %v", name, ours, err, theirs, nixErr)
			}
		}
	}
	if accepted < len(all)*2/3 {
		t.Errorf("Nix took only %d of %d archives", accepted, len(all))
	}
	trees, err := s.budget.List(t.Context())
	testbed.Check(t, err)
	wantTidy(t, s.Store, len(trees))
}
