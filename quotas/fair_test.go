package quotas

import (
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"genie/internal/fault"
	"genie/internal/testbed"
)

// inProcess spells a path as no other number does, which to this package is another process.
func inProcess(n int, path string) string { return strings.Repeat("/.", n) + path }

// named is a place whose sender is the first letter of its name.
type named struct {
	*Place
	name string
}

func TestSendersTakeTurns(t *testing.T) {
	for _, c := range []struct {
		slots, reserved int
		arrive          string
		served          []string // at first, and then as each in turn leaves
	}{
		{1, 0, "a1 a2 a3 a4 b1 c1 b2", []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}},
		{1, 0, "c1 a1 b1", []string{"c1", "a1", "b1"}},
		{2, 0, "a1 a2 a3 a4 b1 b2", []string{"a1 a2", "b1", "a3", "b2", "a4"}},
		{4, 0, "a1 a2 a3 a4 a5 b1 b2", []string{"a1 a2 a3 a4", "b1", "b2", "a5"}},
		{4, 2, "a1 a2 a3 b1 c1 d1", []string{"a1 a2 b1 c1", "d1", "a3"}},
	} {
		q := FairQueue{Path: filepath.Join(t.TempDir(), "queue"), Slots: c.slots, Reserved: c.reserved}
		var waiting, running []named
		for name := range strings.FieldsSeq(c.arrive) {
			p, err := q.Join(t.Context(), name[:1])
			testbed.Check(t, err)
			t.Cleanup(p.Leave)
			waiting = append(waiting, named{p, name})
		}
		for step, want := range c.served {
			var got []string
			waiting = slices.DeleteFunc(waiting, func(p named) bool {
				if p.isSettled() {
					got, running = append(got, p.name), append(running, p)
				}
				return p.isSettled()
			})
			if strings.Join(got, " ") != want {
				t.Errorf("%+v: at step %d, %q were served", c, step, got)
			}
			running[0].Leave()
			running = running[1:]
		}
	}
}

// Processes look in any order, so only what holds for every order is asked of them.
func TestFairQueueKeepsItsRulesAcrossProcesses(t *testing.T) {
	testbed.Seed(t)
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "queue")
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.IntRange(1, 4).Draw(t, "slots")
		reserved := rapid.IntRange(0, slots-1).Draw(t, "reserved")
		var places []named
		defer func() {
			for _, p := range places {
				p.Leave()
			}
		}()
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				sender := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "sender")
				q := FairQueue{inProcess(rapid.IntRange(0, 2).Draw(t, "process"), path), slots, reserved}
				p, err := q.Join(ctx, sender)
				if err != nil {
					t.Fatal(err)
				}
				places = append(places, named{p, sender})
			},
			"leave": func(t *rapid.T) {
				if len(places) > 0 {
					i := rapid.IntRange(0, len(places)-1).Draw(t, "place")
					places[i].Leave()
					places = slices.Delete(places, i, i+1)
				}
			},
			"": func(t *rapid.T) { wantFair(t, places, slots, reserved) },
		})
	})
}

func wantFair(t *rapid.T, places []named, slots, reserved int) {
	// A look may let another process's place in. No timer moves anything while all the lines are locked.
	var all []*line
	for _, p := range places {
		if !slices.Contains(all, p.line) {
			all = append(all, p.line)
			p.line.mu.Lock()
			defer p.line.mu.Unlock()
		}
	}
	for range len(places) + 1 {
		for _, l := range all {
			l.advance()
		}
	}
	running, held, waits := 0, map[string]int{}, map[string]bool{}
	for i, p := range places {
		switch {
		case !p.isSettled():
			waits[p.name] = true
		case p.err != nil || waits[p.name]:
			t.Fatalf("place %d has overtaken its sender's earlier one, or failed: %v", i, p.err)
		default:
			running++
			held[p.name]++
		}
	}
	for sender, n := range held {
		if n > slots-reserved {
			t.Fatalf("%s has %d slots", sender, n)
		}
	}
	for sender := range waits {
		if running < slots-reserved || held[sender] == 0 && running < slots {
			t.Fatalf("%s waits with %d running", sender, running)
		}
	}
	if running > slots {
		t.Fatalf("%d are running", running)
	}
}

func TestASenderWithManyProcessesHasOneTurn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue")
	var places []*Place
	for n, sender := range []string{"a", "a", "a", "b"} {
		p, err := FairQueue{Path: inProcess(n, path), Slots: 1}.Join(t.Context(), sender)
		testbed.Check(t, err)
		places = append(places, p)
	}
	// With one slot, any other order would never end.
	for _, i := range []int{0, 3, 1, 2} {
		testbed.Check(t, places[i].Wait(t.Context()))
		places[i].Leave()
	}
}

func TestTheSlotOfOneWhoStepsOutIsNobodysSecond(t *testing.T) {
	for otherProcess := range 2 {
		path := filepath.Join(t.TempDir(), "queue")
		join := func(process int, sender string) *Place {
			p, err := FairQueue{Path: inProcess(process, path), Slots: 2}.Join(t.Context(), sender)
			testbed.Check(t, err)
			t.Cleanup(p.Leave)
			return p
		}
		want := func(what string, p *Place, served bool) {
			if ready, err := p.Ready(); ready != served || err != nil {
				t.Errorf("across %d processes, %s: %t, %v", otherProcess+1, what, ready, err)
			}
		}
		away := join(otherProcess, "b")
		want("a's first", join(0, "a"), true)
		second := join(0, "a")
		away.StepOut()
		want("a's second", second, false)
		if second.line.polls() != (otherProcess == 1) {
			t.Error("only another process is a reason to poll")
		}
		newcomer := join(0, "c")
		want("a sender who has none", newcomer, true)
		newcomer.Leave()
		back := join(otherProcess, "b")
		away.Leave()
		want("the one who comes back", back, true)
		back.StepOut()
		back.Leave()
		want("a's second, once b is done", second, true)
	}
}

func TestAFairQueueSharesItsSlotsWithAPlainOneAndNeverOverfills(t *testing.T) {
	path := filepath.Join(t.TempDir(), "queue")
	var inside atomic.Int32
	var wg sync.WaitGroup
	for n := range 12 {
		join, name := FairQueue{Path: inProcess(n%2, path), Slots: 2}.Join, strings.Repeat("a", n%3)
		if n < 2 {
			join, name = Queue{Path: inProcess(2*n, path), Slots: 2}.Join, ""
		}
		wg.Go(func() {
			for range 30 {
				p, err := join(t.Context(), name)
				if err != nil {
					t.Error(err)
					return
				}
				err = p.Wait(t.Context())
				if n := inside.Add(1); err != nil || n > 2 {
					t.Errorf("%d inside, %v", n, err)
				}
				inside.Add(-1)
				p.Leave()
			}
		})
	}
	wg.Wait()
}

func TestAFairQueueThatCouldServeNobodyIsRefused(t *testing.T) {
	for _, q := range []FairQueue{{}, {Slots: 2, Reserved: 2}, {Slots: 2, Reserved: -1}} {
		_, err := q.Join(t.Context(), "a")
		testbed.WantError(t, err, fault.BadRequest, "Slots", "Reserved")
	}
}
