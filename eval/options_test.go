package eval_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"testing"

	"genie/eval"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/testbed"
	"genie/quotas/cgroup"
	"genie/sandbox/egress"
	"genie/threads"
)

// These tests use the package as another program would, with no settings and no worker.

func openWith(t *testing.T, o eval.Options) *eval.Evaluator {
	t.Helper()
	o.Dir = t.TempDir()
	e, err := eval.Open(t.Context(), o)
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, e.Close()) })
	return e
}

func TestWithOnlyAFolderNoHostIsAllowedUntilThePolicyNamesIt(t *testing.T) {
	forge := testbed.NewForge(t)
	forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 1;"))
	source, err := eval.ParseRepository(forge.URL + "/o/r")
	testbed.Check(t, err)
	request := eval.Request{Source: source, Attr: "n"}

	r, err := openWith(t, eval.Options{}).Evaluate(t.Context(), request)
	testbed.Check(t, err)
	denied := r.Result.LimitHit == eval.Egress && slices.Equal(r.Denied, []string{forge.Host()})
	if !denied || forge.Requests.Load() > 0 {
		t.Errorf("with no policy: %+v", r)
	}

	policy, err := egress.NewPolicy(forge.Host())
	testbed.Check(t, err)
	r, err = openWith(t, eval.Options{Egress: policy}).Evaluate(t.Context(), request)
	if err != nil || r.Stdout != "1\n" || len(r.NotEnforced) > 0 {
		t.Errorf("with the forge allowed: %+v, %v", r, err)
	}
}

func TestOptionsThatCannotWorkAreRefusedBeforeAnythingIsMade(t *testing.T) {
	dir := t.TempDir() + "/state"
	for field, o := range map[string]eval.Options{
		"Dir":                {},
		"MaxConcurrent":      {Dir: dir, MaxConcurrent: -1},
		"Timeout":            {Dir: dir, Timeout: -1},
		"PrepareTimeout":     {Dir: dir, PrepareTimeout: -1},
		"InputsMax":          {Dir: dir, InputsMax: -1},
		"Limits.MemoryBytes": {Dir: dir, Limits: cgroup.Limits{MemoryBytes: -1}},
		"Limits.Processes":   {Dir: dir, Limits: cgroup.Limits{Processes: -1}},
		"Limits.CPUs":        {Dir: dir, Limits: cgroup.Limits{CPUs: math.NaN()}},
	} {
		_, err := eval.Open(t.Context(), o)
		testbed.WantError(t, err, fault.BadRequest, "eval.Options."+field+" ")
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the folder was made")
	}
}

func TestAThreadNeedsAThreadStore(t *testing.T) {
	ctx := t.Context()
	dir := testbed.Write(t, t.TempDir(), testbed.Flake(t, "n = 1;"))
	request := eval.Request{Source: eval.Source{Dir: dir}, Attr: "n", Thread: "$t"}

	without := openWith(t, eval.Options{})
	_, evaluateErr := without.Evaluate(ctx, request)
	_, cloneErr := without.Clone(ctx, "$t", eval.CloneRequest{Repo: "o/r"})
	turnErr := without.InTurn(ctx, "$t", "", func(context.Context, threads.Tier) error { return nil })
	for _, err := range []error{evaluateErr, cloneErr, turnErr} {
		testbed.WantError(t, err, fault.BadRequest, "eval.Options.Threads")
	}

	store, err := threads.Open(threads.Options{Dir: t.TempDir()})
	testbed.Check(t, err)
	defer store.Close()
	with := openWith(t, eval.Options{Threads: store})
	for _, cached := range []bool{false, true} {
		if r, err := with.Evaluate(ctx, request); err != nil || r.Stdout != "1\n" || r.Cached != cached {
			t.Errorf("%+v, %v", r, err)
		}
	}
}

func TestInTurnGivesTheThreadsTierOrElseTheSenders(t *testing.T) {
	b := newBed(t)
	var got []threads.Tier
	failure := errors.New("the work's own")
	note := func(_ context.Context, tier threads.Tier) error {
		got = append(got, tier)
		return failure
	}
	for _, err := range []error{
		b.Eval.InTurn(t.Context(), "", threads.Trusted, note),
		b.Eval.InTurn(t.Context(), "", "", note),
		b.Eval.InTurn(t.Context(), "$t", threads.Trusted, note),
		b.Eval.InTurn(t.Context(), "$t", "", note),
		b.Eval.InTurn(t.Context(), "$t", threads.Trusted, note),
	} {
		if !errors.Is(err, failure) {
			t.Error(err)
		}
	}
	if fmt.Sprint(got) != "[trusted public trusted public public]" {
		t.Error(got)
	}
}

func TestErrorsCanBeToldApart(t *testing.T) {
	dir := testbed.Write(t, t.TempDir(), testbed.Flake(t, "n = 1;"))
	request := eval.Request{Source: eval.Source{Dir: dir}, Attr: "n"}
	ended, cancel := context.WithCancel(t.Context())
	cancel()

	_, noAttr := openWith(t, eval.Options{}).Evaluate(t.Context(), eval.Request{Source: request.Source})
	_, noRoom := openWith(t, eval.Options{InputsMax: 1}).Evaluate(t.Context(), request)
	_, cancelled := openWith(t, eval.Options{}).Evaluate(ended, request)
	_, badHost := egress.NewPolicy("https://forge.invalid")
	for _, c := range []struct {
		err  error
		kind eval.ErrorKind
		word string
	}{
		{noAttr, eval.BadRequest, "bad_request"},
		{fmt.Errorf("wrapped: %w", badHost), eval.BadRequest, "bad_request"},
		{noRoom, eval.OverLimit, "limit"},
		{cancelled, eval.WorkerFailed, "worker"},
		{nil, 0, ""},
	} {
		if kind := eval.KindOf(c.err); kind != c.kind || kind.String() != c.word {
			t.Errorf("%v is of the kind %d, %q", c.err, kind, kind)
		}
	}
}

func TestACachedCommitNeedsNoSlot(t *testing.T) {
	b := newBed(t)
	target := "github:o/r/" + b.forge.Repo(t, "o/r").Commit(testbed.Flake(t, "n = 1;")) + "#n"
	b.wantValue(target, "1", inThread)
	source, attr, err := eval.ParseTarget(target)
	testbed.Check(t, err)
	var steps []string
	ctx := progress.With(t.Context(), func(step string) { steps = append(steps, step) })
	r, err := b.Eval.Evaluate(ctx, eval.Request{Source: source, Attr: attr, Thread: "$t"})
	if err != nil || !r.Cached || !slices.Equal(steps, []string{"waiting for the thread's earlier evaluation"}) {
		t.Errorf("cached is %t after %q: %v", r.Cached, steps, err)
	}
}
