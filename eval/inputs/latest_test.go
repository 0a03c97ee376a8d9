package inputs

import (
	"net/http"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func linkTo(reference string) string { return "<" + reference + `>; rel="immutable"` }

func TestAnUnlockedDownloadIsLockedAsNixLocksIt(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	data := tarOf(t, nil, usual...)
	linked := func(path, header, value string) string {
		return s.serve(path, page{body: data, header: http.Header{header: {value}}})
	}
	fixed := s.serve("/fixed.tar", page{body: data})
	rev, newest := strings.Repeat("ab", 20), memberTime(1).Unix()
	attributes := "?rev=" + rev + "&revCount=7&lastModified=5"
	redirect := redirectTo(fixed)
	redirect.header.Set("Link", linkTo(fixed+attributes))
	wrongHash := "?narHash=sha256-" + strings.Repeat("A", 43) + "%3D"
	listed := linked("/listed", "Link", linkTo(fixed)+`, <x>; rel="next"`)
	moved := s.serve("/moved", redirectTo(fixed))
	plain, compare := testbed.NewNix(t), nixMinor(t) >= 34
	for url, want := range map[string]Download{
		fixed:  {URL: fixed, LastModified: newest},
		moved:  {URL: moved, LastModified: newest},
		listed: {URL: listed, LastModified: newest},

		s.serve("/redirect", redirect):                             {fixed, rev, 7, 5},
		linked("/link", "Link", linkTo(fixed+attributes)):          {fixed, rev, 7, 5},
		linked("/s3", "X-Amz-Meta-Link", linkTo("tarball+"+fixed)): {URL: fixed, LastModified: newest},
		linked("/hash", "Link", linkTo(fixed+wrongHash)):           {URL: fixed, LastModified: newest},
		linked("/query", "Link", linkTo(fixed+"?z=a+b%2f%20&name=n&a=1&a=2&revCount=x")): {
			URL: fixed + "?a=1&z=a%2Bb/%20", LastModified: newest,
		},
	} {
		ours, err := s.lock(t, url, true)
		if err != nil || ours.Download != want {
			t.Errorf("%s: %+v, %v; want %+v", url, ours.Download, err, want)
		}
		if !compare {
			continue
		}
		// A Nix of its own for each, since it remembers a link for every URL on the way.
		if theirs, err := nixLock(t, testbed.NewNix(t), "tarball+"+url); theirs != ours {
			t.Errorf("%s:\nours: %+v\nNix's: %+v, %v", url, ours, theirs, err)
		}
	}
	file, err := s.lock(t, s.url+"/link", false)
	if err != nil || file.Download != (Download{URL: s.url + "/link"}) {
		t.Errorf("as a file: %+v, %v", file, err)
	}
	if compare {
		if theirs, err := nixLock(t, plain, "file+"+file.URL); theirs != file {
			t.Errorf("as a file:\nours: %+v\nNix's: %+v, %v", file, theirs, err)
		}
	}
	for _, link := range []string{"github:o/r", "file:///etc", fixed + "?rev=main", fixed + "?a=%zz"} {
		_, err := s.lock(t, linked("/bad", "Link", linkTo(link)), true)
		testbed.WantError(t, err, fault.BadRequest, "immutable link")
	}
}

// age makes what is known of a tarball an hour older.
func (s *site) age(t *testing.T, url string) {
	t.Helper()
	name := "latest tarball " + url
	known, err := readNote[latest](t.Context(), s.Store, name)
	testbed.Check(t, err)
	known.Checked = known.Checked.Add(-freshTime)
	testbed.Check(t, s.budget.Attach(t.Context(), known.Tree.Hash.Base32(), name, noteOf(known)))
}

func TestAnUnlockedDownloadIsFreshForAnHourAndThenRevalidated(t *testing.T) {
	s := newSite(t, 8*mebibyte)
	publish := func(content, etag string, status int) string {
		header := http.Header{"Etag": {etag}, "Link": {linkTo(s.url + "/" + content)}}
		return s.serve("/latest", page{tarOf(t, nil, member{"t/a", content}), status, header})
	}
	url := publish("first", `"1"`, 0)
	want := func(content string, requests int) lock {
		t.Helper()
		got, err := s.lock(t, url, true)
		hash := hashOf(t, testbed.Write(t, t.TempDir(), testbed.Files{"a": content}))
		if n := len(s.asked()); err != nil || got.URL != s.url+"/"+content || got.NarHash != hash || n != requests {
			t.Fatalf("%+v, %v, after %d requests; want %s after %d", got, err, n, content, requests)
		}
		return got
	}
	locked := want("first", 1)
	for _, url := range []string{url, locked.URL} {
		tree, err := s.Tarball(t.Context(), url, locked.NarHash)
		testbed.Check(t, err)
		tree.Release()
	}
	want("first", 0)
	// The same ETag stands for the same content, whether the server answers 304 or 200.
	for _, status := range []int{0, http.StatusOK} {
		publish("unread", `"1"`, status)
		s.age(t, url)
		want("first", 1)
		want("first", 0)
	}
	publish("second", `"2"`, 0)
	want("first", 0)
	s.age(t, url)
	locked = want("second", 1)
	testbed.Check(t, s.budget.Evict(t.Context(), locked.NarHash.Base32()))
	want("second", 1)
	publish("second", `"2"`, http.StatusNotFound)
	s.age(t, url)
	_, err := s.lock(t, url, true)
	testbed.WantError(t, err, fault.BadRequest, "not found")
	testbed.Check(t, s.budget.Evict(t.Context(), locked.NarHash.Base32())) // so nothing holds it
}

func FuzzImmutableLink(f *testing.F) {
	f.Add(linkTo("tarball+https://a.test/x.tar?rev=" + strings.Repeat("a", 40) + "&revCount=1&b=%2F+&a#f"))
	f.Add(linkTo("http://a.test?lastModified=99999999999999999999&%6eame=&="))
	f.Fuzz(func(t *testing.T, header string) {
		d, err := parseImmutable(immutableLink(http.Header{"Link": {header}}), 1)
		if err != nil {
			return
		}
		again, err := parseImmutable(d.URL, 1)
		if err != nil || again != (Download{URL: d.URL, LastModified: 1}) || d.RevCount < 0 || d.LastModified < 0 {
			t.Errorf("%q became %+v, then %+v, %v", header, d, again, err)
		}
	})
}
