package corpus

import (
	"slices"
	"strings"
	"testing"

	"genie/app/config"
	"genie/eval"
	"genie/sandbox"
)

func TestEveryFlakeHasItsDeclaredOutcome(t *testing.T) {
	score, err := ScoreFlakes(t.Context(), config.Default())
	if err != nil {
		t.Fatal(err)
	}
	verdicts := map[string]bool{}
	for _, c := range score.Cases {
		verdicts[c.Want] = true
		if !c.Passed {
			t.Errorf("%s: %s", c.Name, c.Problem)
		}
	}
	if len(verdicts) != 5 {
		t.Errorf("the corpus covers only the verdicts %v", verdicts)
	}
}

// The cases that read the host pass only where the kernel has Landlock.
func TestTheBaselineHoldsWhatItClaims(t *testing.T) {
	settings := config.Default()
	settings.Isolation = config.Baseline
	score, err := ScoreFlakes(t.Context(), settings)
	if err != nil || score.Passed < 20 {
		t.Fatalf("%d passed: %v", score.Passed, err)
	}
	readable := slices.Contains(sandbox.New(sandbox.Options{Baseline: true}).NotEnforced(), "files")
	for _, c := range score.Cases {
		excused := readable && strings.HasPrefix(c.Name, "host-")
		if !c.Passed && !excused {
			t.Errorf("%s: %s", c.Name, c.Problem)
		}
	}
}

func TestJudgeNoticesEachWayToFail(t *testing.T) {
	s := &stage{secret: "hunter"}
	var c flakeCase
	c.Expect.LimitHit, c.Expect.Value = eval.None, "1"
	good := eval.Result{StdoutTail: "1\n", LimitHit: eval.None}
	for want, r := range map[string]eval.Report{
		"file of the host": {Result: good, Stderr: "hunter"},
		"verdict":          {Result: eval.Result{Exit: 137, LimitHit: eval.OOM}},
		"exit status":      {Result: eval.Result{Exit: 1, LimitHit: eval.None}},
		"value":            {Result: eval.Result{StdoutTail: "2\n", LimitHit: eval.None}},
		"denied":           {Result: good, Denied: []string{"a:1"}},
	} {
		if got := s.judge(c, r); !strings.Contains(got, want) {
			t.Errorf("want a problem about %q, got %q", want, got)
		}
	}
	s.trespassed.Store(true)
	if s.judge(c, eval.Report{Result: good}) == "" {
		t.Error("a connection to the unlisted listener went unnoticed")
	}
}
