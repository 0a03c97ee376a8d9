package eval

import (
	"context"
	"errors"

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
	sandbox.Outcome

	Stdout, Stderr string
	StdoutDropped  int64 // bytes that came before Stdout

	// The proxy's record.
	UsedNetwork bool
	Denied      []string

	// What Nix was given.
	Rev        string
	NarHash    nix.Hash
	HasLock    bool
	Unprepared []Unprepared
}

// run has Nix answer the plan's question in the sandbox.
func (j *job) run(ctx context.Context, p plan, s *sources) (evidence, error) {
	spec, err := j.spec(ctx, p, s)
	if err != nil {
		return evidence{}, err
	}
	network := j.opts.Egress.NewSession()
	stdout, stderr := &sandbox.Tail{Max: MaxStdoutBytes}, &sandbox.Tail{Max: MaxStderrBytes}
	spec.Serve = network.Serve
	spec.Stdout, spec.Stderr = stdout, stderr

	// Recency is written while Nix runs, where it costs the asker no time.
	touched := make(chan error, 1)
	go func() {
		touched <- errors.Join(j.inputs.Touch(ctx, j.trees...), j.opts.Mirrors.Touch(ctx, s.remotes...))
	}()
	progress.Sayf(ctx, "evaluate %s", p.Question.Attr)
	outcome, runErr := j.opts.Sandbox.Run(ctx, spec)
	touchErr := <-touched
	if runErr != nil {
		return evidence{}, runErr
	}
	if touchErr != nil {
		return evidence{}, touchErr
	}

	// If the store was elsewhere, Nix has spelled a source's path as the host does.
	stdout.Remove(outcome.Root)
	stderr.Remove(outcome.Root)
	ev := evidence{
		Outcome: outcome,
		Stdout:  stdout.String(), Stderr: stderr.String(), StdoutDropped: stdout.Dropped(),
		UsedNetwork: network.Used(),
		Rev:         s.self.Rev, NarHash: s.flake.Hash, HasLock: s.hasLock, Unprepared: s.unprepared,
	}
	for _, denial := range network.Denials() {
		ev.Denied = append(ev.Denied, denial.Target)
	}
	return ev, nil
}

// spec is the command for a plan, with all that it sees and its limits.
func (j *job) spec(ctx context.Context, p plan, s *sources) (sandbox.Spec, error) {
	spec, err := j.nix.Spec(nix.Evaluation{
		Root: s.flake, Self: s.self, Inputs: s.inputs, Question: p.Question,
		MayBuild:      p.Tier == threads.Trusted,
		MaySubstitute: j.opts.Egress.Allow.Allows(nix.BinaryCache + ":443"),
		MemoryBytes:   p.Limits.MemoryBytes,
		Isolation:     j.opts.Sandbox.Isolation(),
	})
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
	spec.Timeout = p.Timeout
	return spec, nil
}
