package distill

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review"
	"genie/review/screen"
	"genie/threads"
)

const id = "$abc:example.org"

// acceptedAt returns a store with one thread, whose answer was accepted at that time.
func acceptedAt(t *testing.T, when time.Time) *threads.Store {
	t.Helper()
	s, err := threads.Open(threads.Options{Dir: t.TempDir(), Now: func() time.Time { return when }})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, s.Close()) })
	for _, n := range []threads.Note{
		{Kind: threads.Message, Role: threads.Asker, Text: "How do I update one input?"},
		{Kind: threads.Message, Role: threads.Genie, Text: "Name it after nix flake update."},
	} {
		_, err := s.Append(t.Context(), id, n)
		testbed.Check(t, err)
	}
	_, err = s.End(t.Context(), id, threads.Closing{Accepted: true})
	testbed.Check(t, err)
	return s
}

// fullInbox has no room for another proposal.
func fullInbox(t *testing.T) review.Inbox {
	t.Helper()
	in := review.Inbox{
		Queue:        review.Queue{Dir: t.TempDir()},
		Screen:       screen.New(screen.Options{}),
		MaxQueued:    1,
		MaxPerThread: 1,
	}
	p := review.Proposal{DocumentID: "first", Title: "A title", Problem: "A problem", Solution: "A solution"}
	if r, err := in.Propose(t.Context(), p); err != nil || r.Status != review.Pending {
		t.Fatalf("%+v, %v", r, err)
	}
	return in
}

func TestADistillerThatLacksAPartNamesIt(t *testing.T) {
	for want, d := range map[string]Distiller{
		"Distiller.Threads": {},
		"Distiller.Lock":    {Threads: acceptedAt(t, time.Now())},
	} {
		_, err := d.All(t.Context())
		testbed.WantError(t, err, fault.Worker, want)
		testbed.WantError(t, d.One(t.Context(), id), fault.Worker, want)
	}
}

func TestAZeroGiveUpAfterAndNoClockTakeTheirDefaults(t *testing.T) {
	d := Distiller{Inbox: fullInbox(t), Lock: filepath.Join(t.TempDir(), "lock")}
	limit := time.Now().Add(-defaults.CollectAfter)

	d.Threads = acceptedAt(t, limit.Add(time.Hour))
	if done, err := d.All(t.Context()); done != 0 || !errors.Is(err, review.ErrFull) {
		t.Errorf("before the limit: %d done, %v", done, err)
	}
	d.Threads = acceptedAt(t, limit.Add(-time.Hour))
	if done, err := d.All(t.Context()); done != 1 || err != nil {
		t.Errorf("after the limit: %d done, %v", done, err)
	}
}

func TestASummaryKeepsTheFirstErrorHoweverManyEvaluationsFollow(t *testing.T) {
	const failed = "o/r#v: It failed.\na.nix:1:1: error: undefined variable 'pkgs'"
	var x exchange
	texts := []string{"o/r#n: It succeeded.", failed, failed}
	for n := range 2 * maxSteps {
		texts = append(texts, fmt.Sprintf("o/r#v%d: It succeeded.", n))
	}
	for _, text := range texts {
		x.evaluations = append(x.evaluations, threads.Event{Note: threads.Note{Kind: threads.Evaluation, Text: text}})
	}
	steps := assemble(x, id).DiagnosticSteps
	if len(steps) != maxSteps || steps[0] != "Evaluated "+failed || !strings.Contains(steps[maxSteps-1], "v19") {
		t.Errorf("%q", steps)
	}
}

func TestADraftThatAnEarlierReleaseKeptIsProposedAsItIsAndOnce(t *testing.T) {
	inbox := review.Inbox{Queue: review.Queue{Dir: t.TempDir()}}
	d := Distiller{Threads: acceptedAt(t, time.Now()), Inbox: inbox, Lock: filepath.Join(t.TempDir(), "lock")}
	old := review.Proposal{DocumentID: "hi-all", Title: "hi all", Problem: "P", Solution: "S", Thread: id}.Tidy()
	draft, err := json.Marshal(old)
	testbed.Check(t, err)
	a, err := d.Threads.Acceptance(t.Context(), id)
	testbed.Check(t, err)
	testbed.Check(t, d.Threads.KeepDraft(t.Context(), a, string(draft)))
	testbed.Check(t, inbox.Queue.Put(old)) // that release was killed just after this

	for _, want := range []int{1, 0} {
		if done, err := d.All(t.Context()); done != want || err != nil {
			t.Fatalf("%d done, %v", done, err)
		}
	}
	if l, err := inbox.Queue.List(); err != nil || len(l.Entries) != 1 || l.Entries[0].ID != old.ID() {
		t.Errorf("%+v, %v", l, err)
	}
}
