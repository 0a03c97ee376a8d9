package eval_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/testbed"
	"genie/threads"
)

// gatekeeper holds each evaluation inside Nix, on a download, until the test lets it go.
type gatekeeper struct {
	*bed
	url     string
	arrived chan string
	release map[string]chan struct{}
	queued  chan struct{} // closed once all have started
	running sync.WaitGroup
}

func newGatekeeper(t *testing.T, slots int) *gatekeeper {
	t.Helper()
	g := &gatekeeper{
		arrived: make(chan string, 10),
		release: map[string]chan struct{}{},
		queued:  make(chan struct{}),
	}
	for _, name := range []string{"a1", "a2", "a3", "b1", "c1"} {
		g.release[name] = make(chan struct{})
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		g.arrived <- name
		select {
		case <-g.release[name]:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	withSlots := func(c *config.Config) { c.Eval.MaxConcurrent = slots }
	g.bed = newBed(t, allow(server.Listener.Addr().String()), withSlots)
	t.Cleanup(g.running.Wait)
	return g
}

// start returns once the evaluation, in the thread that its name starts with, has reached the given step.
func (g *gatekeeper) start(name, step string) {
	g.t.Helper()
	g.restart() // a worker of its own, as another process would have
	dir := g.dir(fmt.Sprintf(`n = builtins.fetchurl { url = "%s/%s"; sha256 = "%064d"; };`, g.url, name, 0))
	reached := make(chan struct{})
	var once sync.Once
	ctx := progress.With(g.t.Context(), func(text string) {
		if !strings.Contains(text, step) {
			return
		}
		once.Do(func() { close(reached) })
		// One that says it is waiting has its place, however long it then stalls.
		if strings.HasPrefix(text, "waiting") {
			select {
			case <-g.queued:
			case <-g.t.Context().Done():
			}
		}
	})
	e := g.Eval
	g.running.Go(func() {
		// Only in a trusted evaluation does Nix make the download itself, and so keep its slot.
		_, _ = e.Evaluate(ctx, eval.Request{
			Source: eval.Source{Dir: dir}, Attr: "n", Thread: name[:1], SenderTier: threads.Trusted, Trusted: true,
		})
	})
	<-reached
}

func (g *gatekeeper) wantNext(name string) {
	g.t.Helper()
	if got := <-g.arrived; got != name {
		g.t.Fatalf("%s ran where %s should have", got, name)
	}
}

func TestOneAtATimePerThreadAndInArrivalOrder(t *testing.T) {
	g := newGatekeeper(t, 2)
	g.start("a1", "evaluate")
	g.wantNext("a1")
	g.start("a2", "thread's earlier")
	g.start("a3", "thread's earlier")
	// The busy thread holds one slot, and keeps no other thread waiting.
	g.start("b1", "evaluate")
	g.wantNext("b1")
	g.start("c1", "free slot")
	close(g.queued)
	for _, step := range []struct{ ends, next string }{{"a1", "c1"}, {"b1", "a2"}, {"a2", "a3"}} {
		close(g.release[step.ends])
		g.wantNext(step.next)
	}
}

func TestTrustNeedsThreadSenderAndRequest(t *testing.T) {
	b := newBed(t)
	dir := b.dir(`n = 1;`)
	for i, step := range []struct {
		thread  string
		sender  threads.Tier
		request bool
		want    threads.Tier
	}{
		{"", threads.Trusted, true, threads.Trusted},
		{"", threads.Public, true, threads.Public},
		{"", "", true, threads.Public},
		{"$t", threads.Trusted, false, threads.Public},
		{"$t", threads.Trusted, true, threads.Trusted},
		{"$t", threads.Public, true, threads.Public},
		{"$t", threads.Trusted, true, threads.Public}, // it has fallen, and never rises
		{"$u", threads.Trusted, true, threads.Trusted},
	} {
		b.restart()
		r := b.eval(dir+"#n", func(r *eval.Request) {
			r.Thread = step.thread
			r.SenderTier = step.sender
			r.Trusted = step.request
		})
		if r.Tier != step.want {
			t.Errorf("step %d ran as %s", i, r.Tier)
		}
	}
}

func TestAPublicSenderLowersAnEvaluationThatIsWaiting(t *testing.T) {
	b := newBed(t)
	ctx := progress.With(t.Context(), func(text string) {
		if strings.Contains(text, "free slot") {
			_, err := b.Threads.Append(t.Context(), "$t", threads.Note{Kind: threads.Message, Text: "Me too."})
			testbed.Check(t, err)
		}
	})
	r, err := b.Eval.Evaluate(ctx, eval.Request{
		Source:     eval.Source{Dir: b.dir(`n = 1;`)},
		Attr:       "n",
		Thread:     "$t",
		SenderTier: threads.Trusted,
		Trusted:    true,
	})
	if err != nil || r.Tier != threads.Public {
		t.Errorf("it ran as %q: %v", r.Tier, err)
	}
}

func TestAnEvaluationSeesOnlyItsOwnSourcesAndLeavesNothing(t *testing.T) {
	b := newBed(t)
	b.wantValue(b.dir(`n = builtins.seq (builtins.toFile "left" "x") 1;`)+"#n", "1")
	dir := b.dir(`n = import (derivation { name = "look";
		system = if builtins.pathExists ./arm then "aarch64-linux" else "x86_64-linux";
		builder = "/bin/sh"; args = [ "-c" ''
			set -- /nix/store/*-source /nix/store/*-left
			{ echo x >${self}/new; } 2>/dev/null || ro=true
			echo "[ $# \"''${2##*/}\" $ro ]" >$out
		'' ]; });`)
	if runtime.GOARCH == "arm64" {
		testbed.Write(t, dir, testbed.Files{"arm": ""})
	}
	b.wantValue(dir+"#n", `[ 2 "*-left" true ]`, func(r *eval.Request) {
		r.SenderTier = threads.Trusted
		r.Trusted = true
	})
}

func TestWorktreeStaysInItsThread(t *testing.T) {
	b := newBed(t)
	mine, theirs := b.Threads.CheckoutsDir("$mine"), b.Threads.CheckoutsDir("$theirs")
	testbed.Write(t, mine+"/ok", testbed.Flake(t, "n = 1;"))
	testbed.Write(t, theirs+"/private", testbed.Flake(t, "n = 2;"))
	testbed.Check(t, os.Symlink(theirs, mine+"/link"))
	// A git repository above the thread's folder is not the thread's.
	testbed.NewRepo(t, b.state)
	evaluate := func(subdir string) (eval.Report, error) {
		req := eval.Request{Source: eval.Source{Worktree: subdir}, Attr: "n", Thread: "$mine"}
		return b.Eval.Evaluate(t.Context(), req)
	}
	if r, err := evaluate("ok"); err != nil || r.Stdout != "1\n" {
		t.Errorf("%+v, %v", r, err)
	}
	relative := "../" + filepath.Base(theirs)
	for _, subdir := range []string{"link/private", relative + "/private", theirs + "/private", "private"} {
		_, err := evaluate(subdir)
		testbed.WantError(t, err, fault.BadRequest)
	}
}
