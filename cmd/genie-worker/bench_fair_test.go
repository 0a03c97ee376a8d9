package main

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"genie/internal/defaults"
	"genie/internal/testbed"
)

// preparedEvaluation returns a function that has the service run Nix on a flake with one input, each time in a new
// thread, so that neither a cached result nor a kept evaluator answers.
func preparedEvaluation(b *testing.B, h *host, s *service) func() {
	b.Helper()
	dep := h.forge.Repo(b, "o/dep")
	id := dep.Commit(testbed.Files{"flake.nix": "{ outputs = _: { n = 42; }; }"})
	input := testbed.GitHubNode("dep", "o/dep", id, dep.ArchiveHash(id))
	rev := h.forge.Repo(b, "o/r").Commit(testbed.Flake(b, "n = dep.n;", input))
	var threads atomic.Int64
	evaluate := func() {
		_, answer := s.call("POST /v1/evals", launch(fmt.Sprint("$t", threads.Add(1)), "o/r", rev, "n", ""))
		if !strings.Contains(answer, `"42\n"`) {
			b.Error(answer)
		}
	}
	evaluate()
	return evaluate
}

// stallFetchers has strangers ask for repositories whose packs never come, and returns once they hold every place
// to fetch. The other requests wait for one. All end with the benchmark.
func stallFetchers(b *testing.B, h *host, s *service, requests int) {
	b.Helper()
	var stalled atomic.Int64
	h.forge.Before.Store(new(func(r *http.Request, _ int64) {
		stalled.Add(1)
		<-r.Context().Done()
	}))
	var strangers sync.WaitGroup
	b.Cleanup(func() {
		kill(s.Cmd)
		strangers.Wait()
	})
	rev := h.forge.Repo(b, "o/stalls").Commit(nil)
	for n := range requests {
		repo := fmt.Sprint("o/stalls", n)
		testbed.Check(b, os.Symlink("stalls", h.forge.Dir+"/"+repo))
		strangers.Go(func() { s.call("POST /v1/evals", launch(fmt.Sprint("$stranger", n), repo, rev, "n", "")) })
	}
	allArrived := fmt.Sprintf("genie_threads{state=\"open\"} %d\n", 1+requests) // one prepared the flake
	testbed.Eventually(b, "every fetcher is stalled", func() bool {
		_, metrics := s.call("GET /metrics", "")
		return stalled.Load() == defaults.MaxFetches && strings.Contains(metrics, allArrived)
	})
}

// stalledAndIdle is a service with stalled requests, and a prepared evaluation on it and on a service with none.
type stalledAndIdle struct {
	stalled           *service
	onStalled, onIdle func()
}

func newStalledAndIdle(b *testing.B, requests int) stalledAndIdle {
	b.Helper()
	start := func() (*host, *service) {
		h := benchHost(b)
		h.set(fmt.Sprintf("eval.maxQueued = %d\n", requests))
		return h, h.serve(h.command("serve"))
	}
	stalledHost, stalled := start()
	idleHost, idle := start()
	pair := stalledAndIdle{stalled, preparedEvaluation(b, stalledHost, stalled), preparedEvaluation(b, idleHost, idle)}
	stallFetchers(b, stalledHost, stalled, requests)
	untilQuiet(b, stalled)
	return pair
}

func (s stalledAndIdle) compare(b *testing.B, what string) {
	b.Helper()
	m := testbed.Medians(61, testbed.Timed, s.onStalled, s.onIdle)
	testbed.Ratio(b, what, m[0], m[1], 0, 1.2)
}

// untilQuiet lets the requests that have arrived reach their places in line.
func untilQuiet(b *testing.B, s *service) {
	b.Helper()
	testbed.Eventually(b, "the service is quiet", func() bool { return percentOfCore(b, s, time.Second) < 20 })
}

// percentOfCore watches the service's own process for a while.
func percentOfCore(b *testing.B, s *service, while time.Duration) float64 {
	b.Helper()
	seconds := func() (n float64) {
		_, metrics := s.call("GET /metrics", "")
		_, rest, _ := strings.Cut(metrics, "\nprocess_cpu_seconds_total ")
		_, err := fmt.Sscan(rest, &n)
		testbed.Check(b, err)
		return n
	}
	before := seconds()
	time.Sleep(while)
	return 100 * (seconds() - before) / while.Seconds()
}

func BenchmarkStalledFetchers(b *testing.B) {
	newStalledAndIdle(b, 2*defaults.MaxFetches).compare(b, "prepared, every fetcher stalled / idle worker")
}

func BenchmarkThousandWaiting(b *testing.B) {
	pair := newStalledAndIdle(b, 1000+defaults.MaxFetches)
	used := percentOfCore(b, pair.stalled, 10*time.Second)
	testbed.Figure(b, "% of a core, with 1,000 requests waiting", fmt.Sprintf("%.1f", used), "", "under 5", used < 5)
	pair.compare(b, "prepared, 1,000 requests waiting / idle worker")
}

func BenchmarkThousandAtOnce(b *testing.B) {
	const crowd = 1000
	h := benchHost(b)
	h.set(fmt.Sprintf("eval.maxQueued = %d\n", crowd))
	evaluate := preparedEvaluation(b, h, h.serve(h.command("serve")))
	perEvaluation := func(clients, each int) time.Duration {
		var all sync.WaitGroup
		return testbed.Timed(func() {
			for range clients {
				all.Go(func() {
					for range each {
						evaluate()
					}
				})
			}
			all.Wait()
		}) / time.Duration(clients*each)
	}
	// Just enough clients to keep the slots busy, both before and after, so that drift falls on both sides.
	const few = 2 * defaults.MaxConcurrent
	before := perEvaluation(few, 50)
	crowded := perEvaluation(crowd, 1)
	after := perEvaluation(few, 50)
	testbed.Ratio(b, "time for each of 1,000 at once / of 4 at a time", crowded, (before+after)/2, 0, 1.2)
}
