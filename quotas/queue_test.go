package quotas

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestQueueServesEachLineInArrivalOrder(t *testing.T) {
	testbed.Seed(t)
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "queue")
	rapid.Check(t, func(t *rapid.T) {
		q := Queue{Path: path, Slots: rapid.IntRange(1, 3).Draw(t, "slots")}
		lines := map[string][]*Place{}
		defer func() {
			for _, p := range slices.Concat(lines["a"], lines["b"]) {
				p.Leave()
			}
		}()
		name := rapid.SampledFrom([]string{"a", "b"})
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				line := name.Draw(t, "line")
				p, err := q.Join(ctx, line)
				if err != nil {
					t.Fatal(err)
				}
				lines[line] = append(lines[line], p)
			},
			"leave": func(t *rapid.T) {
				line := name.Draw(t, "line")
				if len(lines[line]) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(lines[line])-1).Draw(t, "place")
				lines[line][i].Leave()
				lines[line] = slices.Delete(lines[line], i, i+1)
			},
			"": func(t *rapid.T) {
				for line, places := range lines {
					for i, p := range places {
						if ready, err := p.Ready(); err != nil || ready != (i < q.Slots) {
							t.Fatalf("place %d in %s: ready %t, %v", i, line, ready, err)
						}
					}
				}
			},
		})
	})
}

func TestQueueNeverOverfillsUnderContention(t *testing.T) {
	q := Queue{Path: filepath.Join(t.TempDir(), "queue"), Slots: 2}
	var inside atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 50 {
				p, err := q.Join(t.Context(), "")
				if err != nil {
					t.Error(err)
					return
				}
				err = p.Wait(t.Context())
				n := inside.Add(1)
				if err != nil || n > 2 {
					t.Errorf("%d inside, %v", n, err)
					return
				}
				inside.Add(-1)
				p.Leave()
			}
		})
	}
	wg.Wait()
}

func TestWaitingCanBeCancelled(t *testing.T) {
	q := Queue{Path: filepath.Join(t.TempDir(), "queue"), Slots: 1}
	first, err := q.Join(t.Context(), "")
	testbed.Check(t, err)
	defer first.Leave()
	second, err := q.Join(t.Context(), "")
	testbed.Check(t, err)
	defer second.Leave()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := second.Wait(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAQueueWithNoSlotsIsRefused(t *testing.T) {
	// Without the refusal, Take would wait for ever.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	for _, slots := range []int{0, -1} {
		q := Queue{Path: filepath.Join(t.TempDir(), "queue"), Slots: slots}
		_, err := q.Join(ctx, "")
		testbed.WantError(t, err, fault.BadRequest, "Slots", "1 or more")
		_, err = q.Take(ctx, "")
		testbed.WantError(t, err, fault.BadRequest, "Slots", "1 or more")
	}
}
