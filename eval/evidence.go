package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"genie/eval/internal/diagnose"
	"genie/eval/nix"
	"genie/internal/progress"
	"genie/mirrors"
	"genie/sandbox"
	"genie/threads"
)

// How much of Nix's output is kept, from the end.
const (
	MaxStdoutBytes = 4 << 20
	MaxStderrBytes = 64 << 10
)

// evidence is what became of one run of Nix. The flake can choose only the exit status and the output.
type evidence struct {
	// The exit status, the worker's timer and the cgroup's counters.
	execution

	Stdout, Stderr string
	StdoutDropped  int64 // bytes that came before Stdout

	// The errors that Nix printed inside the value, and how to ask for the first alone.
	FirstInValue  nix.ValueError
	ErrorsInValue int
	Focus         string
	Error         nix.Error // what ended the run, or else the first in the value
	NixWarnings   []string
	// Nix lacked Wanted, a <name> that it looked up, or Unbound, a variable that is at hand.
	Wanted, Unbound string
	// Checked means that home-manager's checks kept an option from being read.
	Checked bool
	// LackedStore means that Nix may have failed only because it wrote nothing to its store.
	LackedStore bool

	// The proxy's record.
	UsedNetwork bool
	Denied      []string
	Private     []string // those of Denied that resolve to a private address
	Deferred    []string // turned down, so that the worker could fetch in Nix's place

	// What Nix was given.
	Rev        string
	NarHash    string
	HasLock    bool
	Unprepared []Unprepared
	Warnings   []string

	// What [job.interpret] makes of the output.
	Diagnosis diagnose.Diagnosis
	Answer    *Answer
	LostTrace bool // the run that was to find an error's place was cut short
}

// failed is true for an error inside the value too, after which Nix exits with 0.
func (ev evidence) failed() bool {
	return ev.Exit != 0 || ev.ErrorsInValue > 0 || ev.Answer.lacksOption()
}

// needsAnotherRun is true if the run lacked something that [job.supply] can give the next.
func (ev evidence) needsAnotherRun() bool { return ev.lackedSource() || ev.LackedStore || ev.Undecided }

func (ev evidence) lackedSource() bool { return ev.Wanted != "" || ev.Unbound != "" || ev.Checked }

// complaint is all that Nix has said of a failure.
func (ev evidence) complaint() string { return ev.Stderr + "\n" + ev.Error.Words() }

// run has Nix answer the plan's question in the sandbox.
func (j *job) run(ctx context.Context, p plan, s *sources) (evidence, error) {
	e := j.evaluation(p, s)
	leave, err := j.takeSlot(ctx)
	if err != nil {
		return evidence{}, err
	}
	defer leave()
	network := j.opts.Egress.NewSession()
	network.Defer(s.deferral)
	stdout, stderr := &sandbox.Tail{Max: MaxStdoutBytes}, &sandbox.Tail{Max: MaxStderrBytes}
	var value nix.Printed
	log := nix.Log{Text: stderr}
	to := attachment{
		stdout: io.MultiWriter(stdout, &value), stderr: &log, serve: network.Serve, usedNetwork: network.Used,
		timeout: max(p.Timeout-j.spent, time.Millisecond), // zero would be none
	}

	// Recency is written while Nix runs, where it costs the asker no time.
	var touching sync.WaitGroup
	touching.Go(func() { j.touch(ctx) })
	progress.Sayf(ctx, "evaluate %s", cmp.Or(p.Question.Option, p.Question.Attr, s.file, "the expression"))
	outcome, err := j.execute(ctx, p, e, to)
	touching.Wait()
	if err != nil {
		return evidence{}, err
	}

	log.Flush()
	// If the store was elsewhere, Nix has spelled a source's path as the host does.
	stdout.Remove(outcome.Root)
	stderr.Remove(outcome.Root)
	ev := evidence{
		execution:     outcome,
		Stdout:        nix.WithoutPrepared(stdout.String(), s.storePathOf),
		Stderr:        nix.WithoutPrepared(stderr.String(), s.storePathOf),
		StdoutDropped: stdout.Dropped(),
		UsedNetwork:   network.Used(),
		Deferred:      network.Deferred(),
		Rev:           s.root.self.Rev, HasLock: s.hasLock, Unprepared: s.unprepared, Warnings: s.warnings,
	}
	ev.takeErrors(p.Question, &value, &log)
	if ev.failed() && !ev.TimedOut {
		ev.LackedStore = ev.ReadOnly && (e.LackedStore(ev.Error, ev.Stdout) || ev.StdoutDropped > 0)
		ev.Wanted = s.helpers.Wanted(ev.complaint() + ev.Stdout)
		ev.Checked = p.Question.Kind == nix.OptionKind && !j.unchecked && withoutChecks.Passed(ev.Error)
		if p.Question.Expr != "" {
			ev.Unbound = s.helpers.Unbound(ev.Stderr + ev.Stdout)
		}
	}
	if len(p.Pins) > 0 {
		ev.Stderr = nix.WithoutPins(ev.Stderr)
	}
	if s.root.tree != nil {
		ev.NarHash = s.root.tree.Hash.String()
	}
	for _, denial := range network.Denials() {
		ev.Denied = append(ev.Denied, denial.Target)
		if denial.PrivateAddress() {
			ev.Private = append(ev.Private, denial.Target)
		}
	}
	return ev, nil
}

// takeErrors takes what Nix has printed inside the value, and what it has logged.
func (ev *evidence) takeErrors(q nix.Question, value *nix.Printed, log *nix.Log) {
	if !q.PrintsJSON() {
		ev.FirstInValue, ev.ErrorsInValue = value.Errors()
		ev.Focus = value.Focus()
	}
	ev.Error = log.Error
	if ev.Exit == 0 {
		ev.Error = nix.Error{Frame: nix.Frame{Message: ev.FirstInValue.Message}}
	}
	ev.Error = ev.Error.Without(ev.Root)
	for _, warning := range log.Warnings {
		ev.NixWarnings = append(ev.NixWarnings, strings.ReplaceAll(warning, ev.Root, ""))
	}
}

// touch counts as a use of the job's trees and mirrors. If it fails they are only evicted sooner,
// which is no reason to throw an evaluation away.
func (j *job) touch(ctx context.Context) {
	err := errors.Join(j.inputs.Touch(ctx, j.trees...), j.opts.Mirrors.Touch(ctx, j.remotes...))
	if err != nil && ctx.Err() == nil {
		j.opts.Warn(fmt.Errorf("the use of an evaluation's sources was not recorded: %w", err))
	}
}

// evaluation is a plan and its sources in Nix's terms.
func (j *job) evaluation(p plan, s *sources) nix.Evaluation {
	e := nix.Evaluation{
		Self: s.root.self, Inputs: s.inputs, Lock: s.lock, Helpers: s.helpers,
		Fetched: s.fetched(), RealBranches: s.realBranches,
		Question: p.Question, Features: sortedSet(slices.Concat(p.Features, s.features)),
		Logged:        true,
		MayBuild:      p.Tier == threads.Trusted,
		MaySubstitute: j.opts.Egress.Allow.Allows(nix.BinaryCache + ":443"),
		MemoryBytes:   p.Limits.MemoryBytes,
		Isolation:     j.opts.Sandbox.Isolation(),
	}
	e.Question.File = s.file
	e.ReadOnly = !j.writesStore && !e.MayBuild && e.Isolation.AnyCode && j.nix.ReadsOnlySafely(e.Question)
	if s.root.tree != nil {
		e.Root = s.root.source()
	}
	for _, pin := range p.Pins {
		e.Pins = append(e.Pins, pin.Pin)
		if slices.Contains(p.Updated, pin.Name) {
			e.Updated = append(e.Updated, pin.Name)
		}
	}
	return e
}

// spec is the command for an evaluation, with all that it sees and the limits of its cgroup.
func (j *job) spec(ctx context.Context, p plan, e nix.Evaluation) (sandbox.Spec, error) {
	spec, err := j.nix.Spec(e)
	if err != nil {
		return sandbox.Spec{}, err
	}
	// Nix calls git for what a flake fetches while it is evaluated.
	git, err := mirrors.Git(ctx, j.opts.Sandbox)
	if err != nil {
		return sandbox.Spec{}, err
	}
	certificates, env := j.opts.Sandbox.Certificates(j.opts.Egress.CABundle)
	spec.Programs = append(spec.Programs, git)
	spec.Mounts = append(spec.Mounts, certificates...)
	spec.Env = append(spec.Env, env...)
	spec.Limits = p.Limits
	return spec, nil
}
