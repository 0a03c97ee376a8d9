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
	swept, err := b.sweep(100 * time.Hour)
	if err != nil || swept.Collected != 1 {
		b.t.Fatalf("%+v, %v", swept, err)
	}
}

// wantMessages spells a replayed message with a star.
func (b *bed) wantMessages(replay threads.Replay, want string) {
	b.t.Helper()
	transcript, err := b.Threads.Transcript(b.t.Context(), id)
	testbed.Check(b.t, err)
	var got []string
	for _, e := range transcript.Events {
		if e.Kind != threads.Message {
			continue
		}
		text := e.Text
		if e.Replayed {
			text = "*" + text
		}
		got = append(got, text)
	}
	if strings.Join(got, " ") != want || transcript.Thread.Replay != replay {
		b.t.Fatalf("got %q with the replay %q; want %q, %q", got, transcript.Thread.Replay, want, replay)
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
	b.wantMessages(threads.ReplayDone, "*one *two three four")
	if m.Calls.Load() != 1 {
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
		if strings.Contains(data, "attack") {
			return `{"verdict":"reject"}`
		}
		return allow
	})
	blocked := threads.Note{Kind: threads.Message, Role: threads.Expert, Text: "leak", Blocked: true}
	_, err := b.Append(t.Context(), id, blocked)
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
	onlyArchive := testbed.NewS3(t).Settings()
	onlyGuard := testbed.NewModel(t, testbed.Always(allow)).Settings("guard")
	for _, settings := range []string{onlyArchive, onlyGuard} {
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
		swept, err := b.sweep(0)
		if swept.Distilled != want || err != nil {
			t.Fatalf("%+v, %v", swept, err)
		}
	}
	const want = "# Why is my overlay recursive?\n\n" +
		"## Problem\n\nWhy is my overlay recursive?\nIt uses final.\n\n" +
		"## Solution\n\nUse prev.\n\n" +
		"## Diagnostic steps\n\n1. Evaluated o/r#n: It succeeded.\n"
	e := b.queued(1)[0]
	if e.Text() != want || e.Thread != id || !strings.HasPrefix(e.DocumentID, "why-is-my-overlay-recursive-") {
		t.Errorf("%+v", e)
	}
	b.say(threads.Genie, "", "You are welcome.")
	_, err := b.CloseThread(t.Context(), id, threads.Closing{Accepted: true})
	testbed.Check(t, err)
	swept, _ := b.sweep(0)
	if swept.Distilled != 0 {
		t.Errorf("accepting it again: %+v", swept)
	}
	_, err = b.CloseThread(t.Context(), id, threads.Closing{Answer: 1})
	testbed.WantError(t, err, fault.BadRequest, "no reply")
	if r, err := b.Recall(t.Context(), RecallArguments{Query: "overlay"}); len(r.Results) > 0 || err != nil {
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
	records, _ := b.Audit.Read(audit.Filter{Kind: audit.Proposal})
	if len(records) != 2 || records[0].Outcome != "skipped" || records[1].Outcome != "refused" {
		t.Errorf("%+v", records)
	}
	b.collect()
}

func TestAModelsSummaryIsProposedOnceAcrossACrash(t *testing.T) {
	m := testbed.NewModel(t, func(_, data string) string {
		const summary = `{"document_id":"another-entry","title":"Take %s","problem":"P","solution":%q}`
		return fmt.Sprintf(summary, rand.Text()[:6], data)
	})
	b := newBed(t, m.Settings("distiller"))
	b.accept("Use prev.")
	// The step after proposing fails, which leaves what a crash there would.
	db, err := sql.Open("sqlite3", b.Dir+"/threads/threads.db")
	testbed.Check(t, err)
	defer db.Close()
	const crash = "CREATE TRIGGER crash BEFORE UPDATE OF distill ON threads BEGIN SELECT raise(ABORT, 'crash'); END"
	_, err = db.ExecContext(t.Context(), crash)
	testbed.Check(t, err)
	if err := b.Distiller.One(t.Context(), id); err == nil {
		t.Fatal("it did not fail")
	}
	b.queued(1)
	_, err = db.ExecContext(t.Context(), "DROP TRIGGER crash")
	testbed.Check(t, err)
	testbed.Check(t, b.Distiller.One(t.Context(), id))
	e := b.queued(1)[0]
	if m.Calls.Load() != 1 || !strings.HasPrefix(e.DocumentID, "take-") || !strings.Contains(e.Solution, "Use prev.") {
		t.Errorf("%+v, after %d calls", e, m.Calls.Load())
	}
}

func TestAFailingModelIsWaitedForAndThenDoneWithout(t *testing.T) {
	b := newBed(t, testbed.NewModel(t, testbed.Always("")).Settings("distiller"))
	b.accept("Use prev.")
	_, err := b.sweep(time.Minute)
	if err == nil || !strings.Contains(err.Error(), "answered 500") {
		t.Error(err)
	}
	b.queued(0)
	swept, err := b.sweep(100 * time.Hour)
	if err != nil || swept.Collected != 0 {
		t.Errorf("%+v, %v", swept, err)
	}
	if e := b.queued(1)[0]; e.Solution != "Use prev." {
		t.Errorf("%+v", e)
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
