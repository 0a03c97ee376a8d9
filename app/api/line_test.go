package api

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"genie/internal/defaults"
	"genie/internal/testbed"
)

func (l *line) waiting() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.waiters)
}

func from(sender, launch string) string { return fmt.Sprintf(`{"sender":%q,%s`, sender, launch[1:]) }

// ofCommit makes a launch name the commit of o/r by its id, so that no server is asked.
func (b *bed) ofCommit(launch string) string {
	id := testbed.OpenRepo(b.t, b.forge.Dir+"/o/r").Git("rev-parse", "main")
	return strings.Replace(launch, `"main"`, `"`+id+`"`, 1)
}

// crowd is evaluations that would never end by themselves. They hang up when the test ends.
type crowd struct {
	b                 *bed
	clients           sync.WaitGroup
	answered, refused atomic.Int64
}

func (b *bed) crowd() *crowd {
	c := &crowd{b: b}
	b.t.Cleanup(c.clients.Wait)
	return c
}

func (c *crowd) ask(launch string) (hangUp func()) {
	ctx, hangUp := context.WithCancel(c.b.t.Context())
	req := c.b.request(ctx, "POST /v1/evals", launch)
	c.clients.Go(func() {
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			return
		}
		defer resp.Body.Close()
		if resp.StatusCode == http.StatusTooManyRequests {
			c.refused.Add(1)
		}
		c.answered.Add(1)
	})
	return hangUp
}

// spin returns once Nix is at work.
func (c *crowd) spin(sender, thread string) (hangUp func()) {
	marker := rand.Text()
	hangUp = c.ask(from(sender, c.b.ofCommit(launch(thread, "spin", "x: x # "+marker))))
	testbed.Eventually(c.b.t, "it spins", func() bool { return testbed.Processes(marker) > 0 })
	return hangUp
}

func (b *bed) untilWaiting(n int) {
	b.t.Helper()
	testbed.Eventually(b.t, fmt.Sprint(n, " wait"), func() bool { return b.evals.waiting() == n })
}

// patient keeps the worker's timer from ending what only the test is to end.
const patient = "eval.timeout = '1h'\n"

func TestStalledDownloadsDelayNothingThatIsPreparedOrCached(t *testing.T) {
	b := newBed(t, "")
	b.publish()
	b.call(200, "POST /v1/evals", launch("$quiet", "n", ""))
	b.call(200, "POST /v1/threads/$quiet/checkouts", `{"repo":"o/r"}`)

	var stalled atomic.Int64
	b.forge.Before.Store(new(func(r *http.Request, _ int64) {
		if r.Context().Err() == nil {
			stalled.Add(1)
		}
		<-r.Context().Done()
	}))
	const beyond = 2
	strangers := b.crowd()
	for n := range defaults.MaxFetches + beyond {
		repo := fmt.Sprint("o/stalls", n)
		b.forge.Repo(t, repo).Commit(nil)
		strangers.ask(strings.Replace(launch(fmt.Sprint("$t", n), "n", ""), "o/r", repo, 1))
	}
	testbed.Eventually(t, "every fetcher is stalled", func() bool {
		return stalled.Load() == defaults.MaxFetches && b.evals.waiting() == beyond
	})

	b.call(200, "POST /v1/evals", launch("$quiet", "n", ""), `"cached":true`)
	b.call(200, "POST /v1/evals", launch("$quiet", "n", "x: x + 1"), `"2\n"`)
	b.call(200, "POST /v1/evals", b.ofCommit(launch("$new", "n", "x: x + 2")), `"3\n"`)
	b.call(204, "PUT /v1/threads/$quiet/files/r/flake.nix", "{ outputs = _: { n = 4; }; }")
	b.call(200, "POST /v1/evals", `{"thread":"$quiet","request":{"worktreeSubdir":"r","attr":"n"}}`, `"4\n"`)
	b.call(200, "POST /v1/threads/$quiet/tools/diff", `{}`, "n = 4")
	if stalled.Load() != defaults.MaxFetches || strangers.answered.Load() > 0 {
		t.Errorf("%d downloads began, and %d ended", stalled.Load(), strangers.answered.Load())
	}
}

func TestASenderWithTwelveThreadsDelaysOthersByOneEvaluation(t *testing.T) {
	b := newBed(t, patient)
	b.publish()
	greedy := b.crowd()
	endFirst := greedy.spin("@greedy", "$g0")
	greedy.spin("@greedy", "$g1")
	for n := 2; n < 12; n++ {
		greedy.ask(from("@greedy", b.ofCommit(launch(fmt.Sprint("$g", n), "spin", ""))))
	}
	b.untilWaiting(10)

	var others sync.WaitGroup
	for n, sender := range []string{"@first", "@second"} {
		body := from(sender, b.ofCommit(launch("$"+sender, "n", "")))
		others.Go(func() { b.call(200, "POST /v1/evals", body, `"1\n"`) })
		b.untilWaiting(11 + n)
	}
	endFirst()
	others.Wait()
	b.untilWaiting(9)
	if greedy.answered.Load() > 0 {
		t.Errorf("%d of the twelve were answered", greedy.answered.Load())
	}
}

func TestFourThreadsThatFillTheLineShutNobodyOut(t *testing.T) {
	b := newBed(t, patient)
	b.publish()
	cached := b.ofCommit(launch("$quiet", "n", ""))
	b.call(200, "POST /v1/evals", cached)

	busy := b.crowd()
	endFirst := busy.spin("", "$t0")
	busy.spin("", "$t1")
	most := b.w.Config.Eval.MaxQueued
	for thread := range 4 {
		body := b.ofCommit(launch(fmt.Sprint("$t", thread), "spin", ""))
		if thread >= 2 {
			body = b.ofCommit(launch(fmt.Sprint("$t", thread), "n", ""))
		}
		for range most / 4 {
			busy.ask(body)
		}
	}
	b.untilWaiting(most)
	b.call(429, "POST /v1/evals", b.ofCommit(launch("$t3", "n", "")), "in this thread")

	b.call(200, "POST /v1/evals", cached, `"cached":true`)
	b.call(204, "PUT /v1/threads/$quiet/files/note", "text")
	b.call(200, "GET /v1/threads/$quiet/files/note", "", "text")
	b.call(200, "POST /v1/threads/$quiet/tools/read", `{"path":"note"}`, "text")
	if busy.answered.Load() > 0 {
		t.Errorf("%d places were lost to what needs none", busy.answered.Load())
	}

	var newcomer sync.WaitGroup
	body := b.ofCommit(launch("$quiet", "n", "x: x + 1"))
	newcomer.Go(func() { b.call(200, "POST /v1/evals", body, `"2\n"`) })
	testbed.Eventually(t, "one gives up its place", func() bool { return busy.refused.Load() == 1 })
	endFirst()
	newcomer.Wait()
}

func TestAFullLineTakesAPlaceFromWhoeverHasMost(t *testing.T) {
	for _, c := range []struct {
		waiting   string // senders, in arrival order; one in upper case has waited before
		newcomer  string
		displaced int // or -1, if the newcomer is refused
	}{
		{"a a a b b c c d d e e f", "g", 2},
		{"a a b b c c d d e e f f", "g", 11},
		{"a a A b b c c d d e e f", "f", 1},
		{"a a b b c c d d e e f g", "g", -1},
		{"a b c d e f g h i j k l", "m", -1},
		{"A A A b c d e f g h i j", "k", -1},
	} {
		l, displaced := newLine(12), -1
		for i, name := range strings.Fields(c.waiting) {
			sender := strings.ToLower(name)
			_, err := l.admit(&waiter{sender: sender, mayRefuse: name == sender, refuse: func(error) { displaced = i }})
			testbed.Check(t, err)
		}
		_, err := l.admit(&waiter{sender: c.newcomer, mayRefuse: true})
		if displaced != c.displaced || errors.Is(err, errBusy) != (displaced < 0) || l.waiting() != 12 {
			t.Errorf("%+v: %d was displaced, %d wait, %v", c, displaced, l.waiting(), err)
		}
	}
}
