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

// soakOutputs takes the hash of an empty file and the URL of the meeting place.
const soakOutputs = `n = 1;
	hog = let f = s: builtins.seq s (f (s + s)); in f "x";
	list = builtins.genList (n: n) 100000;
	wait = builtins.foldl' (sum: _: builtins.foldl' builtins.add sum self.list) 0 self.list;
	fake = throw "out of memory";
	fetch = url: builtins.readFile (builtins.fetchurl { inherit url; sha256 = "%x"; });
	denied = self.fetch "https://denied.invalid/x";
	meet = thread: self.fetch "%s/${thread}";`

// newMeetingPlace is a server that evaluations call with their thread's name, so two at once would meet.
func newMeetingPlace(t *testing.T) *httptest.Server {
	var inside sync.Map
	return httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if _, met := inside.LoadOrStore(r.URL.Path, true); met {
			t.Errorf("two evaluations ran at once in %s", r.URL.Path)
		}
		select {
		case <-r.Context().Done():
		case <-time.After(30 * time.Millisecond):
		}
		inside.Delete(r.URL.Path)
	}))
}

func TestSoak(t *testing.T) {
	meeting := newMeetingPlace(t)
	defer meeting.Close()
	const limits = "eval = {memoryMax = '96MiB', timeout = '5s', maxConcurrent = 4}\n"
	s := &soak{
		host:         newHost(t, testbed.NewS3(t).Settings()+limits),
		t:            t,
		marker:       rand.Text(),
		acknowledged: make(chan promise, 2000),
	}
	s.allow(meeting.Listener.Addr().String())
	s.rev = s.forge.Repo(t, "o/r").Commit(testbed.Flake(t, fmt.Sprintf(soakOutputs, sha256.Sum256(nil), meeting.URL)))
	s.service.Store(s.serve(s.command("serve")))

	s.drive(0, 1200, 10)
	s.drive(1200, 1400, 0)
	before := s.footprint()
	s.drive(1400, 2000, 0)
	after := s.footprint()
	t.Logf("%d of 2000 answered; from %+v to %+v", s.answered.Load(), before, after)
	if s.answered.Load() < 1900 || len(after.files) > len(before.files) || after.kib > before.kib*3/2 {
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
			kill(s.service.Load().Cmd)
			testbed.Eventually(s.t, "no evaluation lives on", func() bool { return testbed.Processes(s.marker) == 0 })
			s.service.Store(s.serve(s.command("serve")))
		}
	}
	close(numbers)
	clients.Wait()
}

// soakRequest is a request, and what must come of it.
type soakRequest struct {
	route, body string
	want        []string // all in the answer
	closes      string   // the thread that it closes, if any

	// For a request that stores a text: the text, and how to read it back given the worker's answer.
	text     string
	readBack func(answer string) string
}

// choose returns the nth request, which is the same in every run.
func (s *soak) choose(n int) soakRequest {
	// Requests close in time mostly share a thread.
	random := mathrand.New(mathrand.NewPCG(5, uint64(n)))
	thread := fmt.Sprint("$t", (n/20+random.IntN(2))%100)
	text := fmt.Sprintf("number %d.", n)
	evaluation := func(attr, apply string, want ...string) soakRequest {
		body := launch(thread, "o/r", s.rev, attr, apply+" # "+s.marker)
		return soakRequest{route: "POST /v1/evals", body: body, want: want}
	}
	switch roll := random.IntN(100); {
	case n%500 == 499:
		return evaluation("wait", "x: x", `"limit_hit":"timeout"`)
	case roll < 2:
		return evaluation("hog", "x: x", `"limit_hit":"oom"`)
	case roll < 4:
		return evaluation("denied", "x: x", `"limit_hit":"egress"`)
	case roll < 6:
		return evaluation("fake", "x: x", "out of memory", `"limit_hit":"none"`)
	case roll < 16:
		return evaluation("meet", fmt.Sprintf("f: f %q", thread[1:]), `"exit":0`)
	case roll < 45:
		return evaluation("n", fmt.Sprint("x: x + ", n/20), fmt.Sprintf(`"stdout_tail":"%d\n"`, 1+n/20))
	case roll < 50:
		return soakRequest{
			route:    "POST /v1/memory/proposals",
			body:     fmt.Sprintf(`{"document_id":"d","title":"T","problem":"P","solution":%q}`, text),
			want:     []string{`"pending"`},
			text:     text,
			readBack: s.queuedProposal,
		}
	case roll < 55:
		return soakRequest{route: "POST /v1/memory/recall", body: `{"query":"x"}`, want: []string{`"results":[]`}}
	case roll < 57:
		return soakRequest{route: "POST /v1/threads/" + thread + "/close", want: []string{`"state":`}, closes: thread}
	default:
		return soakRequest{
			route:    "POST /v1/threads/" + thread + "/events",
			body:     fmt.Sprintf(`{"kind":"message","text":%q}`, text),
			want:     []string{`"seq"`},
			text:     text,
			readBack: func(string) string { return s.transcript(thread) },
		}
	}
}

func (s *soak) queuedProposal(receipt string) string {
	id := strings.Split(receipt, `"`)[3] // the value of its first field
	data, _ := os.ReadFile(s.state("queue", id+".json"))
	return string(data)
}

func (s *soak) transcript(thread string) string {
	_, answer := s.service.Load().call("GET /v1/threads/"+thread, "")
	return answer
}

func (s *soak) request(n int) {
	worker := s.service.Load()
	r := s.choose(n)
	if r.closes != "" {
		worker.call("POST /v1/threads/"+r.closes+"/events", `{"kind":"message","text":"thanks"}`)
	}
	status, answer := worker.call(r.route, r.body)
	if status == 0 {
		return // it was killed
	}
	s.answered.Add(1)
	closedMeanwhile := status == http.StatusConflict && strings.Contains(answer, "was closed")
	nothingToClose := status == http.StatusNotFound && r.closes != ""
	if closedMeanwhile || nothingToClose {
		return
	}
	for _, want := range r.want {
		if !strings.Contains(answer, want) {
			s.t.Errorf("request %d, %s: want %s, got %d %.400s", n, r.route, want, status, answer)
			return
		}
	}
	if r.readBack != nil {
		s.acknowledged <- promise{text: r.text, read: func() string { return r.readBack(answer) }}
	}
}

type footprint struct {
	files []string // what its descriptors name, but for sockets
	kib   int
}

// footprint measures the worker once it is idle: its children, and the cgroups that exist now, are gone.
func (s *soak) footprint() (f footprint) {
	worker := s.service.Load()
	worker.client.CloseIdleConnections()
	groups, _ := filepath.Glob(ownCgroup(s.t).Dir() + "/genie-run-*")
	testbed.Eventually(s.t, "its processes, cgroups and connections are gone", func() bool {
		groups = slices.DeleteFunc(groups, func(g string) bool { return !exists(g) })
		open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker.Process.Pid))
		var sockets int
		f.files = nil
		for _, fd := range open {
			switch target, err := os.Readlink(fd); {
			case err != nil: // it was closed after it was listed
			case strings.HasPrefix(target, "socket:"):
				sockets++
			default:
				f.files = append(f.files, filepath.Base(target))
			}
		}
		const listenerAndBucket = 10
		return len(groups) == 0 && testbed.Processes(s.marker) == 0 && sockets <= listenerAndBucket
	})
	slices.Sort(f.files)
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
