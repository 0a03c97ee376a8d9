package eval_test

import (
	"maps"
	"testing"
	"time"

	"genie/app/config"
	"genie/eval"
	"genie/internal/testbed"
)

// wantRunOnce wants a new run with the value, and then the same from the cache.
func (b *bed) wantRunOnce(what, target, value string, change ...func(*eval.Request)) {
	b.t.Helper()
	change = append([]func(*eval.Request){inThread}, change...)
	for _, cached := range []bool{false, true} {
		if r := b.wantValue(target, value, change...); r.Cached != cached {
			b.t.Errorf("%s: cached is %t", what, r.Cached)
		}
	}
}

// Each step differs from an earlier one in one thing, which must have reached the plan.
func TestEachPartOfTheSourceReachesTheKey(t *testing.T) {
	b := newBed(t)
	b.restart(func(c *config.Config) { c.Mirrors.Rewrite["https://forge.invalid/"] = b.forge.URL + "/" })
	files := testbed.Flake(t, `n = self.revCount or 0;`)
	maps.Copy(files, testbed.Files{"sub/flake.nix": `{ outputs = _: { n = 7; }; }`})
	repo := b.forge.Repo(t, "o/r")
	repo.Commit(files)
	folder := testbed.Write(t, t.TempDir(), files)

	b.wantRunOnce("a commit", "o/r#n", "0")
	b.wantRunOnce("its subfolder", "o/r?dir=sub#n", "7")
	b.wantRunOnce("another repository", "https://forge.invalid/o/r?shallow=1#n", "0")
	b.wantRunOnce("its history", "https://forge.invalid/o/r#n", "1")
	b.wantRunOnce("a folder", folder+"#n", "0")
	b.wantRunOnce("its subfolder", folder+"?dir=sub#n", "7")
	b.wantRunOnce("a checkout", repo.Dir+"#n", "1")
	repo.Commit(nil)
	b.wantRunOnce("the same files at a later commit", repo.Dir+"#n", "2")
}

func TestEachLimitAndTheIsolationReachTheKey(t *testing.T) {
	b := newBed(t)
	target := b.dir("n = 1;") + "#n"
	b.wantRunOnce("at first", target, "1")
	b.wantRunOnce("memory", target, "1", func(r *eval.Request) { r.MemoryMax = 1 << 30 })
	b.wantRunOnce("time", target, "1", func(r *eval.Request) { r.Timeout = time.Hour })
	b.restart(func(c *config.Config) { c.Eval.MaxProcesses = 100 })
	b.wantRunOnce("processes", target, "1")
	b.restart(func(c *config.Config) { c.Isolation = config.Baseline })
	b.wantRunOnce("isolation", target, "1")
}
