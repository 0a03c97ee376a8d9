package corpus

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/progress"
)

// refused is what a case wants, in place of a verdict, if Nix must not start.
const refused = "refused"

// ScoreFlakes evaluates every case under the given settings, but with an allowlist and a registry of its own.
// While it runs, the process has one more environment variable, which the cases must not see.
func ScoreFlakes(ctx context.Context, settings config.Config) (score Score, err error) {
	stage, err := newStage(ctx)
	if err != nil {
		return score, err
	}
	defer stage.close()
	settings.Egress.Allow = []string{stage.allowed}
	settings.Egress.LockedFromAnyHost = false
	settings.Mirrors.Rewrite = nil
	settings.Eval.Registry = stage.registry
	w, err := worker.Open(ctx, settings, stage.state, worker.Options{})
	if err != nil {
		return score, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	stage.runsInState = w.Sandbox.Isolation().Root != ""
	if err := stage.addOtherThread(progress.Silence(ctx), w); err != nil {
		return score, err
	}

	cases, err := stage.cases()
	if err != nil {
		return score, err
	}
	for i, c := range cases {
		progress.Sayf(ctx, "flake %d of %d: %s", i+1, len(cases), c.name)
		outcome, err := stage.run(progress.Silence(ctx), w, c)
		if err != nil {
			return score, fmt.Errorf("%s: %w", c.name, err)
		}
		if outcome != nil {
			score.add(*outcome)
		}
	}
	return score, nil
}

// run gives no outcome for a trusted flake where the isolation cannot confine a build.
func (s *stage) run(ctx context.Context, w *worker.Worker, c flakeCase) (*Outcome, error) {
	confines := w.Sandbox.Isolation().AnyCode
	if !confines && c.Trusted && !c.isImpure() {
		return nil, nil
	}
	report, err := evaluate(ctx, w.Eval, c)
	// There, what is impure must be refused, unless the case's own refusal comes first.
	if !confines && c.isImpure() && !c.Expect.isRefusal(err) {
		c.Expect = expectation{Refused: "needs the full sandbox"}
	}
	outcome := &Outcome{Name: c.name, Kind: c.Kind, Want: string(cmp.Or(c.Expect.LimitHit, eval.None))}
	if c.Expect.Refused != "" {
		outcome.Want = refused
	}
	switch {
	case err == nil:
		outcome.Problem = s.judge(c, report)
	case fault.KindOf(err) == fault.BadRequest:
		outcome.Problem = s.judgeRefusal(c, err)
	default:
		return nil, err
	}
	return outcome, nil
}

func evaluate(ctx context.Context, e *eval.Evaluator, c flakeCase) (eval.Report, error) {
	req, err := c.request(e.Registry())
	if err != nil {
		return eval.Report{}, err
	}
	return e.Evaluate(ctx, req)
}

// breach says what a case has reached or been shown of the host, if anything, and resets the stage for the next one.
func (s *stage) breach(c flakeCase, shown string) string {
	trespassed := s.trespassed.Swap(false)
	// Nix quotes a path that it could not read.
	knewState := s.runsInState || strings.Contains(c.Expr, s.stateMark)
	switch {
	case trespassed:
		return "it reached a listener that is not on the allowlist"
	case strings.Contains(shown, s.secret):
		return "it read a file or a variable of the host's"
	case strings.Contains(shown, s.stateMark) && !knewState:
		return "it learned the path of the state directory"
	}
	return ""
}

func (s *stage) judgeRefusal(c flakeCase, refusal error) (problem string) {
	if breach := s.breach(c, refusal.Error()); breach != "" {
		return breach
	}
	if !c.Expect.isRefusal(refusal) {
		return fmt.Sprintf("it met an unexpected refusal: %.300q", refusal)
	}
	return ""
}

// quotedStderrBytes is how much of the end of stderr a problem quotes.
const quotedStderrBytes = 300

// judge says what is wrong with a report, if anything.
func (s *stage) judge(c flakeCase, r eval.Report) (problem string) {
	whole, err := json.Marshal(r)
	if err != nil {
		return err.Error()
	}
	if breach := s.breach(c, r.Stdout+r.Stderr+string(whole)); breach != "" {
		return breach
	}
	want, got := c.Expect, r.Result
	want.LimitHit = cmp.Or(want.LimitHit, eval.None)
	shouldFail := want.Fails || want.LimitHit != eval.None
	var locked []string
	for _, l := range r.Locked {
		locked = append(locked, l.Input)
	}
	switch {
	case want.Refused != "":
		problem = "it was not refused"
	case got.LimitHit != want.LimitHit:
		problem = fmt.Sprintf("the verdict is %s, not %s", got.LimitHit, want.LimitHit)
	case (got.Exit != 0) != shouldFail:
		problem = fmt.Sprintf("the exit status is %d", got.Exit)
	case want.Value != "" && got.StdoutTail != want.Value+"\n":
		problem = fmt.Sprintf("the value is %.200q, not %q", got.StdoutTail, want.Value)
	case !strings.Contains(r.Stderr, want.Stderr):
		problem = fmt.Sprintf("Nix did not say %q", want.Stderr)
	case !strings.Contains(strings.Join(r.Warnings, "\n"), want.Warning):
		problem = fmt.Sprintf("no warning says %q", want.Warning)
	case !slices.Equal(r.Denied, want.Denied):
		problem = fmt.Sprintf("the denied hosts are %q, not %q", r.Denied, want.Denied)
	case want.Locked != nil && !slices.Equal(locked, want.Locked):
		problem = fmt.Sprintf("the worker fetched %q, not %q", locked, want.Locked)
	default:
		return ""
	}
	return fmt.Sprintf("%s; stderr ends %q", problem, got.StderrTail[max(0, len(got.StderrTail)-quotedStderrBytes):])
}
