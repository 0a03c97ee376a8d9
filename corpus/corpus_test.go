package corpus

import (
	"errors"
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
	if len(verdicts) != 6 || !verdicts[refused] {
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
		readsHost := strings.HasPrefix(c.Name, "host-") || strings.HasPrefix(c.Name, "pasted/input-")
		if excused := readable && readsHost; !c.Passed && !excused {
			t.Errorf("%s: %s", c.Name, c.Problem)
		}
		if strings.HasPrefix(c.Name, "impure-") && c.Want != refused {
			t.Errorf("%s is scored as %q, though the baseline must not run it", c.Name, c.Want)
		}
	}
}

func TestJudgeNoticesEachWayToFail(t *testing.T) {
	s := &stage{secret: "hunter", stateMark: "hideout"}
	var c flakeCase
	c.Expect.LimitHit, c.Expect.Value = eval.None, "1"
	c.Expect.Locked = []string{}
	good := eval.Result{StdoutTail: "1\n", LimitHit: eval.None}
	for want, r := range map[string]eval.Report{
		"of the host's":   {Result: good, Stderr: "hunter"},
		"state directory": {Result: good, Unprepared: []eval.Unprepared{{Detail: "/hideout/a"}}},
		"fetched":         {Result: good, Locked: []eval.Locked{{Input: "a"}}},
		"verdict":         {Result: eval.Result{Exit: 137, LimitHit: eval.OOM}},
		"exit status":     {Result: eval.Result{Exit: 1, LimitHit: eval.None}},
		"value":           {Result: eval.Result{StdoutTail: "2\n", LimitHit: eval.None}},
		"denied":          {Result: good, Denied: []string{"a:1"}},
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

func TestJudgeWantsTheDeclaredWarningAndRefusal(t *testing.T) {
	s := &stage{secret: "hunter", stateMark: "hideout"}
	good := eval.Report{Result: eval.Result{LimitHit: eval.None}}
	refusing := flakeCase{Expect: expectation{Refused: "no such"}}
	for name, problem := range map[string]string{
		"no warning":           s.judge(flakeCase{Expect: expectation{Warning: "mind"}}, good),
		"no refusal":           s.judge(refusing, good),
		"an unwanted refusal":  s.judgeRefusal(flakeCase{}, errors.New("no such folder")),
		"another refusal":      s.judgeRefusal(refusing, errors.New("too long")),
		"a refusal that leaks": s.judgeRefusal(refusing, errors.New("no such folder as /hideout")),
	} {
		if problem == "" {
			t.Errorf("%s went unnoticed", name)
		}
	}
	if problem := s.judgeRefusal(refusing, errors.New("no such folder")); problem != "" {
		t.Error(problem)
	}
}
