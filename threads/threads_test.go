package threads

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/quotas"
	"genie/threads/archive"
)

const id = "$abc/+:example.org"

type bed struct {
	*Store
	t     *testing.T
	clock time.Time
	s3    *testbed.S3
}

func newBed(t *testing.T, withArchive bool) *bed {
	t.Helper()
	b := &bed{t: t, clock: time.Unix(1_800_000_000, 0)}
	o := Options{
		Dir:               t.TempDir(),
		CloseAfter:        24 * time.Hour,
		CollectAfter:      96 * time.Hour,
		CheckoutsMax:      64 << 10,
		CheckoutsTotalMax: 96 << 10,
		BrokerPerDay:      2,
		Now:               func() time.Time { return b.clock },
	}
	if withArchive {
		b.s3 = testbed.NewS3(t)
		o.Archive = archive.New(archive.Options(b.s3.S3Address))
	}
	b.Store = open(t, o)
	t.Cleanup(func() { testbed.Check(t, b.Close()) })
	return b
}

func open(t *testing.T, o Options) *Store {
	t.Helper()
	s, err := Open(o)
	testbed.Check(t, err)
	return s
}

func (b *bed) restart() {
	testbed.Check(b.t, b.Close())
	b.Store = open(b.t, b.opts)
}

func (b *bed) add(n Note) Receipt {
	b.t.Helper()
	r, err := b.Append(b.t.Context(), id, n)
	testbed.Check(b.t, err)
	return r
}

func (b *bed) say(text string, tier Tier) Thread {
	b.t.Helper()
	return b.add(Note{Kind: Message, Text: text, SenderTier: tier}).Thread
}

// after moves the clock on and sweeps. It wants the counts "{closed archived collected}", and an error exactly when
// the archive is down.
func (b *bed) after(d time.Duration, want string) {
	b.t.Helper()
	b.clock = b.clock.Add(d)
	archiveDown := b.s3 != nil && b.s3.Down.Load()
	got, err := b.Sweep(b.t.Context())
	failed := err != nil
	if fmt.Sprint(got) != want || failed != archiveDown {
		b.t.Fatalf("the sweep did %v, %v; want %s", got, err, want)
	}
}

func TestALifeFromFirstMessageToCollection(t *testing.T) {
	b := newBed(t, true)
	first := b.say("first question", Trusted)
	testbed.Check(t, b.KeepResult(t.Context(), id, "key", []byte("value")))
	testbed.Check(t, b.WriteFile(t.Context(), id, "repo/file", nil))
	b.after(24*time.Hour-time.Second, "{0 0 0}")
	b.after(time.Second, "{1 1 0}")
	if !strings.Contains(b.s3.Last(t, first.ArchiveKey()), "first question") {
		t.Error("closing did not archive it")
	}

	b.after(72*time.Hour-time.Second, "{0 0 0}")
	b.restart()
	th := b.say("resumed", Public)
	if th.State != "open" || th.Events != 2 || th.Tier != Public || th.Archived {
		t.Errorf("%+v", th)
	}
	if kept, err := b.Result(t.Context(), id, "key"); string(kept) != "value" {
		t.Errorf("the cache has %q, %v", kept, err)
	}
	th = b.say("again", Trusted)
	if th.Tier != Public {
		t.Error("the tier rose")
	}
	_, err := b.End(t.Context(), id, Closing{Accepted: true})
	testbed.Check(t, err)
	b.after(0, "{0 1 0}")
	th = b.add(Note{Kind: Escalation, Text: "late package"}).Thread
	if th.State != "closed" {
		t.Error("a record resumed it")
	}

	b.s3.Down.Store(true)
	b.after(96*time.Hour, "{0 0 0}")
	b.s3.Down.Store(false)
	b.after(0, "{0 0 1}")
	_, err = b.Get(t.Context(), id)
	kept, _ := b.Result(t.Context(), id, "key")
	files, _ := filepath.Glob(b.opts.Dir + "/*/*")
	if !errors.Is(err, ErrNotFound) || kept != nil || len(files) > 0 {
		t.Errorf("after collection: %v, %q, %q", err, kept, files)
	}

	th = b.say("a new life", Trusted)
	if th.Events != 1 || th.Tier != Trusted {
		t.Errorf("%+v", th)
	}
	b.after(96*time.Hour, "{1 0 1}")
	firstLife := b.s3.Last(t, first.ArchiveKey())
	secondLife := b.s3.Last(t, "")
	if !strings.Contains(firstLife, "late package") || !strings.Contains(secondLife, "a new life") {
		t.Error("one life's archive replaced another's")
	}
}

func TestWithNoArchiveThreadsAreCollectedAllTheSame(t *testing.T) {
	b := newBed(t, false)
	b.say("hello", "")
	b.after(95*time.Hour, "{1 0 0}")
	b.after(time.Hour, "{0 0 1}")
}

func TestABlockedReplyIsKeptOnlyAsItsLabel(t *testing.T) {
	b := newBed(t, true)
	secret := rand.Text()
	reply := Note{Kind: Message, Role: Expert, ExpertTier: "tier2", Text: secret + " one"}
	b.add(reply)
	_, err := b.End(t.Context(), id, Closing{})
	testbed.Check(t, err)
	b.after(0, "{0 1 0}")
	b.add(Note{Kind: Guard, Direction: Out, Verdict: Block, Text: reply.Text})
	b.after(0, "{0 1 0}")
	b.add(Note{Kind: Guard, Direction: Out, Verdict: Allow, Text: secret + " three\n"})
	b.add(Note{Kind: Guard, Direction: Out, Verdict: Block, Text: " " + secret + " three"})
	b.add(Note{Kind: Escalation, Text: secret + " three"})
	reply.Text = secret + " two"
	reply.Blocked = true
	b.add(reply)
	_, err = b.Archive(t.Context(), id)
	testbed.Check(t, err)
	archived := b.s3.Last(t, "")
	if strings.Contains(archived, secret) || strings.Count(archived, `"expert_tier":"tier2","blocked":true`) != 2 {
		t.Error(archived)
	}
	files, _ := filepath.Glob(b.opts.Dir + "/threads.db*")
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(secret)) {
			t.Errorf("%s has the text", file)
		}
	}
}

func TestRetriesAndBadEvents(t *testing.T) {
	b := newBed(t, false)
	once := Note{Kind: Message, ID: "$event", Text: "hi"}
	first := b.add(once)
	second := b.add(once)
	if first.Seq != 1 || second.Seq != 1 || second.Thread.Events != 1 || second.Thread.Tier != Public {
		t.Errorf("%+v", second)
	}
	for cause, n := range map[string]Note{
		"kind must": {Text: "x"},
		"empty":     {Kind: Message},
		"role must": {Kind: Message, Role: "x"},
		"tier is":   {Kind: Message, Text: "x", SenderTier: "x"},
		"direction": {Kind: Guard, Direction: In, Verdict: Block},
		"labels":    {Kind: Message, Blocked: true, ExpertTier: "the reply itself"},
		"256 KiB":   {Kind: Message, Text: strings.Repeat("x", maxTextBytes+1)},
	} {
		_, err := b.Append(t.Context(), id, n)
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
	var err error
	for err == nil {
		_, err = b.Append(t.Context(), id, Note{Kind: Message, Text: strings.Repeat("x", maxTextBytes)})
	}
	testbed.WantError(t, err, fault.Limit, "full")
}

func TestTheBrokersCapHoldsForAnyDayAndAcrossRestarts(t *testing.T) {
	b := newBed(t, false)
	wantGrant := func(thread, eventID string, remaining int) {
		t.Helper()
		g, err := b.Grant(t.Context(), thread, Note{Action: Gist, ID: eventID})
		testbed.Check(t, err)
		if g.Remaining != remaining {
			t.Errorf("%d remain, want %d", g.Remaining, remaining)
		}
	}
	wantGrant(id, "a", 1)
	wantGrant(id, "a", 0) // a retry is told 0, and is not counted
	b.clock = b.clock.Add(10 * time.Hour)
	wantGrant(id, "", 0)
	b.restart()
	_, err := b.Grant(t.Context(), id, Note{Action: Gist})
	if spent, ok := errors.AsType[*quotas.SpentError](err); !ok || spent.RetryAfter != 14*time.Hour {
		t.Errorf("over the cap: %#v", err)
	}
	wantGrant("$other", "", 1)
	b.clock = b.clock.Add(14 * time.Hour)
	wantGrant(id, "", 0)
}

func TestClosingEndsTheWatchEvenIfItResumesAtOnce(t *testing.T) {
	b := newBed(t, false)
	ctx, stop := b.watch(t.Context(), b.say("hi", ""))
	defer stop()
	other := open(t, b.opts)
	defer other.Close()
	_, err := other.End(t.Context(), id, Closing{})
	testbed.Check(t, err)
	b.say("again", "")
	<-ctx.Done()
	if !errors.Is(context.Cause(ctx), ErrClosed) {
		t.Error(context.Cause(ctx))
	}
}

func TestCheckoutsKeepToTheirThreadAndQuota(t *testing.T) {
	b := newBed(t, false)
	ctx := t.Context()
	for _, thread := range []string{id, "$other"} {
		_, err := b.arrive(ctx, thread, Public, b.update)
		testbed.Check(t, err)
	}
	testbed.Check(t, b.WriteFile(ctx, "$other", "private", make([]byte, 48<<10)))
	absolute := b.CheckoutsDir("$other")
	relative := "../" + hashOf("$other")
	testbed.Write(t, b.CheckoutsDir(id), testbed.Files{"link": "-> " + absolute, "up": "-> " + relative, "dir/x": ""})
	for _, name := range []string{"link/private", "up/private", relative + "/private", absolute + "/private"} {
		_, err := b.ReadFile(id, name)
		testbed.WantError(t, err, fault.BadRequest)
		testbed.WantError(t, b.WriteFile(ctx, id, name, nil), fault.BadRequest)
		testbed.WantError(t, b.Remove(ctx, id, name), fault.BadRequest)
	}
	testbed.WantError(t, b.WriteFile(ctx, id, "dir", nil), fault.BadRequest, "is a directory")
	testbed.WantError(t, b.WriteFile(ctx, id, "big", make([]byte, 64<<10)), fault.Limit, "threads.checkoutsMax")
	testbed.WantError(t, b.WriteFile(ctx, id, "big", make([]byte, 32<<10)), fault.Limit, "threads.checkoutsTotalMax")
	testbed.Check(t, b.Remove(ctx, "$other", "private"))
	testbed.Check(t, b.WriteFile(ctx, id, "big", make([]byte, 32<<10)))
}

func TestAnIDRepeatsOnlyItsOwnEvent(t *testing.T) {
	b := newBed(t, false)
	b.add(Note{Kind: Message, ID: "$1", Text: "hi"})
	verdict := b.add(Note{Kind: Guard, ID: "$1", Direction: In, Verdict: Allow})
	grant, err := b.Grant(t.Context(), id, Note{ID: "$1", Action: Gist})
	if verdict.Seq != 2 || grant.Seq != 3 || grant.Remaining != 1 || err != nil {
		t.Errorf("%+v, %+v, %v", verdict, grant, err)
	}
	_, err = b.Grant(t.Context(), id, Note{ID: "$1", Action: PullRequest})
	testbed.WantError(t, err, fault.BadRequest, "another event has that id")
}

func TestNewS3KeysNeedNoRestart(t *testing.T) {
	b := newBed(t, true)
	b.say("hi", Public)
	testbed.Check(t, os.Rename(b.s3.SecretKeyFile, b.s3.SecretKeyFile+".away"))
	_, err := b.Archive(t.Context(), id)
	testbed.WantError(t, err, fault.Worker, "s3.secretKeyFile")
	testbed.Check(t, os.Rename(b.s3.SecretKeyFile+".away", b.s3.SecretKeyFile))
	_, err = b.Archive(t.Context(), id)
	testbed.Check(t, err)
}
