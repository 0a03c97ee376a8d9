package inputs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/sandbox/egress"
)

func hashOf(t *testing.T, path string) nix.Hash {
	t.Helper()
	hash, err := nix.ParseHash(testbed.NewNix(t).Hash(path))
	testbed.Check(t, err)
	return hash
}

func TestAFileIsHashedAsNixDoesAndDownloadedOnce(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	zipped := gzipped(t, []byte("text"))
	for name, c := range map[string]struct {
		sent page
		want string
	}{
		"empty":      {page{}, ""},
		"long":       {page{body: []byte(testbed.Noise(1, 300_001))}, testbed.Noise(1, 300_001)},
		"compressed": {page{body: zipped}, string(zipped)},
		"encoded":    {page{body: zipped, header: http.Header{"Content-Encoding": {"gzip"}}}, "text"},
	} {
		url := s.serve("/"+name, c.sent)
		want := hashOf(t, testbed.Write(t, t.TempDir(), testbed.Files{"f": c.want})+"/f")
		for range 2 {
			tree, err := s.File(t.Context(), url, want)
			testbed.Check(t, err)
			if got, err := os.ReadFile(tree.Dir()); err != nil || string(got) != c.want {
				t.Errorf("%s: %.20q, %v", name, got, err)
			}
			tree.Release()
		}
		if n := len(s.asked()); n != 1 {
			t.Errorf("%s was asked for %d times", name, n)
		}
	}
	wantTidy(t, s.Store, 4)
}

func TestAMismatchGivesBothHashesAndIsRemembered(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	got := hashOf(t, testbed.Write(t, t.TempDir(), testbed.Files{"run": "#!x"}))
	wrong := nix.Hash{1}
	program := member{"top/run", "#!x"}
	for name, data := range map[string][]byte{"/a.tar": tarOf(t, nil, program), "/a.zip": zipOf(t, nil, program)} {
		url := s.serve(name, page{body: data})
		for range 2 {
			_, err := s.Tarball(t.Context(), url, wrong)
			testbed.WantError(t, err, fault.Worker, wrong.String(), got.String())
			mismatch, _ := errors.AsType[*MismatchError](err)
			if !errors.Is(err, ErrMismatch) || *mismatch != (MismatchError{Want: wrong, Got: got}) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if n := len(s.asked()); n != 1 {
			t.Errorf("%s was asked for %d times", name, n)
		}
		tree, err := s.Tarball(t.Context(), url, got)
		testbed.Check(t, err)
		tree.Release()
		s.asked()
	}
	wantTidy(t, s.Store, 1)
}

// These are the trees that one version of Nix or another makes of the same archive.
func TestEitherReadingOfAnArchiveIsAccepted(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	program, link := member{"t/a", "#!x"}, member{"t/b", "-> a"}
	for name, c := range map[string]struct {
		data  []byte
		trees []testbed.Files
	}{
		"modes.zip": {zipOf(t, nil, link), []testbed.Files{{"t/b": "-> a"}, {"t/b": "a"}}},
		"zipball":   {zipOf(t, nil, link), []testbed.Files{{"t/b": "-> a"}, {"t/b": "a"}}},
		"lone.tar":  {tarOf(t, nil, member{"a", "#!x"}), []testbed.Files{{"t/a": "#!x"}, {"t": "#!x"}}},
		"again.tar": {
			tarOf(t, nil, program, member{"t/b", "1"}, link),
			[]testbed.Files{{"t/a": "#!x", "t/b": "1"}, {"t/a": "#!x", "t/b": "-> a"}},
		},
	} {
		url := s.serve("/"+name, page{body: c.data})
		for _, files := range c.trees {
			want := hashOf(t, testbed.Write(t, t.TempDir(), files)+"/t")
			tree, err := s.Tarball(t.Context(), url, want)
			if err != nil {
				t.Fatalf("%s as %v: %v", name, files, err)
			}
			if hashOf(t, tree.Dir()) != want {
				t.Errorf("%s is not %v", name, files)
			}
			tree.Release()
		}
	}
}

func redirectTo(location string) page {
	return page{status: http.StatusFound, header: http.Header{"Location": {location}}}
}

func TestAFailedDownloadNamesItsCauseAndNotItsQuery(t *testing.T) {
	s := newSite(t, mebibyte)
	const query = "?signature=hidden"
	whole := zipOf(t, nil, usual...)
	stored := zipOf(t, func(h *zip.FileHeader) { h.Method = zip.Store }, member{"t/a", "content"})
	cutShort := http.Header{"Content-Length": {"4096"}}
	for i, c := range []struct {
		sent  page
		kind  fault.Kind
		words string
	}{
		{page{status: 403, body: []byte(`{"message":"API Rate Limit exceeded"}`)}, fault.Worker, "rate limit"},
		{page{status: 403, header: http.Header{"X-Ratelimit-Remaining": {"0"}}}, fault.Worker, "rate limit"},
		{page{status: 429}, fault.Worker, "rate limit"},
		{page{status: 403}, fault.BadRequest, "credentials"},
		{page{status: 451}, fault.BadRequest, "legal reasons"},
		{page{status: 404}, fault.BadRequest, "not found"},
		{page{status: 503}, fault.Worker, "503"},
		{page{status: 304}, fault.Worker, "304"},
		{redirectTo(query), fault.Worker, "10 times"},
		{redirectTo("%zz" + query), fault.Worker, "not an https or http URL"},
		{redirectTo("ftp://denied.invalid/" + query), fault.Worker, "not an https or http URL"},
		{redirectTo("https://denied.invalid/" + query), fault.Worker, "denied.invalid:443 is denied"},
		{page{body: []byte("<html>Sign in</html>")}, fault.BadRequest, "not a zip file, nor"},
		{page{body: bytes.Repeat([]byte("<p>"), 999)}, fault.BadRequest, "not a zip file, nor"},
		{page{body: tarOf(t, nil, usual...)[:512], header: cutShort}, fault.BadRequest, "cut short"},
		{page{body: whole[:len(whole)/2]}, fault.BadRequest, "damaged"},
		{page{body: bytes.Replace(stored, []byte("content"), []byte("altered"), 1)}, fault.BadRequest, "damaged"},
		{page{body: zipOf(t, func(h *zip.FileHeader) { h.Flags = 1 }, usual...)}, fault.BadRequest, "encrypted"},
		{page{body: gzipped(t, gzipped(t, gzipped(t, whole)))}, fault.BadRequest, "2 times over"},
		{page{body: whole, header: http.Header{"Content-Encoding": {"br"}}}, fault.Worker, `"br"`},
		{page{body: tarOf(t, nil, member{"l", "-> /"}, member{"l/x", ""})}, fault.BadRequest, "two entries"},
		{page{body: zipOf(t, nil, member{"l", "-> /"}, member{"l/x", ""})}, fault.BadRequest, "two entries"},
		{page{body: tarOf(t, nil, member{"l", "-> /"}, member{"h", "=> l/x"})}, fault.BadRequest, "hard link"},
		{page{body: zipOf(t, nil, member{strings.Repeat("n", 256), ""})}, fault.BadRequest, "too long"},
		{page{body: zipOf(t, nil, member{"l", "-> " + strings.Repeat("n", 5000)})}, fault.BadRequest, "too long"},
		{page{body: zipOf(t, nil, member{"l", "-> "})}, fault.BadRequest, "no target"},
	} {
		_, err := s.lock(t, s.serve(fmt.Sprintf("/%d.zip", i), c.sent)+query, true)
		testbed.WantError(t, err, c.kind, c.words)
		if strings.Contains(fmt.Sprint(err), "hidden") {
			t.Errorf("%v", err)
		}
	}
	long := s.url + strings.Repeat("/", maxURLBytes)
	for _, url := range []string{"ftp://denied.invalid/", "https://a:b@denied.invalid/", long} {
		_, err := s.File(t.Context(), url+query, nix.Hash{})
		if fault.KindOf(err) != fault.BadRequest || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%.40s: %v", url, err)
		}
	}
	wantTidy(t, s.Store, 0)
}

func TestAnotherPolicyGovernsOnlyItsOwnDownloads(t *testing.T) {
	s := newSite(t, mebibyte)
	url := s.serve("/f", page{})
	_, _, err := s.WithEgress(egress.Policy{}).Latest(t.Context(), url, false)
	if _, denied := errors.AsType[*egress.DeniedError](err); !denied {
		t.Errorf("got %v", err)
	}
	_, err = s.lock(t, url, false)
	testbed.Check(t, err)
}

// rawZip has entries that claim these sizes, and hold nothing.
func rawZip(tb testing.TB, count int, h zip.FileHeader) []byte {
	tb.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for i := range count {
		entry := h
		entry.Name = fmt.Sprint(i)
		_, err := w.CreateRaw(&entry)
		testbed.Check(tb, err)
	}
	testbed.Check(tb, w.Close())
	return b.Bytes()
}

func TestDownloadedBombsAreRefusedAndRemembered(t *testing.T) {
	s := newSite(t, mebibyte)
	large := []byte(testbed.Noise(1, 2*mebibyte))
	padding := map[string]string{"comment": strings.Repeat("x", mebibyte/2)}
	header := tar.Header{Typeflag: tar.TypeXGlobalHeader, PAXRecords: padding}
	for name, data := range map[string][]byte{
		"claims much":  rawZip(t, 1, zip.FileHeader{UncompressedSize64: 1 << 63}),
		"many entries": rawZip(t, 1000, zip.FileHeader{}),
		"large zip":    append([]byte(zipEntryMagic), large...),
		"only headers": gzipped(t, archive(t, header, header, header, header, header)),
		"large file":   large,
	} {
		url := s.serve("/bomb", page{body: data}) + "?" + strings.ReplaceAll(name, " ", "-")
		for range 2 {
			_, err := s.lock(t, url, name != "large file")
			testbed.WantError(t, err, fault.Limit, "eval.inputsMax")
		}
		if n := len(s.asked()); n != 1 {
			t.Errorf("%s was asked for %d times", name, n)
		}
	}
	wantTidy(t, s.Store, 0)
}

func TestAZipFilesListIsCheckedBeforeAnythingIsInflated(t *testing.T) {
	list := func(data []byte) error {
		_, err := listZip(bytes.NewReader(data), int64(len(data)), meter{maxBytes: MaxTreeBytes})
		return err
	}
	long := zip.FileHeader{Comment: strings.Repeat("x", 60_000)}
	testbed.WantError(t, list(rawZip(t, 600, long)), fault.Limit, "list of entries", "32 MiB")
	testbed.WantError(t, list(rawZip(t, 10, zip.FileHeader{CompressedSize64: 200})), fault.BadRequest, "overlap")
}

func FuzzArchive(f *testing.F) {
	s, _ := open(f, mebibyte)
	outside := f.TempDir()
	for _, data := range hostileArchives(f, outside) {
		f.Add(data, false)
	}
	for _, data := range samples(f) {
		f.Add(data, false)
	}
	f.Add(zipOf(f, nil, member{"l", "-> " + outside}, member{`l\x`, ""}, member{outside + "/x", ""}), true)
	f.Fuzz(func(t *testing.T, data []byte, otherWay bool) {
		// No tree has this hash, so each reading is tried, and none is kept.
		how := reading{want: &nix.Hash{}, namedZip: !otherWay, inOrder: otherWay}
		_, err := s.build(t.Context(), "test", how.want, func(u *unpacker) error {
			return u.archive(t.Context(), bytes.NewReader(data), &how)
		})
		written, _ := os.ReadDir(outside)
		drafts, _ := os.ReadDir(filepath.Join(s.opts.Dir, "drafts"))
		if err == nil || len(written) > 0 || len(drafts) > 0 {
			t.Errorf("%v; outside there is %v, and in drafts %v", err, written, drafts)
		}
	})
}
