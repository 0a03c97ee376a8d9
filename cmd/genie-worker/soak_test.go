package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"genie/internal/defaults"
	"genie/internal/testbed"
)

var soakOperations = flag.Int("operations", 2000, "the length of TestSoak, 2,000 or more")

const (
	soakClients = 8
	// mostFailures ends a long run that has gone wrong.
	mostFailures = 20
)

// soak sends mixed operations to a service that is killed again and again.
type soak struct {
	*host
	t          *testing.T
	operations int
	flakes     []soakFlake
	own        [soakClients]testbed.Repo // each client commits to one
	tmp        string                    // the service's TMPDIR
	service    atomic.Pointer[service]

	answered, kept, cached, failures atomic.Int64

	mu       sync.Mutex
	promises map[place][]string // the texts that the worker has acknowledged
}

// place is where a text can be read back: by a route, or else in a file.
type place struct{ route, file string }

func newSoak(t *testing.T, operations int) *soak {
	meeting := newMeetingPlace(t)
	settings := testbed.NewS3(t).Settings() +
		"eval = {memoryMax = '96MiB', timeout = '5s', maxConcurrent = 4}\n" +
		fmt.Sprintf("bank.maxQueued = %d\n", operations)
	s := &soak{
		host: newHost(t, settings), t: t, operations: operations, tmp: t.TempDir(), promises: map[place][]string{},
	}
	s.allow(meeting.Listener.Addr().String())
	s.publish(meeting.URL)
	s.start()
	return s
}

func (s *soak) start() {
	cmd := s.command("serve")
	cmd.Env = append(cmd.Env, "TMPDIR="+s.tmp)
	s.service.Store(s.serve(cmd))
}

func TestSoak(t *testing.T) {
	operations := *soakOperations
	if operations < 2000 {
		t.Fatalf("-operations is %d, too few to tell growth from warming up; give 2000 or more", operations)
	}
	s := newSoak(t, operations)
	killsEnd, warm := operations*6/10, operations*7/10
	kills := max(10, operations/500)

	s.drive(0, killsEnd, kills)
	s.drive(killsEnd, warm, 0)
	before := s.footprint()
	s.drive(warm, operations, 0)
	after := s.footprint()

	t.Logf("%d of %d operations answered, with %d kills; %d reports were cached and %d came from kept evaluators",
		s.answered.Load(), operations, kills, s.cached.Load(), s.kept.Load())
	t.Logf("the idle service went from %+v to %+v", before, after)
	if unanswered := operations - int(s.answered.Load()); unanswered > kills*(soakClients+1) {
		t.Errorf("%d operations had no answer, more than the kills can have cut short", unanswered)
	}
	if len(after.files) > len(before.files) || after.kib > before.kib*3/2 {
		t.Error("the service grew")
	}
	if s.cached.Load() == 0 {
		t.Error("no report was cached")
	}
	if s.kept.Load() == 0 && !hasOldNix(t) {
		t.Error("no kept evaluator answered")
	}
	s.restart()
	s.wantPromisesKept()
	s.stop(syscall.SIGTERM)
	s.wantNoStrayFiles()
	s.wantSound(defaults.InputsMax)
}

// drive shares operations out among the clients, with kills spread evenly among them.
func (s *soak) drive(from, to, kills int) {
	numbers := make(chan int)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer close(numbers)
	for client := range soakClients {
		clients.Go(func() {
			for n := range numbers {
				s.perform(client, n)
			}
		})
	}
	for n := from; n < to; n++ {
		numbers <- n
		if kills > 0 && n%((to-from)/kills) == 60 {
			s.restart()
		}
		if s.failures.Load() >= mostFailures {
			s.t.Fatalf("gave up at operation %d", n)
		}
		if (n+1)%10_000 == 0 {
			s.t.Logf("%d operations sent", n+1)
		}
	}
}

func (s *soak) restart() {
	groups := s.stop(syscall.SIGKILL)
	s.start()
	testbed.Eventually(s.t, "the next start has removed the cgroups", func() bool { return len(groups.left()) == 0 })
}

// perform sends an operation's requests in order, until one has no answer that the next could rely on.
func (s *soak) perform(client, n int) {
	worker := s.service.Load()
	for _, r := range s.choose(client, n) {
		status, answer := worker.call(r.route, r.body)
		if status == 0 {
			return // it was killed
		}
		if status == http.StatusConflict && strings.Contains(answer, "was closed") {
			break
		}
		if !r.isAnsweredBy(status, answer) {
			s.failures.Add(1)
			s.t.Errorf("operation %d, %s %s: want %q, got %d %.1500s", n, r.route, r.body, r.want, status, answer)
			break
		}
		s.record(r, answer)
	}
	s.answered.Add(1)
}

func (s *soak) record(r soakRequest, answer string) {
	var report struct {
		Cached bool
		Usage  struct{ Kept bool }
	}
	if r.route == evalRoute {
		if err := json.Unmarshal([]byte(answer), &report); err != nil {
			s.t.Error(err)
		}
	}
	switch {
	case report.Cached:
		s.cached.Add(1)
	case report.Usage.Kept:
		s.kept.Add(1)
	case r.stores != "":
		at := r.at(answer)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.promises[at] = append(s.promises[at], r.stores)
	}
}

func (s *soak) wantPromisesKept() {
	for at, texts := range s.promises {
		stored := s.read(at)
		for _, text := range texts {
			if !strings.Contains(stored, text) {
				s.t.Errorf("%q was acknowledged, and is not in %+v", text, at)
			}
		}
	}
}
