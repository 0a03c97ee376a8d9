package main

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"genie/internal/testbed"
)

// soak is 2,000 requests over 100 threads, to a worker that is killed ten times.
type soak struct {
	*host
	t       *testing.T
	rev     string
	marker  string
	service atomic.Pointer[service]

	acknowledged chan promise
	answered     atomic.Int64
}

func TestSoak(t *testing.T) {
	// Evaluations call in here with their thread's name, so two at once would meet.
	var inside sync.Map
	meeting := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, met := inside.LoadOrStore(r.URL.Path, true); met {
			t.Errorf("two evaluations ran at once in %s", r.URL.Path)
		}
		select {
		case <-r.Context().Done():
		case <-time.After(30 * time.Millisecond):
		}
		inside.Delete(r.URL.Path)
	}))
	defer meeting.Close()
	s := &soak{t: t, acknowledged: make(chan promise, 2000), marker: rand.Text(), host: newHost(t, testbed.NewS3(t).Settings()+"eval = {memoryMax = '96MiB', timeout = '5s', maxConcurrent = 4}\n")}
	settings, _ := os.ReadFile(s.dir + "/settings.toml")
	testbed.Write(t, s.dir, testbed.Files{"settings.toml": strings.Replace(string(settings), "[]", fmt.Sprintf("[%q]", meeting.Listener.Addr()), 1)})
	s.rev = s.forge.Repo(t, "o/r").Commit(testbed.Flake(t, fmt.Sprintf(`n = 1; hog = let f = s: builtins.seq s (f (s + s)); in f "x";
		wait = builtins.foldl' (sum: _: builtins.foldl' builtins.add sum self.list) 0 self.list; list = builtins.genList (n: n) 100000;
		fake = throw "out of memory"; fetch = url: builtins.readFile (builtins.fetchurl { inherit url; sha256 = "%x"; });
		denied = self.fetch "https://denied.invalid/x"; meet = thread: self.fetch "%s/${thread}";`, sha256.Sum256(nil), meeting.URL)))
	s.service.Store(s.serve(s.command("serve")))

	s.drive(0, 1200, 10)
	s.drive(1200, 1400, 0)
	before := s.footprint()
	s.drive(1400, 2000, 0)
	after := s.footprint()
	t.Logf("%d of 2000 answered; from %+v to %+v", s.answered.Load(), before, after)
	if s.answered.Load() < 1900 || after.descriptors > before.descriptors || after.kib > before.kib*3/2 {
		t.Error("too few answers, or the worker grew")
	}
	close(s.acknowledged)
	for kept := range s.acknowledged {
		if !strings.Contains(kept.read(), kept.text) {
			t.Errorf("%q was acknowledged and is lost", kept.text)
		}
	}
}

// promise is a text that the worker acknowledged, and the way to read it back.
type promise struct {
	text string
	read func() string
}

// drive sends requests from eight clients, with kills spread evenly among them.
func (s *soak) drive(from, to, kills int) {
	numbers := make(chan int)
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for n := range numbers {
				s.request(n)
			}
		})
	}
	for n := from; n < to; n++ {
		numbers <- n
		if kills > 0 && n%((to-from)/kills) == 60 {
			old := s.service.Load()
			_, _ = old.Process.Kill(), old.Wait()
			testbed.Eventually(s.t, "no evaluation lives on", func() bool { return testbed.Processes(s.marker) == 0 })
			s.service.Store(s.serve(s.command("serve")))
		}
	}
	close(numbers)
	clients.Wait()
}

func (s *soak) request(n int) {
	worker := s.service.Load()
	// Requests close in time mostly share a thread.
	random := mathrand.New(mathrand.NewPCG(5, uint64(n)))
	thread, text := fmt.Sprint("$t", (n/20+random.IntN(2))%100), fmt.Sprintf("number %d.", n)
	route, body, want := "POST /v1/evals", "", `"exit":0`
	evaluate := func(attr, apply string) string { return launch(thread, "o/r", s.rev, attr, apply+" # "+s.marker) }
	switch roll := random.IntN(100); {
	case n%500 == 499:
		body, want = evaluate("wait", "x: x"), `"limit_hit":"timeout"`
	case roll < 2:
		body, want = evaluate("hog", "x: x"), `"limit_hit":"oom"`
	case roll < 4:
		body, want = evaluate("denied", "x: x"), `"limit_hit":"egress"`
	case roll < 6:
		body, want = evaluate("fake", "x: x"), "out of memory"
	case roll < 16:
		body = evaluate("meet", fmt.Sprintf("f: f %q", thread[1:]))
	case roll < 45:
		body, want = evaluate("n", fmt.Sprint("x: x + ", n/20)), fmt.Sprintf(`"stdout_tail":"%d\n"`, 1+n/20)
	case roll < 50:
		route, want = "POST /v1/memory/proposals", `"pending"`
		body = fmt.Sprintf(`{"document_id":"d","title":"T","problem":"P","solution":%q}`, text)
	case roll < 55:
		route, body, want = "POST /v1/memory/recall", `{"query":"x"}`, `"results":[]`
	case roll < 57:
		route, want = "POST /v1/threads/"+thread+"/close", `"state":`
		worker.call("POST /v1/threads/"+thread+"/events", `{"kind":"message","text":"thanks"}`)
	default:
		route, body, want = "POST /v1/threads/"+thread+"/events", fmt.Sprintf(`{"kind":"message","text":%q}`, text), `"seq"`
	}
	status, answer := worker.call(route, body)
	if status == 0 {
		return // it was killed
	}
	s.answered.Add(1)
	switch {
	case status == http.StatusConflict && strings.Contains(answer, "was closed"), status == http.StatusNotFound && body == "":
	case !strings.Contains(answer, want) || strings.HasPrefix(want, "out of") && !strings.Contains(answer, `"limit_hit":"none"`):
		s.t.Errorf("request %d, %s: want %s, got %d %.400s", n, route, want, status, answer)
	case want == `"seq"`:
		s.acknowledged <- promise{text, func() string { return fmt.Sprint(s.service.Load().call("GET /v1/threads/"+thread, "")) }}
	case want == `"pending"`:
		s.acknowledged <- promise{text, func() string {
			data, _ := os.ReadFile(s.state("queue", strings.Split(answer, `"`)[3]+".json"))
			return string(data)
		}}
	}
}

type footprint struct{ descriptors, kib int }

// footprint is the idle worker's. It has no child, and none of the cgroups that there are now stays.
func (s *soak) footprint() (f footprint) {
	worker := s.service.Load()
	worker.client.CloseIdleConnections()
	groups, _ := filepath.Glob(ownCgroup(s.t).Dir() + "/genie-run-*")
	testbed.Eventually(s.t, "its processes, cgroups and connections are gone", func() bool {
		groups = slices.DeleteFunc(groups, func(g string) bool { _, err := os.Stat(g); return err != nil })
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker.Process.Pid))
		var sockets int
		f.descriptors = 0
		for _, fd := range open {
			if target, _ := os.Readlink(fd); strings.HasPrefix(target, "socket:") {
				sockets++
			} else {
				f.descriptors++
			}
		}
		const listenerAndBucket = 10
		return len(groups)+testbed.Processes(s.marker) == 0 && sockets <= listenerAndBucket
	})
	f.kib = residentKiB(s.t, worker.Process.Pid)
	return f
}

func residentKiB(tb testing.TB, pid int) (kib int) {
	tb.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	_, err := fmt.Sscan(rest, &kib)
	testbed.Check(tb, err)
	return kib
}
