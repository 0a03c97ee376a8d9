package mirrors

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestACommitIsFetchedAloneAndThenNeedsNoNetwork(t *testing.T) {
	b := newBed(t)
	up, first := b.repo("o/r", 2*mebibyte)
	second := up.Commit(testbed.Files{"noise": "gone"})
	up.Commit(testbed.Files{"later": testbed.Noise(1, 2*mebibyte)})
	mirror := b.mustCommit("o/r", second)
	if got := mirror.Git("rev-list", "--all"); got != second || b.forge.BytesSent.Load() > mebibyte {
		t.Errorf("the mirror has %q after %d bytes", got, b.forge.BytesSent.Load())
	}
	b.mustCommit("o/r", first).Git("fsck", "--strict")
	b.forge.Close()
	for _, id := range []string{first, second} {
		if c, err := b.commit("o/r", id); err != nil || c != (Commit{ID: id, Time: 1700000000}) {
			t.Errorf("with upstream down: %+v, %v", c, err)
		}
	}
	_, err := b.Resolve(t.Context(), b.remote("o/r"), "main")
	testbed.WantError(t, err, fault.Worker, "fetch https://github.com/o/r")
	b.wantListed("o/r")
}

func TestResolveAsksUpstreamEachTime(t *testing.T) {
	b := newBed(t)
	up, first := b.repo("o/r", 0)
	up.Git("tag", "light")
	up.Git("tag", "-a", "-m", "v1", "v1.0")
	up.Git("branch", "feature/x")
	up.Git("branch", "other/main")
	b.fetch("o/r")
	second := up.Commit(nil)
	for rev, want := range map[string]string{
		"": second, "HEAD": second, "main": second, "refs/heads/main": second, "light": first, "v1.0": first,
		"feature/x": first, first[:9]: first, second[:7]: second, strings.ToUpper(first): first,
	} {
		if got, err := b.Resolve(t.Context(), b.remote("o/r"), rev); got != want || err != nil {
			t.Errorf("%q: %s, %v", rev, got, err)
		}
	}
	for _, rev := range []string{
		"x", "nope", "abcdef123", "--upload-pack=x", "main~2", "main~x", "main^{tree}", "~1",
		"a..b", "ma*", "a b", "main:x", strings.Repeat("x", 300),
	} {
		_, err := b.Resolve(t.Context(), b.remote("o/r"), rev)
		testbed.WantError(t, err, fault.BadRequest, "revision")
	}
	_, err := b.commit("o/r", strings.Repeat("1", 40))
	testbed.WantError(t, err, fault.BadRequest, "no branch, tag or commit")
	_, err = b.Resolve(t.Context(), b.remote("o/absent"), "main")
	testbed.WantError(t, err, fault.BadRequest, "was not found")
}

func TestFetchFollowsHeadPrunesAndSendsOnlyWhatIsNew(t *testing.T) {
	b := newBed(t)
	up, first := b.repo("o/r", 2*mebibyte)
	up.Git("branch", "doomed")
	up.Git("update-ref", "refs/pull/1/head", up.Commit(testbed.Files{"big": testbed.Noise(2, 8*mebibyte)}))
	up.Git("reset", "-q", "--hard", first)
	b.fetch("o/r")
	b.fetch("o/r")
	up.Git("branch", "-D", "doomed")
	up.Git("branch", "-m", "trunk")
	tip := up.Commit(nil)
	mirror := b.fetch("o/r")
	mirror.Git("fsck", "--strict")
	got := mirror.Git("for-each-ref", "--format=%(HEAD) %(refname) %(objectname)")
	if got != "* refs/heads/trunk "+tip {
		t.Errorf("refs: %q", got)
	}
	if sent, packs := b.forge.BytesSent.Load(), b.forge.Packs.Load(); sent > 3*mebibyte || packs != 2 {
		t.Errorf("upstream sent %d bytes in %d packs", sent, packs)
	}
	b.wantListed("o/r")
}

func TestHistoryCompletesAMirrorOfCommits(t *testing.T) {
	for _, inUse := range []bool{false, true} {
		b := newBed(t)
		up, _ := b.repo("o/r", 0)
		tip := up.Commit(nil)
		b.mustCommit("o/r", tip)
		if inUse {
			t.Cleanup(b.lease("o/r").Release)
		}
		m := b.lease("o/r")
		if c, err := m.Commit(t.Context(), tip, true); c.Count != 2 || err != nil {
			t.Errorf("in use %t: %+v, %v", inUse, c, err)
		}
		m.Release()
		// A commit on no branch must not cut the history again.
		stray := up.Git("commit-tree", "-p", tip, "-m", "stray", "HEAD^{tree}")
		up.Git("update-ref", "refs/pull/1/head", stray)
		if got := b.mustCommit("o/r", stray).Git("rev-list", "--count", stray); got != "3" {
			t.Errorf("in use %t: %s commits", inUse, got)
		}
		b.wantListed("o/r")
	}
}

func TestServerThatCannotSendOneCommit(t *testing.T) {
	b := newBed(t)
	up, first := b.repo("o/r", 0)
	up.Commit(nil)
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Git-Protocol")
		b.forge.Config.Handler.ServeHTTP(w, r)
	}))
	defer old.Close()
	b.restart(func(o *Options) { o.Rewrite = Rewrites{"https://github.com/": old.URL + "/"} })
	if c, err := b.commit("o/r", first); c.ID != first || err != nil {
		t.Errorf("%+v, %v", c, err)
	}
}

func TestManyRequestsMakeOneFetch(t *testing.T) {
	b := newBed(t)
	_, id := b.repo("o/a", mebibyte)
	b.repo("o/b", mebibyte)
	var wg sync.WaitGroup
	for range 6 {
		wg.Go(func() {
			_, commitErr := b.commit("o/a", id)
			_, fetchErr := b.Fetch(t.Context(), b.remote("o/b"))
			if err := errors.Join(commitErr, fetchErr); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if packs := b.forge.Packs.Load(); packs != 2 {
		t.Errorf("%d packs for two repositories", packs)
	}
}

func TestOverTheCapIsAbortedRemovedAndNotTriedAgain(t *testing.T) {
	b := newBed(t, func(o *Options) { o.PerRepoMax = mebibyte })
	_, id := b.repo("o/big", 48*mebibyte)
	for _, fetch := range []func() error{
		func() error { _, err := b.Fetch(t.Context(), b.remote("o/big")); return err },
		func() error { _, err := b.commit("o/big", id); return err },
	} {
		b.forge.BytesSent.Store(0)
		testbed.WantError(t, fetch(), fault.Limit, "1.0 MiB", "mirrors.perRepoMax")
		// The rest of what was sent lay in socket buffers.
		if sent := b.forge.BytesSent.Load(); sent > 32*mebibyte {
			t.Errorf("%d bytes were sent", sent)
		}
		b.restart()
		requests := b.forge.Requests.Load()
		testbed.WantError(t, fetch(), fault.Limit, "mirrors.perRepoMax")
		b.wantListed("")
		if b.forge.Requests.Load() != requests {
			t.Error("it was downloaded again")
		}
	}
	b.restart(func(o *Options) { o.PerRepoMax = 64 * mebibyte })
	b.fetch("o/big")
}

func TestGrowingPastTheCap(t *testing.T) {
	b := newBed(t, func(o *Options) { o.PerRepoMax = 3 * mebibyte })
	up, first := b.repo("o/r", 2*mebibyte)
	b.fetch("o/r")
	second := up.Commit(testbed.Files{"noise": testbed.Noise(9, 2*mebibyte)})
	_, err := b.Fetch(t.Context(), b.remote("o/r"))
	testbed.WantError(t, err, fault.Limit, "mirrors.perRepoMax")
	b.wantListed("")
	// Each commit fits alone, so each can be had.
	for _, id := range []string{first, second} {
		if got := b.mustCommit("o/r", id).Git("rev-list", "--all"); got != id {
			t.Errorf("the mirror has %q", got)
		}
	}
}

func TestLeastRecentlyUsedGoesUnlessInUse(t *testing.T) {
	b := newBed(t, func(o *Options) { o.TotalMax = 5 * mebibyte / 2 })
	for _, name := range []string{"o/a", "o/b", "o/c", "o/d"} {
		b.repo(name, mebibyte)
	}
	b.fetch("o/a")
	b.fetch("o/b")
	testbed.Check(t, b.Touch(t.Context(), b.remote("o/a")))
	b.restart()
	b.fetch("o/c")
	b.wantListed("o/c o/a")

	defer b.lease("o/a").Release()
	b.fetch("o/d")
	b.wantListed("o/d o/a")
	_, err := b.Evict(t.Context(), b.remote("o/a"))
	testbed.WantError(t, err, fault.Worker, "in use")

	defer b.lease("o/d").Release()
	_, err = b.Fetch(t.Context(), b.remote("o/b"))
	testbed.WantError(t, err, fault.Limit, "in use", "mirrors.totalMax")
	b.wantListed("o/d o/a")
}

func TestEvictingAMirrorThatAnotherIsRemoving(t *testing.T) {
	b := newBed(t)
	b.repo("o/a", 0)
	b.fetch("o/a")
	remote := b.remote("o/a")
	second := make(chan error)
	b.budget.Evicting = func(ctx context.Context, _ string) {
		go func() {
			_, err := b.Evict(ctx, remote)
			second <- err
		}()
		// This lets the second see the mirror; it must give the same answer if it does not.
		time.Sleep(50 * time.Millisecond)
	}
	_, err := b.Evict(t.Context(), remote)
	testbed.Check(t, err)
	testbed.WantError(t, <-second, fault.BadRequest, "there is no mirror of")
	b.wantListed("")
}

// stall makes the forge stop after so many bytes of each pack, until the client hangs up.
func (b *bed) stall(after int64) {
	b.forge.Before.Store(new(func(r *http.Request, sent int64) {
		if sent >= after {
			<-r.Context().Done()
		}
	}))
}

func TestAFetchInFlightIsCountedAndCancellingLeavesNothing(t *testing.T) {
	b := newBed(t, func(o *Options) { o.TotalMax = 5 * mebibyte / 2 })
	b.repo("o/a", mebibyte)
	b.repo("o/b", 9*mebibyte/4)
	b.fetch("o/a")
	b.stall(2 * mebibyte)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		_, err := b.Fetch(ctx, b.remote("o/b"))
		done <- err
	}()
	testbed.Eventually(t, "the download evicts the other mirror", func() bool {
		list, err := b.List(t.Context())
		return err == nil && len(list.Mirrors) == 0 && list.InFlightBytes > 3*mebibyte/2
	})
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || testbed.Processes(b.forge.URL) > 0 {
		t.Errorf("%v, with %d gits left", err, testbed.Processes(b.forge.URL))
	}
	b.wantListed("")
}

func TestAFetchHasADeadline(t *testing.T) {
	b := newBed(t, func(o *Options) { o.FetchTimeout = time.Second })
	b.repo("o/r", mebibyte)
	b.stall(0)
	_, err := b.Fetch(t.Context(), b.remote("o/r"))
	testbed.WantError(t, err, fault.Limit, "mirrors.fetchTimeout")
	b.wantListed("")
}

func TestLockFilesDoNotBlockTheNextFetch(t *testing.T) {
	b := newBed(t)
	up, _ := b.repo("o/r", 0)
	testbed.Write(t, b.fetch("o/r").Dir, testbed.Files{
		"packed-refs.lock": "", "HEAD.lock": "", "refs/heads/main.lock": "", "objects/pack/tmp_pack_x": "x",
	})
	tip := up.Commit(nil)
	if got := b.fetch("o/r").Git("rev-parse", "HEAD"); got != tip {
		t.Errorf("HEAD is %s", got)
	}
	b.wantListed("o/r")
}
