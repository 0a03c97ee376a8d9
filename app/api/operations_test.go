package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"genie/internal/printable"
	"genie/internal/testbed"
	"genie/threads"
)

// elsewhere changes a database in another process, since closing it in this one would drop SQLite's locks.
func elsewhere(t *testing.T, script, database string) {
	t.Helper()
	testbed.Run(t, exec.CommandContext(t.Context(), "sh", "-c", script, database))
}

func TestHealthNamesADamagedDatabaseAndItsRemedy(t *testing.T) {
	for database, remedy := range map[string]string{
		"threads/threads.db":   "backup",
		"mirrors/index.db":     "mirrors maintain",
		"eval/inputs/index.db": "mirrors maintain",
	} {
		for script, words := range map[string][]string{
			`: >"$0"`:                  {"has been emptied", remedy},
			`yes | head -c 9000 >"$0"`: {"not a database", remedy},
			`rm "$0"`:                  {"has gone", "restart the service"},
		} {
			b := newBed(t, "")
			b.call(200, "GET /healthz", "")
			path := filepath.Join(b.w.Dir, database)
			elsewhere(t, script, path)
			b.call(500, "GET /healthz", "", append(words, path)...)
		}
	}
	b := newBed(t, "")
	testbed.Write(t, b.w.Dir, testbed.Files{"bank/bank.db": ""})
	b.call(500, "GET /healthz", "", b.w.Dir+"/bank/", "genie-bank-review")
}

func TestHealthLooksDeeperOnceARequestHasMetDamage(t *testing.T) {
	b := newBed(t, "")
	for range 20 { // more than SQLite's cache holds
		b.call(200, "POST "+thread+"/events", `{"kind":"message","text":"`+strings.Repeat("x", 200_000)+`"}`)
	}
	// Erasing a blocked reply empties the write-ahead log into the file.
	b.call(200, "POST /v1/threads/$other/events", `{"kind":"message","role":"expert","text":"draft"}`)
	b.call(200, "POST /v1/threads/$other/events", `{"kind":"message","role":"expert","text":"draft","blocked":true}`)
	path := filepath.Join(b.w.Dir, "threads/threads.db")
	elsewhere(t, `yes | dd of="$0" bs=4096 seek=300 count=100 iflag=fullblock conv=notrunc`, path)
	b.call(200, "GET /healthz", "")

	resp, err := http.DefaultClient.Do(b.request(t.Context(), "GET "+thread, ""))
	testbed.Check(t, err)
	defer resp.Body.Close()
	if answer, err := io.ReadAll(resp.Body); err == nil {
		t.Errorf("%d bytes passed for the whole transcript", len(answer))
	}
	b.call(500, "GET /healthz", "", path, "damaged", "backup")
}

func TestAStreamedTranscriptIsTheWholeOnesJSON(t *testing.T) {
	b := newBed(t, "")
	const id = "$a/b:example.org"
	same := func() {
		t.Helper()
		whole, err := b.w.Threads.Transcript(t.Context(), id)
		testbed.Check(t, err)
		var want bytes.Buffer
		testbed.Check(t, printable.JSON(&want, whole))
		if got, _ := b.call(200, "GET "+thread, ""); got != want.String() {
			t.Errorf("got %.300s\nwant %.300s", got, &want)
		}
	}
	b.call(204, "PUT "+thread+"/files/x", "")
	same()
	for _, repeats := range []int{1, 20_000, 20_000, 1, 20_000} {
		note := threads.Note{Kind: threads.Message, Text: strings.Repeat("<é\u202e]}\n", repeats)}
		_, err := b.w.Threads.Append(t.Context(), id, note)
		testbed.Check(t, err)
	}
	same()
}

func TestABodyThatStallsIsToldTheLimit(t *testing.T) {
	b := newBed(t, "")
	b.bodyTimeout = 50 * time.Millisecond
	server := httptest.NewServer(b.Handler())
	defer server.Close()
	for _, route := range []string{
		"POST /v1/evals", "POST /v1/memory/proposals", "POST /v1/threads/$t/events", "PUT /v1/threads/$t/files/x",
	} {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
		testbed.Check(t, err)
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: g\r\nContent-Length: 100\r\n\r\n{", route)
		answer, _ := io.ReadAll(conn)
		testbed.Check(t, conn.Close())
		if !bytes.HasPrefix(answer, []byte("HTTP/1.1 408")) || !bytes.Contains(answer, []byte("the limit is 0.05 s")) {
			t.Errorf("%s: %s", route, answer)
		}
	}
}

func TestFoldersAreListedInPages(t *testing.T) {
	b := newBed(t, "")
	const files = "/v1/threads/$t/files/"
	b.call(404, "GET "+files, "", "no such thread")
	b.call(200, "POST /v1/threads/$empty/events", `{"kind":"message","text":"hi"}`)
	b.call(200, "GET /v1/threads/$empty/files/", "", `{"entries":[]}`)
	b.call(204, "PUT "+files+"r/a.nix", "1")
	b.call(200, "GET /v1/threads/$t", "", `"state":"open"`)
	tree := testbed.Files{"r/link": "-> /etc", "r/sub/\xff": ""}
	for i := range listingSize - 1 {
		tree[fmt.Sprint("r/sub/", i)] = ""
	}
	tree["r/sub/\xff\xff"] = "last"
	testbed.Write(t, b.w.Threads.CheckoutsDir("$t"), tree)
	b.call(200, "GET "+files, "", `{"entries":[{"name":"r","type":"folder"}]}`)
	for _, folder := range []string{"r", "r/"} {
		b.call(200, "GET "+files+folder, "",
			`[{"name":"a.nix","type":"file","bytes":1},{"name":"link","type":"link"},{"name":"sub","type":"folder"}]`)
	}
	page := func(after string) (l listing) {
		answer, _ := b.call(200, "GET "+files+"r/sub?after="+after, "")
		testbed.Check(t, json.Unmarshal([]byte(answer), &l))
		return l
	}
	first := page("")
	second := page(first.Next)
	if len(first.Entries) != listingSize || len(second.Entries) != 1 || *second.Entries[0].Bytes != 4 {
		t.Errorf("%d entries, then %+v", len(first.Entries), second)
	}
	b.call(400, "GET "+files+"r/sub?after=z", "", "after must be")
}

func TestErrorsAboutFilesAreInPlainWordsWithNoHostPath(t *testing.T) {
	b := newBed(t, "")
	dir := b.w.Threads.CheckoutsDir("$t")
	refused := func(status int, method, path, words string) {
		t.Helper()
		answer, _ := b.call(status, method+" /v1/threads/"+path, "", words)
		for _, raw := range []string{b.w.Dir, "openat", "statat", "mkdirat", "open ", "read ", "escapes"} {
			if strings.Contains(answer, raw) {
				t.Errorf("%s %s: %s", method, path, answer)
			}
		}
	}
	refused(404, "GET", "$t/files/x", "no such file")
	refused(404, "DELETE", "$t/files/x", "no such file")
	refused(400, "PUT", "$t/files/..%2Fx", "leads out")
	b.call(404, "GET /v1/threads/$t", "")

	b.call(204, "PUT /v1/threads/$t/files/r/file", "")
	testbed.Write(t, dir, testbed.Files{"out": "-> /etc", "loop": "-> loop"})
	testbed.Check(t, syscall.Mkfifo(dir+"/pipe", 0o600))
	for _, method := range []string{"GET", "PUT", "DELETE"} {
		refused(400, method, "$t/files/out/passwd", "leads out")
		refused(400, method, "$t/files/%2Fetc%2Fpasswd", "leads out")
		refused(400, method, "$t/files/loop/x", "circle")
		refused(400, method, "$t/files/r/file/x/y", "a file where a folder is needed")
		refused(400, method, "$t/files/a%00b", "not the name of a file")
		refused(400, method, "$t/files/"+strings.Repeat("n", 256), "too long")
	}
	refused(400, "GET", "$t/files/pipe", "a pipe")
	refused(400, "PUT", "$t/files/r", "is a directory")
	refused(400, "PUT", "$t/files/new/", "is a directory")
	refused(400, "PUT", "$t/files/", "not the name of a file")
	refused(400, "DELETE", "$t/files/", "not the name of a file")
	refused(400, "DELETE", "$t/files/%2E", "not the name of a file")

	// A file of the worker's own that is missing is not the caller's fault.
	testbed.Check(t, os.Rename(filepath.Join(b.w.Dir, "eval"), filepath.Join(b.w.Dir, "moved")))
	refused(500, "PUT", "$t/files/r/file", "genie-worker doctor")
	refused(500, "DELETE", "$t/files/r/file", "genie-worker doctor")
}

func TestContradictionsAreRefused(t *testing.T) {
	b := newBed(t, "")
	b.call(200, "POST "+thread+"/events", `{"kind":"message","text":"Why?"}`)
	b.call(200, "POST "+thread+"/events", `{"kind":"message","role":"genie","text":"Because."}`)
	b.call(400, "POST "+thread+"/events",
		`{"kind":"guard","direction":"out","verdict":"allow","blocked":true,"text":"Because."}`, "contradicts")
	b.call(400, "POST "+thread+"/close", `{"accepted":false,"answer":2}`, "accepted is false")
	b.call(400, "POST "+thread+"/close", `{"accepted":true,"answer":1}`, "no reply with text at 1")
	b.call(400, "POST "+thread+"/close", `{"accepted":true,"answer":-2}`, "no reply with text at -2")
	b.call(200, "GET "+thread, "", `"state":"open"`, "Because.")
	b.call(200, "POST "+thread+"/close", `{"answer":2}`, `"reason":"accepted"`)
}
