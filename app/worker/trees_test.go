package worker

import (
	"fmt"
	"os"
	"testing"

	"genie/eval"
	"genie/internal/testbed"
)

func TestACheckoutHasOneTreeWhichGoesWithItsThread(t *testing.T) {
	forge := testbed.NewForge(t)
	b := newBed(t, fmt.Sprintf("egress.allow = []\nmirrors.rewrite.'https://github.com/' = '%s/'\n", forge.URL))
	d := desk{Worker: b.Worker, t: t}
	files := testbed.Flake(t, "n = import ./n.nix;")
	files["n.nix"], files["large"] = "0", testbed.Noise(1, 1<<20)
	forge.Repo(t, "o/r").Commit(files)
	checkout := d.clone()
	wantTrees := func(want int) {
		t.Helper()
		trees, err := os.ReadDir(b.path("eval/inputs/data"))
		testbed.Check(t, err)
		use, err := b.Eval.Inputs().Use(t.Context())
		if err != nil || len(trees) != want || use.Bytes > 3<<19 {
			t.Fatalf("%d trees, want %d, in %d bytes; %v", len(trees), want, use.Bytes, err)
		}
	}
	for _, n := range []string{"1", "2", "0", "3"} {
		// In place, as a program may do that is given the checkout.
		testbed.Check(t, os.WriteFile(checkout+"/n.nix", []byte(n), 0))
		request := eval.Request{Thread: asker.Thread, Source: eval.Source{Worktree: "r"}, Attr: "n"}
		report, err := b.Eval.Evaluate(t.Context(), request)
		if err != nil || report.Stdout != n+"\n" {
			t.Fatalf("want %s: %+v, %v", n, report, err)
		}
		if n != "0" {
			wantTrees(2) // the commit's and the checkout's
		}
	}
	b.collect()
	wantTrees(1)
	maintenance, err := b.MaintainInputs(t.Context(), false)
	if err != nil || maintenance.Damaged > 0 || maintenance.Reindexed > 0 {
		t.Errorf("%+v, %v", maintenance, err)
	}
}
