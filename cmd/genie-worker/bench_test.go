package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"genie/app/api"
	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/internal/testbed"
	"genie/mirrors"
	"genie/quotas"
)

// These benchmarks print ratios between things that they time in one run. `make bench`
// runs each once, with GENIE_BENCH_WORKER naming the real program; docs/performance.md has the method.

func benchHost(b *testing.B) *host {
	b.Helper()
	h := newHost(b, "")
	h.program = os.Getenv("GENIE_BENCH_WORKER")
	if h.program == "" {
		b.Fatal("run `make bench`, or set GENIE_BENCH_WORKER to a built genie-worker")
	}
	return h
}

func (h *host) open() *worker.Worker {
	h.tb.Helper()
	settings, err := config.Load(h.dir + "/settings.toml")
	testbed.Check(h.tb, err)
	w, err := worker.Open(h.tb.Context(), settings, h.state(), worker.Options{})
	testbed.Check(h.tb, err)
	h.tb.Cleanup(func() { testbed.Check(h.tb, w.Close()) })
	return w
}

// history writes commits to git fast-import, which is far quicker than files on disk.
type history struct{ stream io.Writer }

// commit starts a commit on main.
func (h history) commit() {
	fmt.Fprintf(h.stream, "commit refs/heads/main\ncommitter test <test@example.invalid> %s +0000\ndata 0\n",
		testbed.CommitTime)
}

// file adds a file to the current commit.
func (h history) file(name, content string) {
	fmt.Fprintf(h.stream, "M 100644 inline %s\ndata %d\n", name, len(content))
	_, _ = io.WriteString(h.stream, content) // Wait reports a git that has gone
}

// importHistory returns the id of the last commit that write makes.
func importHistory(b *testing.B, r testbed.Repo, write func(history)) string {
	b.Helper()
	cmd := testbed.GitCommand(b, r.Dir, "-c", "pack.compression=1", "fast-import", "--quiet")
	stream, err := cmd.StdinPipe()
	testbed.Check(b, err)
	testbed.Check(b, cmd.Start())
	write(history{stream})
	testbed.Check(b, stream.Close())
	testbed.Check(b, cmd.Wait())
	return r.Git("rev-parse", "main")
}

// packageText is about 1.5 KB that compresses like source code.
func packageText(n int) string {
	random := rand.New(rand.NewPCG(2, uint64(n)))
	text := fmt.Sprintf("{\n  n = %d;\n", n)
	for i := range 20 + random.IntN(40) {
		text += fmt.Sprintf("  dependency%d = \"package-%x\";\n", i, random.Uint32())
	}
	return text + "}\n"
}

// bigInput is a flake with one locked input, as the worker and as plain Nix are given it.
type bigInput struct{ repo, rev, plain string }

func (in bigInput) target(attr string) string { return "github:" + in.repo + "/" + in.rev + "#" + attr }

// The input has two files to a folder, as nixpkgs has.
func (h *host) bigInput(b *testing.B, files int) bigInput {
	b.Helper()
	name := fmt.Sprint("big", files)
	dep := h.forge.Repo(b, "o/"+name)
	id := importHistory(b, dep, func(git history) { git.packageSet(files) })
	return h.flakeWithInput(b, name, id, "n = dep.n;")
}

// flakeWithInput has a commit of o/NAME as its input dep. Plain Nix gets that as a
// local tarball, which is what it would download for a github: input.
func (h *host) flakeWithInput(b *testing.B, name, id, outputs string) bigInput {
	b.Helper()
	dep := testbed.OpenRepo(b, h.forge.Dir+"/o/"+name)
	hash := dep.ArchiveHash(id)
	tarball := filepath.Join(b.TempDir(), "dep.tar.gz")
	dep.Git("archive", "--prefix=dep/", "-o", tarball, id)
	original := fmt.Sprintf(`"type":"tarball","url":"file://%s"`, tarball)
	locked := fmt.Sprintf(`%s,"narHash":%q`, original, hash)
	forNix := testbed.Flake(b, outputs, testbed.Node{Name: "dep", Original: original, Locked: locked})
	forWorker := testbed.Flake(b, outputs, testbed.GitHubNode("dep", "o/"+name, id, hash))
	rev := h.forge.Repo(b, "o/uses-"+name).Commit(forWorker)
	return bigInput{repo: "o/uses-" + name, rev: rev, plain: "path:" + testbed.Write(b, b.TempDir(), forNix)}
}

// timing is a function to time, and where its median goes.
type timing struct {
	median *time.Duration
	run    func()
}

// measure is testbed.Medians for more functions than can be told apart by their positions.
func measure(runs int, timings []timing) {
	var fs []func()
	for _, t := range timings {
		fs = append(fs, t.run)
	}
	for i, median := range testbed.Medians(runs, testbed.Timed, fs...) {
		*timings[i].median = median
	}
}

func BenchmarkEvaluation(b *testing.B) {
	h := benchHost(b)
	small, large := h.bigInput(b, 5000), h.bigInput(b, 50_000)
	nix := testbed.NewNix(b)
	w := h.open()
	want42 := func(got string) {
		if strings.TrimSpace(got) != "42" {
			b.Fatalf("the value is %q", got)
		}
	}
	plain := func() { want42(nix.Run("eval", large.plain+"#n")) }
	cli := func(in bigInput) func() { return func() { want42(h.run("eval", in.target("n"))) } }
	goAPI := func(target string) func() {
		return func() {
			source, attr, err := eval.ParseTarget(target)
			testbed.Check(b, err)
			report, err := w.Eval.Evaluate(b.Context(), eval.Request{Source: source, Attr: attr})
			testbed.Check(b, err)
			want42(report.Stdout)
		}
	}
	itself := "github:o/big50000/" + testbed.OpenRepo(b, h.forge.Dir+"/o/big50000").Git("rev-parse", "main") + "#n"

	emptyStore := testbed.Cold(plain)
	first := testbed.Cold(cli(large))
	cli(small)()
	syscall.Sync()
	service := h.serve(h.command("serve"))
	socket := func(thread string, apply func() string) func() {
		return func() {
			body := launch(thread, large.repo, large.rev, "n", apply())
			if _, answer := service.call("POST /v1/evals", body); !strings.Contains(answer, `"42\n"`) {
				b.Fatal(answer)
			}
		}
	}
	another := func() string { return fmt.Sprint("x: x # ", time.Now()) }
	uncached, followUp := socket("", another), socket("$t", another)
	cached := socket("$t", func() string { return "" })

	var warmNix, apiLarge, cliLarge, apiSmall, cliSmall, apiItself time.Duration
	var socketUncached, socketFollowUp, socketCached time.Duration
	measure(61, []timing{
		{&warmNix, plain},
		{&apiLarge, goAPI(large.target("n"))},
		{&cliLarge, cli(large)},
		{&apiSmall, goAPI(small.target("n"))},
		{&cliSmall, cli(small)},
		{&apiItself, goAPI(itself)},
		{&socketUncached, uncached},
		{&socketFollowUp, followUp},
		{&socketCached, cached},
	})
	testbed.Ratio(b, "socket / warm nix eval", socketUncached, warmNix, 0, 1.5)
	if !hasOldNix(b) {
		testbed.Ratio(b, "socket, a follow-up / warm nix eval", socketFollowUp, warmNix, 0, 0.25)
	}
	testbed.Ratio(b, "warm nix eval / socket, cached", warmNix, socketCached, 20, 0)
	testbed.Ratio(b, "Go API / warm nix eval", apiLarge, warmNix, 0, 1.5)
	testbed.Ratio(b, "command line / warm nix eval", cliLarge, warmNix, 0, 2)
	testbed.Ratio(b, "50,000 files / 5,000 files, Go API", apiLarge, apiSmall, 0.9, 1.1)
	testbed.Ratio(b, "50,000 files / 5,000 files, command line", cliLarge, cliSmall, 0.9, 1.1)
	testbed.Ratio(b, "50,000 files as the source / warm nix eval", apiItself, warmNix, 0, 1.5)
	testbed.Ratio(b, "Nix with an empty store / command line", emptyStore, cliLarge, 100, 0)
	testbed.Ratio(b, "first evaluation / Nix with an empty store", first, emptyStore, 0, 1)
}

func BenchmarkFirstFetch(b *testing.B) {
	h := benchHost(b)
	importHistory(b, h.forge.Repo(b, "o/history"), func(git history) {
		for n := range 30_000 {
			if n%3 == 0 {
				git.commit()
			}
			git.file(fmt.Sprintf("pkgs/%d/%d.nix", n%97, n%5003), packageText(n))
		}
	})
	testbed.OpenRepo(b, h.forge.Dir+"/o/history").Git("repack", "-adq")
	h.run("mirrors", "list")
	clones := b.TempDir()
	fromScratch := func(f func()) time.Duration {
		testbed.Check(b, os.RemoveAll(clones+"/clone"))
		_ = h.command("mirrors", "evict", "o/history").Run() // there is none the first time
		return testbed.Cold(f)
	}
	fetch := func() { h.run("mirrors", "fetch", "o/history") }
	clone := func() { testbed.OpenRepo(b, clones).Git("clone", "-q", "--bare", h.forge.URL+"/o/history", "clone") }
	m := testbed.Medians(7, fromScratch, fetch, clone)
	testbed.Ratio(b, "first mirror fetch / git clone --bare", m[0], m[1], 0, 1.15)
}

func BenchmarkWorkerMemory(b *testing.B) {
	h := benchHost(b)
	importHistory(b, h.forge.Repo(b, "o/gibibyte"), func(git history) {
		git.commit()
		git.file("flake.nix", "{ outputs = _: { n = 42; }; }")
		git.file("large", testbed.Noise(255, 256<<20))
		for n := range 192 {
			git.file(fmt.Sprint("parts/", n), testbed.Noise(byte(n), 4<<20))
		}
	})
	testbed.OpenRepo(b, h.forge.Dir+"/o/gibibyte").Git("config", "pack.window", "0")
	peak := peakMemory(b, h.command("eval", "o/gibibyte#n")) >> 20
	testbed.Figure(b, "worker's MiB, fetching and unpacking 1 GiB", fmt.Sprint(peak), "", "under 100", peak < 100)
}

func BenchmarkMirrorLookup(b *testing.B) {
	lookups := func(count int) func() {
		h := benchHost(b)
		h.forge.Repo(b, "o/r").Commit(nil)
		h.run("mirrors", "fetch", "o/r")
		// The others are folders that maintenance's reindexing takes for mirrors; a lookup never opens them.
		for n := range count - 1 {
			const scatter = 0x9e3779b97f4a7c15 // so that the names spread as hashes do
			name := fmt.Sprintf("%032x.git", uint64(n)*scatter)
			testbed.Check(b, os.Mkdir(h.state("mirrors/data", name), 0o755))
		}
		budget, err := quotas.OpenBudget(b.Context(), h.state("mirrors"), 1<<40)
		testbed.Check(b, err)
		_, err = budget.Reconcile(b.Context(), false)
		testbed.Check(b, err)
		// It stays open, as a service's would.
		// The last to close syncs the index, and the disk's jitter would drown the lookup.
		b.Cleanup(func() { testbed.Check(b, budget.Close()) })
		remote, err := mirrors.ParseRemote("https://github.com/o/r")
		testbed.Check(b, err)
		return func() {
			// Opening is included, since each run of the command line pays for it.
			s, err := mirrors.Open(b.Context(), mirrors.Options{Dir: h.state("mirrors"), TotalMax: 1 << 40})
			testbed.Check(b, err)
			m, err := s.Lease(b.Context(), remote)
			testbed.Check(b, err)
			_, err = s.Lookup(b.Context(), remote)
			touchErr := s.Touch(b.Context(), remote)
			closeErr := s.Close()
			testbed.Check(b, errors.Join(err, touchErr, closeErr))
			m.Release()
		}
	}
	m := testbed.Medians(501, testbed.Timed, lookups(5000), lookups(500))
	testbed.Ratio(b, "lookup among 5,000 mirrors / among 500", m[0], m[1], 0.9, 1.1)
}

func BenchmarkService(b *testing.B) {
	requests := func(threads int) func() {
		h := benchHost(b)
		rev := h.forge.Repo(b, "o/r").Commit(testbed.Flake(b, "n = 1;"))
		s := h.serve(h.command("serve"))
		n := 0
		ask := func(route, body string) {
			if status, answer := s.call(route, body); status != http.StatusOK {
				b.Fatal(answer)
			}
		}
		const stride = 7919 // a prime, so that the messages reach every thread, out of order
		message := func() {
			n++
			ask(fmt.Sprintf("POST /v1/threads/$t%d/events", n*stride%threads), `{"kind":"message","text":"hello"}`)
		}
		for range threads {
			message()
		}
		ask("POST /v1/evals", launch("$t1", "o/r", rev, "n", ""))
		ask("POST /v1/memory/proposals", `{"document_id":"d","title":"T","problem":"P","solution":"S"}`)
		time.Sleep(api.IdleAfter + time.Second)
		mib := residentKiB(b, s.Process.Pid) >> 10
		what := fmt.Sprintf("idle service's MiB, with %d threads", threads)
		testbed.Figure(b, what, fmt.Sprint(mib), "", "under 50", mib < 50)
		return func() {
			ask("POST /v1/evals", launch("$t1", "o/r", rev, "n", ""))
			ask(fmt.Sprintf("GET /v1/threads/$t%d", n*31%threads), "")
			message()
		}
	}
	m := testbed.Medians(501, testbed.Timed, requests(10_000), requests(1000))
	testbed.Ratio(b, "requests with 10,000 threads / with 1,000", m[0], m[1], 0.9, 1.1)
}
