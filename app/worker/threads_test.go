package worker

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"testing"
	"time"

	"genie/app/config"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review"
	"genie/threads"
)

const (
	id    = "$abc:example.org"
	allow = `{"verdict":"allow"}`
)

type bed struct {
	*Worker
	t     *testing.T
	clock time.Time
}

func newBed(t *testing.T, settings string) *bed {
	t.Helper()
	c, err := config.Parse([]byte(settings))
	testbed.Check(t, err)
	b := &bed{t: t, clock: time.Unix(1_800_000_000, 0)}
	b.Worker, err = Open(t.Context(), c, t.TempDir(), Options{Now: func() time.Time { return b.clock }})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, b.Close()) })
	return b
}

func (b *bed) say(role threads.Role, tier threads.Tier, text string) threads.Thread {
	b.t.Helper()
	r, err := b.Append(b.t.Context(), id, threads.Note{Kind: threads.Message, Role: role, SenderTier: tier, Text: text})
	testbed.Check(b.t, err)
	return r.Thread
}

func (b *bed) sweep(after time.Duration) (Swept, error) {
	b.clock = b.clock.Add(after)
	return b.Sweep(b.t.Context())
}

func (b *bed) collect() {
	b.t.Helper()
	if swept, err := b.sweep(100 * time.Hour); err != nil || swept.Collected != 1 {
		b.t.Fatalf("%+v, %v", swept, err)
	}
}

// wantMessages spells a replayed message with a star.
func (b *bed) wantMessages(replay threads.Replay, want string) {
	b.t.Helper()
	t, err := b.Threads.Transcript(b.t.Context(), id)
	var got []string
	for _, e := range t.Events {
		if e.Kind == threads.Message {
			got = append(got, map[bool]string{true: "*"}[e.Replayed]+e.Text)
		}
	}
	if err != nil || strings.Join(got, " ") != want || t.Thread.Replay != replay {
		b.t.Fatalf("got %q with the replay %q, %v; want %q, %q", got, t.Thread.Replay, err, want, replay)
	}
}

func TestACollectedThreadIsReplayedOnceScreened(t *testing.T) {
	m, s3 := testbed.NewModel(t, testbed.Always(allow)), testbed.NewS3(t)
	b := newBed(t, m.Settings("guard")+s3.Settings())
	b.say(threads.Asker, threads.Public, "one")
	b.say(threads.Genie, "", "two")
	b.wantMessages(threads.ReplayNone, "one two")
	b.collect()

	m.Play(func(_, data string) string {
		if data != "[message asker]\none\n\n[message genie]\ntwo\n\n" {
			t.Errorf("the guard was shown %q", data)
		}
		return allow
	})
	if thread := b.say(threads.Asker, threads.Trusted, "three"); thread.Tier != threads.Public {
		t.Errorf("the tier rose to %s", thread.Tier)
	}
	b.say(threads.Asker, threads.Trusted, "four")
	if b.wantMessages(threads.ReplayDone, "*one *two three four"); m.Calls.Load() != 1 {
		t.Errorf("%d reviews", m.Calls.Load())
	}

	b.collect()
	m.Play(testbed.Always(`{"verdict":"rewrite","text":"gist"}`))
	b.say(threads.Asker, "", "five")
	b.wantMessages(threads.ReplayDone, "*gist five")
	b.collect()
	m.Play(testbed.Always(`{"verdict":"reject"}`))
	b.say(threads.Asker, "", "six")
	b.wantMessages(threads.ReplayDone, "six")

	// One bad message does not take the others with it, and a blocked one does not come back.
	b.say(threads.Asker, "", "attack")
	b.say(threads.Expert, "", "leak")
	b.collect()
	m.Play(func(_, data string) string {
		return map[bool]string{true: `{"verdict":"reject"}`, false: allow}[strings.Contains(data, "attack")]
	})
	_, err := b.Append(t.Context(), id, threads.Note{Kind: threads.Message, Role: threads.Expert, Text: "leak", Blocked: true})
	testbed.Check(t, err)
	b.wantMessages(threads.ReplayDone, "*six * ")
}

func TestWhileTheGuardIsDownNothingIsReplayedOrLost(t *testing.T) {
	m, s3 := testbed.NewModel(t, testbed.Always("")), testbed.NewS3(t)
	b := newBed(t, m.Settings("guard")+s3.Settings())
	b.say(threads.Asker, "", "one")
	b.collect()
	b.say(threads.Asker, "", "two")
	b.wantMessages(threads.ReplayPending, "two")
	b.collect()

	m.Play(testbed.Always(allow))
	s3.Down.Store(true)
	b.say(threads.Asker, "", "three")
	b.wantMessages(threads.ReplayPending, "three")
	s3.Down.Store(false)
	// Its own life is in the archive by now, and is not an earlier one.
	_, err := b.CloseThread(t.Context(), id, threads.Closing{})
	testbed.Check(t, err)
	b.say(threads.Asker, "", "four")
	b.wantMessages(threads.ReplayDone, "*one *two three four")
}

func TestWithNoArchiveOrNoGuardAThreadStartsFresh(t *testing.T) {
	for _, settings := range []string{testbed.NewS3(t).Settings(), testbed.NewModel(t, testbed.Always(allow)).Settings("guard")} {
		b := newBed(t, settings)
		b.say(threads.Asker, "", "one")
		b.collect()
		b.say(threads.Asker, "", "two")
		b.wantMessages("", "two")
	}
}

func (b *bed) accept(answer string) {
	b.t.Helper()
	b.say(threads.Asker, "", "Why is my overlay recursive?\r\nIt uses \x1b[1mfinal\x1b[0m.")
	b.say(threads.Genie, "", "A first try.")
	_, err := b.Threads.Append(b.t.Context(), id, threads.Note{Kind: threads.Evaluation, Text: "o/r#n: It succeeded."})
	testbed.Check(b.t, err)
	b.say(threads.Expert, "", answer)
	b.say(threads.Asker, "", "Thanks!")
	_, err = b.CloseThread(b.t.Context(), id, threads.Closing{Accepted: true})
	testbed.Check(b.t, err)
}

func (b *bed) queued(want int) []review.Entry {
	b.t.Helper()
	l, err := b.Memory.Queue.List()
	if err != nil || len(l.Entries) != want {
		b.t.Fatalf("want %d queued: %+v, %v", want, l, err)
	}
	return l.Entries
}

func TestAnAcceptedAnswerIsProposedAndNotAdmitted(t *testing.T) {
	b := newBed(t, "")
	b.accept("Use prev.")
	for _, want := range []int{1, 0} {
		if swept, err := b.sweep(0); swept.Distilled != want || err != nil {
			t.Fatalf("%+v, %v", swept, err)
		}
	}
	const want = "# Why is my overlay recursive?\n\n## Problem\n\nWhy is my overlay recursive?\nIt uses final.\n\n## Solution\n\nUse prev.\n\n" +
		"## Diagnostic steps\n\n1. Evaluated o/r#n: It succeeded.\n"
	if e := b.queued(1)[0]; e.Text() != want || e.Thread != id || !strings.HasPrefix(e.DocumentID, "why-is-my-overlay-recursive-") {
		t.Errorf("%+v", e)
	}
	b.say(threads.Genie, "", "You are welcome.")
	_, err := b.CloseThread(t.Context(), id, threads.Closing{Accepted: true})
	if swept, _ := b.sweep(0); swept.Distilled != 0 || err != nil {
		t.Errorf("accepting it again: %+v, %v", swept, err)
	}
	_, err = b.CloseThread(t.Context(), id, threads.Closing{Answer: 1})
	testbed.WantError(t, err, fault.BadRequest, "no reply")
	if r, err := b.Recall(t.Context(), "overlay", 5); len(r.Results) > 0 || err != nil {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestWhatMayNotBeKeptIsNotProposed(t *testing.T) {
	b := newBed(t, "")
	b.say(threads.Genie, "", "An answer with no question.")
	_, err := b.CloseThread(t.Context(), id, threads.Closing{Accepted: true})
	testbed.Check(t, err)
	testbed.Check(t, b.Distiller.One(t.Context(), id))
	b.accept("Use ghp_" + (rand.Text() + rand.Text())[:36])
	_, err = b.CloseThread(t.Context(), id, threads.Closing{Answer: 5})
	testbed.Check(t, err)
	testbed.Check(t, b.Distiller.One(t.Context(), id))
	b.queued(0)
	if records, _ := b.Audit.Read(audit.Filter{Kind: audit.Proposal}); len(records) != 2 || records[0].Outcome != "skipped" || records[1].Outcome != "refused" {
		t.Errorf("%+v", records)
	}
	b.collect()
}

func TestAModelsSummaryIsProposedOnceAcrossACrash(t *testing.T) {
	m := testbed.NewModel(t, func(_, data string) string {
		return fmt.Sprintf(`{"document_id":"another-entry","title":"Take %s","problem":"P","solution":%q}`, rand.Text()[:6], data)
	})
	b := newBed(t, m.Settings("distiller"))
	b.accept("Use prev.")
	// The step after proposing fails, which leaves what a crash there would.
	db, err := sql.Open("sqlite3", b.Dir+"/threads/threads.db")
	testbed.Check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "CREATE TRIGGER crash BEFORE UPDATE OF distill ON threads BEGIN SELECT raise(ABORT, 'crash'); END")
	if testbed.Check(t, err); b.Distiller.One(t.Context(), id) == nil {
		t.Fatal("it did not fail")
	}
	b.queued(1)
	_, err = db.ExecContext(t.Context(), "DROP TRIGGER crash")
	testbed.Check(t, err)
	testbed.Check(t, b.Distiller.One(t.Context(), id))
	if e := b.queued(1)[0]; m.Calls.Load() != 1 || !strings.HasPrefix(e.DocumentID, "take-") || !strings.Contains(e.Solution, "Use prev.") {
		t.Errorf("%+v, after %d calls", e, m.Calls.Load())
	}
}

func TestAFailingModelIsWaitedForAndThenDoneWithout(t *testing.T) {
	b := newBed(t, testbed.NewModel(t, testbed.Always("")).Settings("distiller"))
	b.accept("Use prev.")
	if _, err := b.sweep(time.Minute); err == nil || !strings.Contains(err.Error(), "answered 500") {
		t.Error(err)
	}
	b.queued(0)
	if swept, err := b.sweep(100 * time.Hour); err != nil || swept.Collected != 0 || b.queued(1)[0].Solution != "Use prev." {
		t.Errorf("%+v, %v", swept, err)
	}
	b.collect()
}

func TestAFullQueueDoesNotKeepAThreadForEver(t *testing.T) {
	b := newBed(t, "bank.maxQueued = 1\n"+testbed.NewModel(t, testbed.Always("not JSON")).Settings("distiller"))
	_, err := b.Memory.Propose(t.Context(), review.Proposal{DocumentID: "d", Title: "T", Problem: "P", Solution: "S"})
	testbed.Check(t, err)
	b.accept("Use prev.")
	_, err = b.sweep(time.Minute)
	testbed.WantError(t, err, fault.Limit, "no room")
	_, err = b.sweep(100 * time.Hour)
	testbed.Check(t, err)
	b.collect()
}
