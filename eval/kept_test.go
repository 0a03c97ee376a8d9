package eval_test

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"genie/app/config"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/testbed"
	"genie/threads"
)

//go:embed testdata/kept.nix
var keptOutputs string

// newKeepingBed keeps evaluators, as a service does.
func newKeepingBed(t *testing.T, change ...func(*config.Config)) *bed {
	t.Helper()
	b := newBed(t)
	b.options.Stays = true
	b.restart(change...)
	return b
}

func in(thread string) func(*eval.Request) { return func(r *eval.Request) { r.Thread = thread } }

func applying(code string) func(*eval.Request) { return func(r *eval.Request) { r.Apply = code } }

// wantKept fails unless a kept evaluator has answered just if it should have. An old Nix keeps none.
func (b *bed) wantKept(r eval.Report, want bool) {
	b.t.Helper()
	if r.Usage.Kept != (want && !b.nix().IsOld()) {
		b.t.Errorf("kept is %t: %s", r.Usage.Kept, r.Finding)
	}
}

// wantProcesses waits until Nix runs, or does not, on the source of a report.
func (b *bed) wantProcesses(r eval.Report, want bool) {
	b.t.Helper()
	hash, err := nix.ParseHash(r.NarHash)
	testbed.Check(b.t, err)
	testbed.Eventually(b.t, fmt.Sprint("a kept evaluator: ", want), func() bool {
		return (testbed.Processes(hash.StorePath()) > 0) == (want && !b.nix().IsOld())
	})
}

// unique is a flake that no other test has.
func (b *bed) unique(outputs string) string {
	return b.dir(fmt.Sprintf("%s unique = %q;", outputs, b.t.TempDir()))
}

func questionsAboutAFlake() []eval.Arguments {
	var questions []eval.Arguments
	for _, attr := range []string{
		"first", ".first", "second", "hello", "hello.drvPath", "number", "scalars", "text", "bytes", "colours", "names",
		`names."a.b"`, "paths", "copied", "functions", "repeated", "cycle", "long", "stringy", "derivations",
		"notQuite", "written", "exists", "caught", "inside", "traced.a", "traced.b", "warned.a", "warned.b", "forged",
	} {
		questions = append(questions, eval.Arguments{Attr: attr}, eval.Arguments{Attr: attr, Format: "json"})
	}
	for _, attr := range []string{
		"wide", "thrown", "asserted", "aborted", "mistyped", "insideMistyped", "recursive", "endless", "built",
		"denied", "missing", "number.below", "scalars.0", "checks",
	} {
		questions = append(questions, eval.Arguments{Attr: attr})
	}
	for _, apply := range []string{
		"builtins.attrNames", `s: s."a.b" # a comment`, "s: x: x", "s: ./.", `s: "a/b"`, "s: __curPos", "s: (", "1",
		`s: throw "mine"`, "s: unbound", `s: builtins.trace (x: x) 1`, `s: builtins.stringLength (toString ./a)`,
		`s: s.z) (1`, `s: builtins.toFile "a" "b"`, "s: s // { more = [ s ]; }",
	} {
		questions = append(questions, eval.Arguments{Attr: "names", Apply: apply})
	}
	return append(questions, eval.Arguments{Attr: "onlyThere", System: "aarch64-darwin"})
}

// wantAsNew asks the questions in several orders, and compares each report with that of a new evaluator.
// It returns how many answers came from a kept one.
func (b *bed) wantAsNew(questions []eval.Arguments, orders int) (kept int) {
	b.t.Helper()
	withoutCosts := func(r eval.Report) eval.Report {
		r.Usage, r.WaitMS = eval.Usage{}, 0
		return r
	}
	want := make([]eval.Report, len(questions))
	for i, q := range questions {
		want[i] = withoutCosts(b.ask(q))
	}
	for seed := range orders {
		thread := fmt.Sprint("$", b.t.Name(), seed, want[0].NarHash[8:16])
		for _, i := range rand.New(rand.NewPCG(1, uint64(seed))).Perm(len(questions)) {
			got := b.ask(questions[i], in(thread))
			if got.Usage.Kept {
				kept++
			}
			if got := withoutCosts(got); !reflect.DeepEqual(got, want[i]) {
				q := questions[i]
				q.Files = nil
				b.t.Errorf("%+v, in order %d\n got %.2000s\nwant %.2000s",
					q, seed, testbed.JSON(got), testbed.JSON(want[i]))
			}
		}
	}
	return kept
}

func TestKeptAndNewEvaluatorsGiveTheSameReports(t *testing.T) {
	b := newKeepingBed(t)
	questions := questionsAboutAFlake()
	if b.nix().IsOld() {
		questions = questions[:4] // it keeps none, and so has little to compare
	} else {
		questions = append(questions,
			eval.Arguments{Ask: "outputs"}, eval.Arguments{Attr: "repeated", Depth: 1},
			eval.Arguments{Attr: "inside", Depth: 1, Format: "json"}, eval.Arguments{Attr: "hello", Depth: 1},
			eval.Arguments{Attr: "host", Ask: "option", Option: "name"},
			eval.Arguments{Attr: "host", Ask: "option", Option: "nome"},
			eval.Arguments{Attr: "host.config.name", Secrets: "stub"})
	}
	for i := range questions {
		questions[i].Files = testbed.Files{
			"flake.nix": `{ outputs = _: builtins.trace "loaded" (import ./outputs.nix); }`,
			"data":      "data", "outputs.nix": keptOutputs, "modules.nix": moduleSystem,
		}
	}
	if kept := b.wantAsNew(questions, 2); kept < len(questions)/4 && !b.nix().IsOld() {
		t.Errorf("only %d answers came from a kept evaluator", kept)
	}
}

func TestKeptAndNewEvaluatorsAgreeOutsideAFlake(t *testing.T) {
	b := newKeepingBed(t)
	b.publishRegistry()
	file := testbed.Files{"default.nix": `{ n ? 2 }: {
		inherit n; m = n + 1; list = [ 7 ]; f = { k ? 3 }: { inherit k; }; lib = (import <nixpkgs/lib>).version;
		functor = { a = 1; __functor = _: { k ? 4 }: { a = k; }; }; }`}
	var questions []eval.Arguments
	for _, attr := range []string{"", "n", "m", "list", "list.0", "f.k", "functor.a", "lib", "missing"} {
		questions = append(questions, eval.Arguments{Files: file, File: "default.nix", Attr: attr})
	}
	kept := b.wantAsNew(questions, 2)

	module := testbed.Files{"configuration.nix": `{ name = "mine"; }`}
	questions = nil
	for _, attr := range []string{"", "config.name", "config.age.secrets", "config.sops", "config.missing"} {
		questions = append(questions, eval.Arguments{Files: module, Module: "nixos", Attr: attr})
	}
	if ofModule := b.wantAsNew(questions, 2); (kept == 0 || ofModule == 0) && !b.nix().IsOld() {
		t.Errorf("kept evaluators gave %d answers about the file, and %d about the module", kept, ofModule)
	}
}

func TestAFileThatReadsTheClockIsGivenANewEvaluator(t *testing.T) {
	b := newKeepingBed(t)
	files := testbed.Files{"default.nix": "{ now = builtins.currentTime; }"}
	for range 2 {
		b.wantKept(b.ask(eval.Arguments{Files: files, File: "default.nix", Attr: "now"}, in("$t")), false)
	}
}

func TestAnEvaluatorIsKeptOnlyForItsThreadSourcesAndLimits(t *testing.T) {
	b := newKeepingBed(t)
	dir := b.dir("a = 1; b = 2; c = 3; d = 4; e = 5;")
	b.wantKept(b.wantValue(dir+"#a", "1", in("$t")), false)
	b.wantKept(b.wantValue(dir+"#b", "2", in("$t")), true)
	b.wantKept(b.wantValue(dir+"#b", "2", in("$other")), false)
	b.wantKept(b.wantValue(dir+"#b", "2"), false)
	b.wantKept(b.wantValue(dir+"#c", "3", in("$t"), func(r *eval.Request) { r.NoCache = true }), false)
	b.wantKept(b.wantValue(dir+"#d", "4", in("$t"), func(r *eval.Request) { r.MemoryMax = 1 << 30 }), false)

	trusted := func(r *eval.Request) { r.Trusted, r.SenderTier = true, threads.Trusted }
	b.wantValue(dir+"#a", "1", inThread, in("$trusted"))
	b.wantKept(b.wantValue(dir+"#b", "2", in("$trusted"), trusted), false)
	b.wantKept(b.wantValue(dir+"#c", "3", in("$trusted"), trusted), false)

	b.wantKept(b.wantValue(dir+"#e", "5", in("$t")), true)
	testbed.Write(t, dir, testbed.Flake(t, "a = 6;"))
	b.wantKept(b.wantValue(dir+"#a", "6", in("$t")), false)
}

func TestOneQuestionCannotAlterTheNext(t *testing.T) {
	b := newKeepingBed(t)
	dir := b.dir(`n = 1; read = path: builtins.tryEval (builtins.pathExists path);`)
	added := b.eval(dir+"#n", applying(`_: builtins.toFile "a" "b"`)).Stdout
	for i, first := range []string{
		"n: let builtins = null; import = null; in n", `n: n) (throw "next"`, "n: n # and then", "n: n /*",
		`n: builtins.trace "ready" n`, `n: builtins.trace [ "" 2 ] n`, `_: builtins.toFile "a" "b"`,
		"_: builtins.readDir ./.", "_: builtins.unsafeGetAttrPos \"a\" { a = 1; }",
	} {
		thread := in(fmt.Sprint("$t", i))
		b.wantValue(dir+"#n", "1", thread)
		b.eval(dir+"#n", thread, applying(first))
		if r := b.wantValue(dir+"#n", "2", thread, applying("n: n + 1")); r.Stderr != "" {
			t.Errorf("after %s: %s", first, r.Stderr)
		}
		look := applying("read: read " + added)
		if got, want := b.eval(dir+"#read", thread, look), b.eval(dir+"#read", look); got.Result != want.Result {
			t.Errorf("after %s: %+v, not %+v", first, got.Result, want.Result)
		}
	}
}

func TestEachQuestionHasItsOwnLimits(t *testing.T) {
	b := newKeepingBed(t, func(c *config.Config) { c.Eval.MemoryMax.Bytes = 256 << 20 })
	// Each of the texts takes most of the memory, so only a new evaluator has room for the second.
	dir := b.dir(`n = 1; m = 2;
		spin = let f = n: if n == 0 then 0 else f (n - 1) + f (n - 1); in f 99;
		texts = let mebibyte = builtins.concatStringsSep "" (builtins.genList (_: "0123456789abcdef") 65536);
			in builtins.mapAttrs (_: n: builtins.genList (i: "${toString i}${mebibyte}") n)
			{ a = 150; b = 150; c = 999; };`)
	size := applying("list: builtins.deepSeq list (builtins.length list)")
	brief := func(r *eval.Request) { r.Timeout = 300 * time.Millisecond }
	b.wantValue(dir+"#n", "1", in("$t"), func(r *eval.Request) { r.Timeout = time.Minute })
	b.wantKept(b.wantValue(dir+"#texts.a", "150", in("$t"), size), true)
	b.wantKept(b.wantValue(dir+"#texts.b", "150", in("$t"), size), false)

	for thread, before := range map[string]bool{"$new": false, "$kept": true} {
		for attr, want := range map[string]eval.Verdict{"spin": eval.Timeout, "texts.c": eval.OOM} {
			changes := []func(*eval.Request){in(thread + attr), size}
			if want == eval.Timeout {
				changes = append(changes, brief)
			}
			if before {
				b.wantValue(dir+"#n", "1", in(thread+attr))
			}
			if r := b.eval(dir+"#"+attr, changes...); r.Result.LimitHit != want || r.Usage.Kept {
				t.Errorf("%s in %s: %+v", attr, thread, r)
			}
			b.wantValue(dir+"#m", "2", in(thread+attr))
		}
	}
}

func TestAKeptEvaluatorEndsWithItsThreadItsTimeAndItsWorker(t *testing.T) {
	b := newKeepingBed(t)
	r := b.wantValue(b.unique("n = 1;")+"#n", "1", in("$t"))
	b.wantProcesses(r, true)
	_, err := b.Threads.End(t.Context(), "$t", threads.Closing{})
	testbed.Check(t, err)
	b.wantProcesses(r, false)

	r = b.wantValue(b.unique("n = 1;")+"#n", "1", in("$u"))
	b.wantProcesses(r, true)
	testbed.Check(t, b.Close())
	b.wantProcesses(r, false)

	b.restart(func(c *config.Config) { c.Eval.KeptFor.Value = 50 * time.Millisecond })
	b.wantProcesses(b.wantValue(b.unique("n = 1;")+"#n", "1", in("$v")), false)
}

func TestKeptEvaluatorsShareOneBudgetAcrossWorkers(t *testing.T) {
	b := newKeepingBed(t)
	const heavy = `n = 1; m = 2; text = let mebibyte = builtins.concatStringsSep "" (builtins.genList (_: "01") 524288);
		in builtins.genList (i: "${toString i}${mebibyte}") 200;`
	fill := func(thread string) (dir string, r eval.Report) {
		dir = b.unique(heavy)
		return dir, b.wantValue(dir+"#text", "null", in(thread), applying("list: builtins.deepSeq list null"))
	}
	b.restart(func(c *config.Config) { c.Eval.KeptMax.Bytes = 400 << 20 })
	_, older := fill("$older")
	dir, newer := fill("$newer")
	b.wantProcesses(older, false)
	b.wantProcesses(newer, true)

	first := b.Worker
	b.restart()
	_, ofAnother := fill("$another")
	b.wantProcesses(ofAnother, false)
	b.Worker = first
	b.wantKept(b.wantValue(dir+"#n", "1", in("$newer")), true)
}

func TestAThreadKeepsItsTwoLatestEvaluators(t *testing.T) {
	b := newKeepingBed(t)
	var reports []eval.Report
	for range 3 {
		reports = append(reports, b.wantValue(b.unique("n = 1;")+"#n", "1", in("$t")))
	}
	for i, r := range slices.Backward(reports) {
		b.wantProcesses(r, i > 0)
	}
}

func TestAnEvaluatorWhoseTreeWasEvictedIsNotAsked(t *testing.T) {
	b := newKeepingBed(t)
	files := testbed.Flake(t, "n = 1; there = builtins.pathExists ./file;")
	files["file"] = ""
	target := "github:o/r/" + b.forge.Repo(t, "o/r").Commit(files)
	b.wantValue(target+"#n", "1", in("$t"))
	trees, _ := filepath.Glob(filepath.Join(b.state, "eval/inputs/data/*"))
	for _, tree := range trees {
		testbed.Check(t, os.RemoveAll(tree))
	}
	b.wantKept(b.wantValue(target+"#there", "true", in("$t")), false)
}

func TestAnEvaluationSeesWhatItHasAddedToTheStore(t *testing.T) {
	b := newBed(t)
	files := testbed.Flake(t, `
		imported = import "${./folder}/true.nix";
		written = builtins.readFile (builtins.toFile "a" "b") == "b";
		read = builtins.readFile "${./folder}/file" == "text";
		exists = builtins.pathExists "${./folder}/file";
		existsBare = builtins.pathExists (builtins.unsafeDiscardStringContext "${./folder}/file");
		listedBare = builtins.readDir (builtins.unsafeDiscardStringContext "${./folder}") ? file;
		filtered = builtins.pathExists (builtins.path { path = ./folder; name = "other"; } + "/file");
		tried = (builtins.tryEval (builtins.readFile "${./folder}/file")).success;
		deep = let d = a: derivation { name = "d"; system = "x"; builder = "b"; inherit a; };
			in builtins.isString (d (d 1).drvPath).drvPath;
		inside = [ (import "${./folder}/true.nix") ];`)
	files["folder/file"], files["folder/true.nix"] = "text", "true"
	dir := testbed.Write(t, t.TempDir(), files)
	attrs := []string{"imported", "read", "exists", "existsBare", "listedBare", "filtered", "tried", "deep"}
	if !b.nix().IsOld() {
		attrs = append(attrs, "written") // a pure evaluation by 2.8 may not read that
	}
	for _, attr := range attrs {
		b.wantValue(dir+"#"+attr, "true")
	}
	b.wantValue(dir+"#inside", "[ true ]")
}
