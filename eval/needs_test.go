package eval_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"genie/app/config"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/testbed"
)

// mirrored names the repositories that the worker has fetched.
func (b *bed) mirrored() string {
	b.t.Helper()
	listing, err := b.Mirrors.List(b.t.Context())
	testbed.Check(b.t, err)
	var names []string
	for _, m := range listing.Mirrors {
		names = append(names, m.URL[strings.LastIndex(m.URL, "/")+1:])
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func (b *bed) wantMirrored(want string) {
	b.t.Helper()
	if got := b.mirrored(); got != want {
		b.t.Errorf("fetched %q, want %q", got, want)
	}
}

// asGit is the same input, for Nix's git fetcher.
func asGit(n testbed.Node) testbed.Node {
	original := fmt.Sprintf(`"type":"git","url":"https://github.com/o/%s"`, n.Name)
	n.Locked = original + `,"ref":"main","revCount":1` + strings.TrimPrefix(n.Locked, n.Original)
	n.Original = original
	return n
}

// web serves files on loopback. It stalls on /stall, and has no other path.
type web struct {
	*httptest.Server
	t     *testing.T
	mu    sync.Mutex
	files map[string]string
	asked []string
}

func newWeb(t *testing.T) *web {
	w := &web{t: t, files: map[string]string{}}
	w.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.asked = append(w.asked, r.URL.Path)
		content, found := w.files[r.URL.Path]
		w.mu.Unlock()
		switch {
		case r.URL.Path == "/stall":
			<-r.Context().Done()
		case found:
			fmt.Fprint(rw, content)
		default:
			http.NotFound(rw, r)
		}
	}))
	t.Cleanup(w.Close)
	return w
}

func (w *web) host() string { return w.Listener.Addr().String() }

func (w *web) put(path, content string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files[path] = content
}

// tarball serves the files as an archive, and returns their narHash.
func (w *web) tarball(path string, files testbed.Files) string {
	dir := w.t.TempDir()
	testbed.Write(w.t, dir+"/top", files)
	w.put(path, testbed.Run(w.t, exec.CommandContext(w.t.Context(), "tar", "-cC", dir, "--mtime=@1234", "top")))
	return testbed.NewNix(w.t).Hash(dir + "/top")
}

// node locks /NAME as a tarball that is no flake.
func (w *web) node(name, narHash string) testbed.Node {
	original := fmt.Sprintf(`"type":"tarball","url":"%s/%s"`, w.URL, name)
	locked := fmt.Sprintf(`%s,"narHash":%q`, original, narHash)
	return testbed.Node{Name: name, NotFlake: true, Original: original, Locked: locked}
}

// wantAsked wants exactly these requests since it was last called.
func (w *web) wantAsked(want ...string) {
	w.t.Helper()
	if asked := w.forget(); !slices.Equal(asked, want) {
		w.t.Errorf("the server was asked for %q, want %q", asked, want)
	}
}

func (w *web) forget() (asked []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	asked, w.asked = w.asked, nil
	return asked
}

func TestOnlyTheInputsThatAreNeededAreFetched(t *testing.T) { eitherWay(t, onlyNeededInputsAreFetched) }

func onlyNeededInputsAreFetched(t *testing.T, b *bed) {
	var nodes []testbed.Node
	for i, name := range []string{"a", "b", "c", "g", "g2", "unused"} {
		nodes = append(nodes, b.dependency(name, valueFlake(i+1)))
	}
	nodes[3], nodes[4] = asGit(nodes[3]), asGit(nodes[4])
	dir := b.dir(`none = 0; sum = a.n + b.n; git = g2.n; list = [ a.n c.n g.n ]; bad = throw "no";`, nodes...)

	b.wantValue(dir+"#none", "0")
	b.wantFailure(dir+"#bad", eval.None, "an error from Nix")
	b.wantMirrored("")
	if r := b.wantValue(dir+"#sum", "3"); r.Stderr != "" || len(r.Denied)+len(r.Unprepared)+len(r.Warnings) > 0 {
		t.Errorf("the runs that were given up show in the report: %+v", r)
	}
	b.wantMirrored("a b")
	b.wantValue(dir+"#git", "5")
	b.wantMirrored("a b g2")
	b.wantValue(dir+"#list", "[ 1 3 4 ]")
	b.wantMirrored("a b c g g2")
}

func TestOfTwoRevisionsOfARepositoryOnlyTheNeededIsFetched(t *testing.T) {
	b := newBed(t)
	older := b.dependency("dep", valueFlake(1))
	newer := b.dependency("dep", valueFlake(2))
	newer.Name = "newer"
	b.wantValue(b.dir("n = dep.n;", older, newer)+"#n", "1")
	if packs := b.forge.Packs.Load(); packs != 1 {
		t.Errorf("%d packs were sent", packs)
	}
}

func TestAnUnusedInputsServerIsNeverAsked(t *testing.T) {
	w := newWeb(t)
	b := newBed(t, allow(w.host()))
	dir := b.dir(`v = 1; n = import "${data}/n"; lost = "${gone}";`,
		w.node("stall", nix.Hash{1}.String()), w.node("gone", nix.Hash{2}.String()),
		w.node("data", w.tarball("/data", testbed.Files{"n": "7"})))
	b.wantValue(dir+"#v", "1")
	w.wantAsked()
	b.wantValue(dir+"#n", "7")
	w.wantAsked("/data")

	// The worker asks, and then Nix. The next time the worker knows better.
	b.wantFailure(dir+"#lost", eval.None, `"gone" could not be fetched`)
	w.wantAsked("/gone", "/gone")
	b.wantFailure(dir+"#lost", eval.None, `"gone" could not be fetched`)
	w.wantAsked("/gone")
	b.eval(dir+"#lost", func(r *eval.Request) { r.NoCache = true })
	w.wantAsked("/gone", "/gone")
}

func TestAServerThatStalledIsNotWaitedForAgain(t *testing.T) {
	w := newWeb(t)
	b := newKeepingBed(t, allow(w.host()), func(c *config.Config) { c.Eval.PrepareTimeout.Value = 6 * time.Second })
	dir := b.dir(`v = 1; n = "${stall}";`, w.node("stall", nix.Hash{1}.String()))
	b.wantValue(dir+"#v", "1")
	for _, thread := range []string{"$t", ""} {
		r := b.eval(dir+"#n", in(thread))
		if r.Result.LimitHit != eval.None || !strings.Contains(r.Finding, `"stall" took too long to fetch`) {
			t.Errorf("%s: %s", r.Result.LimitHit, r.Finding)
		}
	}
	w.wantAsked("/stall")
}

func TestNixNeverFetchesAnInputItselfBecauseItFetchesSomethingElse(t *testing.T) {
	own, other := newWeb(t), newWeb(t)
	b := newBed(t, allow(own.host(), other.host()))
	own.put("/file", "1")
	// A name of its own keeps the worker from supplying it.
	outputs := fmt.Sprintf(`first = import (builtins.fetchurl { name = "x"; url = "%s/file"; sha256 = %q; });
		n = self.first + import "${near}/n"; far = import "${far}/n" + self.first;`, own.URL, flatHash("1"))
	dir := b.dir(outputs, own.node("near", own.tarball("/near", testbed.Files{"n": "10"})),
		other.node("far", other.tarball("/far", testbed.Files{"n": "20"})))
	b.wantValue(dir+"#n", "11")
	other.wantAsked()
	b.wantValue(dir+"#far", "21")
	other.wantAsked("/far")
	own.put("/near", "gone")
	b.wantValue(dir+"#n", "11")
}

func flatHash(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }
