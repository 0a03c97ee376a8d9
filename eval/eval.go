// Package eval evaluates a stranger's Nix code: a request goes in and a report comes out.
//
// Nix runs in a sandbox, under limits that the kernel enforces, and sees only
// the evaluation's own sources. The verdict rests on the cgroup's kill counter,
// the worker's timer and the proxy's record, never on what the flake printed.
//
// An evaluation is four values, each made from the one before:
//
//	Request   as it was asked                                     request.go
//	plan      the resolved source, the question and the limits    plan.go
//	evidence  the exit, the output, and the limits' own records   evidence.go
//	Report    the verdict and the finding                         report.go
package eval

import (
	"context"
	"errors"
)

// Evaluate answers with a report, whatever the flake did. An error means that the request was
// bad, that its source could not be had, or that the worker failed; [KindOf] tells which.
func (e *Evaluator) Evaluate(ctx context.Context, req Request) (Report, error) {
	if req.Ask == AskConfigurations {
		return e.evaluateConfigurations(ctx, req)
	}
	return e.evaluate(ctx, req)
}

func (e *Evaluator) evaluate(ctx context.Context, req Request) (rep Report, err error) {
	job, err := e.accept(ctx, req)
	if err != nil {
		return Report{}, err
	}
	// However it ends, the job gives back what it holds, and is audited.
	defer func() { rep, err = job.finish(ctx, rep, err) }()

	// From here on, closing the thread ends the work.
	work, err := job.takeTurn(ctx)
	if err != nil {
		return Report{}, err
	}
	plan, err := job.plan(work)
	if err != nil {
		return Report{}, err
	}
	if cached, found, err := job.lookUp(work, plan); found || err != nil {
		return cached, err
	}
	// A run ends when it lacks something, such as a <name> outside a flake, and the next one has it.
	for {
		plan, sources, err := job.prepare(work, plan)
		if err != nil {
			return Report{}, err
		}
		// A public sender may have spoken while the job waited or fetched.
		plan.Tier, err = job.currentTier()
		if err != nil {
			return Report{}, err
		}
		if cached, found, err := job.lookUp(work, plan); found || err != nil {
			return cached, err
		}
		evidence, err := job.runSupplied(work, plan, sources)
		if errors.Is(err, errTierFell) {
			continue
		}
		if err != nil {
			return Report{}, err
		}
		if evidence.needsAnotherRun() {
			job.supply(evidence)
			continue
		}
		evidence, err = job.interpret(work, plan, sources, evidence)
		if errors.Is(err, errTierFell) {
			continue
		}
		if err != nil {
			return Report{}, err
		}
		rep = report(plan, evidence)
		return rep, job.keep(work, plan, evidence, rep)
	}
}
