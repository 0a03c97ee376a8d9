// Package doctor tries each thing that an evaluation needs, for real, and says how to mend what fails.
//
// Like all of app, it is the programs' own and is not offered as a library.
package doctor

import (
	"context"
	"errors"
	"slices"

	"genie/app/config"
	"genie/app/worker"
	"genie/internal/progress"
	"genie/quotas/cgroup"
	"genie/sandbox"
)

// Status is how a check went.
type Status string

// The statuses. Only Fail stops evaluations.
const (
	OK      Status = "ok"
	Warn    Status = "warn"
	Fail    Status = "fail"
	Skipped Status = "skipped"
)

// Check is one thing that was tried.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is every check, in the order in which they depend on one another.
type Report struct {
	Healthy bool    `json:"healthy"`
	Checks  []Check `json:"checks"`
}

// advice is an error that comes with its remedy.
type advice struct {
	status         Status
	detail, remedy string
}

func (a *advice) Error() string { return a.detail }

func warning(detail, remedy string) error {
	return &advice{status: Warn, detail: detail, remedy: remedy}
}

func failure(detail, remedy string) error {
	return &advice{status: Fail, detail: detail, remedy: remedy}
}

type exam struct {
	settings config.Config
	stateDir string
	runner   *sandbox.Runner
}

// step is a check before it is tried.
type step struct {
	name string
	// try returns the detail of a check that went well, or else an error.
	try      func(context.Context) (string, error)
	needs    []string // earlier steps
	fullOnly bool     // baseline isolation has no use for it
}

func (e exam) steps() []step {
	return []step{
		{name: "state", try: e.state},
		{name: "nix", try: e.nix},
		{name: "git", try: e.git},
		{name: "bwrap", try: e.bwrap, fullOnly: true},
		{name: "cgroup", try: e.cgroup, fullOnly: true},
		{name: "sandbox", try: e.sandbox, needs: []string{"bwrap", "cgroup"}},
		{name: "memory limit", try: e.memory, needs: []string{"sandbox"}, fullOnly: true},
		{name: "evaluation", try: e.evaluation, needs: []string{"sandbox", "nix", "git"}},
		{name: "egress", try: e.egress},
		{name: "bank", try: e.bank},
		{name: "review queue", try: e.queue},
		{name: "hindsight", try: e.hindsight},
		{name: "archive", try: e.archive, needs: []string{"state"}},
		{name: "guard", try: e.guard, needs: []string{"state"}},
	}
}

// Run examines the host. It contacts only servers that the settings name.
func Run(ctx context.Context, settings config.Config, stateDir string) Report {
	baseline := settings.Isolation == config.Baseline
	e := exam{settings: settings, stateDir: stateDir, runner: sandbox.New(sandbox.Options{Baseline: baseline})}
	r := Report{Healthy: true}
	for _, s := range e.steps() {
		if baseline && s.fullOnly {
			continue
		}
		check := s.run(ctx, r.Checks)
		r.Checks = append(r.Checks, check)
		if check.Status == Fail {
			r.Healthy = false
		}
	}
	return r
}

// run tries a step, unless one that it needs has failed or was skipped.
func (s step) run(ctx context.Context, earlier []Check) Check {
	for _, c := range earlier {
		if slices.Contains(s.needs, c.Name) && (c.Status == Fail || c.Status == Skipped) {
			return Check{Name: s.name, Status: Skipped, Detail: "it needs " + c.Name}
		}
	}
	progress.Sayf(ctx, "try %s", s.name)
	detail, err := s.try(ctx)
	if err != nil {
		return explain(s.name, err)
	}
	return Check{Name: s.name, Status: OK, Detail: detail}
}

const lastResort = `; if this host cannot, docs/operating.md describes isolation = "baseline"`

// explain gives an error its status and, where one is known, its remedy.
func explain(name string, err error) Check {
	if a, ok := errors.AsType[*advice](err); ok {
		return Check{Name: name, Status: a.status, Detail: a.detail, Remedy: a.remedy}
	}
	if e, ok := errors.AsType[*worker.StateError](err); ok {
		return Check{Name: name, Status: Fail, Detail: e.Cause.Error(), Remedy: e.Remedy}
	}
	if e, ok := errors.AsType[*sandbox.SetupError](err); ok {
		remedy := e.Remedy
		if name == "sandbox" {
			remedy += lastResort
		}
		return Check{Name: name, Status: Fail, Detail: e.Cause, Remedy: remedy}
	}
	if e, ok := errors.AsType[*cgroup.UnavailableError](err); ok {
		return Check{Name: name, Status: Fail, Detail: e.Cause.Error(), Remedy: e.Remedy + lastResort}
	}
	return Check{Name: name, Status: Fail, Detail: err.Error()}
}
