package eval

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"genie/eval/nix"
	"genie/sandbox"
)

// attachment is what one run of Nix is connected to, whether that Nix is new or kept.
type attachment struct {
	stdout, stderr io.Writer
	serve          func(context.Context, net.Listener)
	usedNetwork    func() bool
	timeout        time.Duration
}

// execution is what became of such a run.
type execution struct {
	sandbox.Outcome
	// Kept means that the answer came from a Nix that had answered before.
	Kept bool
	// Undecided means that a Nix that was to be kept has failed, and that only a new one can give the report.
	Undecided bool
	ReadOnly  bool
}

// execute puts the question to a kept evaluator, to one that is started to be kept, or to one that ends with it.
func (j *job) execute(ctx context.Context, p plan, e nix.Evaluation, to attachment) (execution, error) {
	if question, suitable := j.nix.ForKept(e.Question, e.Helpers); suitable && j.mayKeep(e) && !p.readsTheClock() {
		if k := j.keptFor(ctx, p, e, to); k != nil {
			return j.ask(ctx, k, question, to)
		}
	}
	spec, err := j.spec(ctx, p, e)
	if err != nil {
		return execution{}, err
	}
	spec.Stdout, spec.Stderr, spec.Serve, spec.Timeout = to.stdout, to.stderr, to.serve, to.timeout
	outcome, err := j.opts.Sandbox.Run(ctx, spec)
	return execution{Outcome: outcome, ReadOnly: e.ReadOnly}, err
}

// mayKeep is false for an evaluation that may build, since a builder could leave anything behind for the next question.
func (j *job) mayKeep(e nix.Evaluation) bool {
	unwanted := j.newNix || j.req.NoCache || j.req.noFollowUp
	return j.opts.KeptMax > 0 && j.turn != nil && e.Isolation.AnyCode && !e.MayBuild && !unwanted
}

// keptFor finds or starts an evaluator for the question's sources. It returns nil if there is to be none.
func (j *job) keptFor(ctx context.Context, p plan, e nix.Evaluation, to attachment) *kept {
	e.Question = e.Question.Whole()
	s := subject{thread: j.req.Thread, nixVersion: p.NixVersion, limits: p.Limits, whole: e}
	if k := j.keeper.take(s); k != nil {
		return k
	}
	if j.keeper.isFailing(s.thread) {
		return nil
	}
	k, err := j.startKept(ctx, p, s, to)
	if err != nil && ctx.Err() == nil {
		j.opts.Warn(fmt.Errorf("an evaluator could not be kept: %w", err))
	}
	return k
}

func (j *job) startKept(ctx context.Context, p plan, s subject, to attachment) (*kept, error) {
	e := s.whole
	e.Kept = nix.NewKept()
	spec, err := j.spec(ctx, p, e)
	if err != nil {
		return nil, err
	}
	k := &kept{subject: s, replies: e.Kept.Replies(), mounted: map[string]os.FileInfo{}}
	for _, m := range spec.Mounts {
		if k.mounted[m.Source], err = os.Stat(m.Source); err != nil {
			return nil, err
		}
	}
	spec.Stderr, spec.Serve = k.replies, to.serve
	if k.nix, err = j.opts.Sandbox.Start(ctx, spec, e.Kept.Inbox()); err != nil {
		return nil, err
	}
	k.open, k.stopWatch = j.turn.UntilClosed()
	return k, nil
}

// ask has a kept evaluator answer. That is kept on if a next answer would still be a new one's.
func (j *job) ask(ctx context.Context, k *kept, question []sandbox.File, to attachment) (execution, error) {
	isNew := k.asked == 0
	k.asked++
	replied := k.replies.Open(to.stderr)
	outcome, err := k.nix.Do(ctx, sandbox.Task{Files: question, Timeout: to.timeout, Serve: to.serve, Done: replied})
	value := k.replies.Close()
	if err != nil || k.nix.Ended() || k.replies.Spoiled() || to.usedNetwork() {
		j.keeper.end(k)
	} else {
		j.keeper.put(k, outcome.PeakBytes)
	}
	if err != nil && ctx.Err() != nil {
		return execution{}, err
	}
	run := execution{Outcome: outcome, Kept: !isNew, ReadOnly: k.whole.ReadOnly}
	switch {
	case err == nil && value != "":
		run.Exit, run.TimedOut = 0, false
		_, err = io.WriteString(to.stdout, value)
		return run, err
	case isNew && outcome.Exit != 0 && (outcome.TimedOut || outcome.OOMKills > 0):
		// It has done only what a Nix of the question's own would have.
		return run, nil
	}
	run.Exit, run.TimedOut, run.OOMKills, run.Undecided = 1, false, 0, true
	return run, nil
}
