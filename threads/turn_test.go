package threads

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"testing"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/testbed"
)

func TestAnEditWaitsForTheTurn(t *testing.T) {
	b := newBed(t, false)
	_, turn, err := b.TakeTurn(t.Context(), id, Trusted)
	testbed.Check(t, err)
	waiting, written := make(chan struct{}), make(chan error)
	ctx := progress.With(t.Context(), func(string) { close(waiting) })
	go func() { written <- b.WriteFile(ctx, id, "file", []byte("new")) }()
	<-waiting
	if _, err := b.ReadFile(id, "file"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it was written in another's turn: %v", err)
	}
	testbed.Check(t, turn.End(nil))
	testbed.Check(t, <-written)
	if data, err := b.ReadFile(id, "file"); string(data) != "new" || b.say("hi", Trusted).Tier != Trusted {
		t.Errorf("the file has %q, %v; or the edit lowered the tier", data, err)
	}
}

func TestATurnSeesItsTierFallAndEndsWithItsThread(t *testing.T) {
	b := newBed(t, false)
	work, turn, err := b.TakeTurn(t.Context(), id, Trusted)
	testbed.Check(t, err)
	for _, want := range []Tier{Trusted, Public} {
		if tier, err := turn.Tier(); tier != want || err != nil {
			t.Errorf("the tier is %s, not %s: %v", tier, want, err)
		}
		b.say("a stranger's", Public)
	}
	_, err = b.End(t.Context(), id, Closing{})
	testbed.Check(t, err)
	<-work.Done()
	if err := turn.End(work.Err()); !errors.Is(err, ErrClosed) {
		t.Error(err)
	}
}

func TestACloneIsFetchedOnlyForAFreeNameAndMadeOnlyWithinTheQuota(t *testing.T) {
	b := newBed(t, false)
	fetches := 0
	clone := func(name string, bytes int64) (Checkout, error) {
		return b.Clone(t.Context(), id, Public, name, func(_ context.Context, add func(Commit) error) error {
			fetches++
			return add(Commit{ID: "abc", Bytes: bytes, CloneTo: func(dir string) error { return os.Mkdir(dir, 0o755) }})
		})
	}
	if c, err := clone("r", 1); err != nil || c != (Checkout{"r", "abc", b.CheckoutsDir(id) + "/r"}) {
		t.Fatalf("%+v, %v", c, err)
	}
	for name, cause := range map[string]string{"r": "already exists", "": "one name", "..": "one name"} {
		_, err := clone(name, 1)
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
	_, err := clone("large", 1<<20)
	testbed.WantError(t, err, fault.Limit, "threads.checkoutsMax")
	if entries, _ := os.ReadDir(b.CheckoutsDir(id)); fetches != 2 || len(entries) != 1 {
		t.Errorf("%d fetches made %v", fetches, entries)
	}
}

func TestOptionsWorkAtZeroOrAreRefused(t *testing.T) {
	for cause, o := range map[string]Options{"Dir": {}, "CloseAfter": {Dir: t.TempDir(), CloseAfter: -1}} {
		_, err := Open(o)
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
	s := open(t, Options{Dir: t.TempDir() + "/new"})
	defer s.Close()
	_, err := s.Append(t.Context(), id, Note{Kind: Message, Text: "hi"})
	testbed.Check(t, err)
	testbed.Check(t, s.WriteFile(t.Context(), id, "file", []byte("x")))
	if swept, err := s.Sweep(t.Context()); swept != (Swept{}) || err != nil {
		t.Errorf("a new thread was swept: %+v, %v", swept, err)
	}
	testbed.WantError(t, s.Replay(t.Context(), id, nil), fault.BadRequest, "Options.Archive")
}
