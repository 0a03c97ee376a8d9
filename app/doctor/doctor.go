// Package doctor tries each thing that an evaluation needs, for real, and says how to mend what fails.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/progress"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/sandbox"
	"genie/sandbox/egress"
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

type exam struct {
	settings config.Config
	stateDir string
	runner   *sandbox.Runner
}

// Run examines the host. It contacts only servers that the settings name.
func Run(ctx context.Context, settings config.Config, stateDir string) Report {
	e := exam{settings, stateDir, sandbox.New(sandbox.Options{Baseline: settings.Isolation == config.Baseline})}
	r := Report{Healthy: true}
	for _, step := range []struct {
		name  string
		try   func(context.Context) (string, error)
		needs []string
	}{
		{"state", e.state, nil},
		{"nix", e.nix, nil},
		{"git", e.git, nil},
		{"bwrap", e.bwrap, nil},
		{"cgroup", e.cgroup, nil},
		{"sandbox", e.sandbox, []string{"bwrap", "cgroup"}},
		{"memory limit", e.memory, []string{"sandbox"}},
		{"evaluation", e.evaluation, []string{"sandbox", "nix", "git"}},
		{"egress", e.egress, nil},
		{"bank", e.bank, nil},
		{"review queue", e.queue, nil},
		{"hindsight", e.hindsight, nil},
		{"archive", e.archive, []string{"state"}},
		{"guard", e.guard, []string{"state"}},
	} {
		if settings.Isolation == config.Baseline && slices.Contains([]string{"bwrap", "cgroup", "memory limit"}, step.name) {
			continue
		}
		blocker := slices.IndexFunc(r.Checks, func(c Check) bool {
			return slices.Contains(step.needs, c.Name) && (c.Status == Fail || c.Status == Skipped)
		})
		if blocker >= 0 {
			r.Checks = append(r.Checks, Check{step.name, Skipped, "it needs " + r.Checks[blocker].Name, ""})
			continue
		}
		progress.Sayf(ctx, "try %s", step.name)
		detail, err := step.try(ctx)
		check := explain(step.name, detail, err)
		r.Checks, r.Healthy = append(r.Checks, check), r.Healthy && check.Status != Fail
	}
	return r
}

const lastResort = `; if this host cannot, docs/operating.md describes isolation = "baseline"`

func explain(name, detail string, err error) Check {
	if a, ok := errors.AsType[*advice](err); ok {
		return Check{name, a.status, a.detail, a.remedy}
	}
	if e, ok := errors.AsType[*sandbox.SetupError](err); ok && name == "sandbox" {
		return Check{name, Fail, e.Cause, e.Remedy + lastResort}
	} else if ok {
		return Check{name, Fail, e.Cause, e.Remedy}
	}
	if e, ok := errors.AsType[*cgroup.UnavailableError](err); ok {
		return Check{name, Fail, e.Cause.Error(), e.Remedy + lastResort}
	}
	if err != nil {
		return Check{name, Fail, err.Error(), ""}
	}
	return Check{name, OK, detail, ""}
}

func (e exam) state(ctx context.Context) (string, error) {
	w, err := worker.Open(ctx, e.settings, e.stateDir, worker.Options{})
	if _, ofPath := errors.AsType[*os.PathError](err); ofPath {
		return "", &advice{Fail, err.Error(), "give --state a folder that this user can write"}
	} else if err != nil {
		return "", err
	}
	defer w.Close()
	var fs unix.Statfs_t
	if err := unix.Statfs(e.stateDir, &fs); err != nil {
		return "", err
	}
	if _, err := w.Threads.Count(ctx); err != nil {
		return "", err
	}
	listing, err := w.Mirrors.List(ctx)
	free := int64(fs.Bavail) * fs.Bsize
	detail := fmt.Sprintf("%s, with %s free", e.stateDir, humanize.IBytes(uint64(free)))
	if err == nil && free+listing.TotalBytes < listing.TotalMax+e.settings.Eval.InputsMax.Bytes {
		err = &advice{Warn, detail + ", which the quotas would allow to fill", "lower mirrors.totalMax and eval.inputsMax"}
	}
	return detail, err
}

func (e exam) nix(ctx context.Context) (string, error) {
	n, err := nix.Find(ctx, e.runner)
	detail := n.Version + " at " + n.Program.Path
	if err == nil && n.IsOld() {
		err = &advice{Warn, detail + ", which is too old for some current flakes", fmt.Sprintf("install Nix 2.%d or newer (Debian 13 has it)", nix.Recommended)}
	}
	return detail, err
}

func (e exam) git(ctx context.Context) (string, error) {
	p, err := mirrors.Git(ctx, e.runner)
	return strings.TrimPrefix(p.Version, "git version ") + " at " + p.Path, err
}

func (e exam) bwrap(ctx context.Context) (string, error) {
	p, err := e.runner.Program(ctx, "bwrap", sandbox.ReadVersion)
	return strings.TrimPrefix(p.Version, "bubblewrap ") + " at " + p.Path, err
}

func (e exam) cgroup(context.Context) (string, error) {
	parent, err := e.runner.Cgroups()
	if err != nil {
		return "", err
	}
	group, err := parent.New(worker.Limits(e.settings))
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("v%d; memory, swap, process and CPU limits read back under %s", parent.Version(), parent.Dir()), group.Close()
}

func (e exam) shell(ctx context.Context, script string, memory int64) (sandbox.Outcome, error) {
	limits := worker.Limits(e.settings)
	limits.MemoryBytes = memory
	return e.runner.Run(ctx, sandbox.Spec{Argv: []string{"/bin/sh", "-c", script}, Limits: limits, Timeout: time.Minute})
}

func (e exam) sandbox(ctx context.Context) (string, error) {
	if lacking := e.runner.NotEnforced(); lacking != nil {
		return "", &advice{Warn, "baseline isolation; not enforced: " + strings.Join(lacking, ", "), "move to a host with user namespaces and cgroups, and remove the setting isolation"}
	}
	const confined = `while read -r k v _; do case $k$v in Seccomp:2|NoNewPrivs:1|CapEff:0000000000000000) n=x$n; esac; done </proc/self/status; [ "$n" = xxx ]`
	out, err := e.shell(ctx, confined, eval.MinMemory)
	if err == nil && out.Exit != 0 {
		err = &advice{Fail, "a command in the sandbox had capabilities or no seccomp filter", "install an unmodified bubblewrap"}
	}
	return "new namespaces, no capabilities, a seccomp filter", err
}

func (e exam) memory(ctx context.Context) (string, error) {
	// It doubles to eight times the limit, and no further if the limit does not hold.
	out, err := e.shell(ctx, `s=x n=0; while [ $n -lt 27 ]; do s=$s$s n=$((n + 1)); done`, 16<<20)
	if err == nil && out.OOMKills == 0 {
		err = &advice{Fail, "a process passed its memory limit and the kernel counted no kill", "use Linux 4.13 or later, not an emulated kernel such as gVisor"}
	}
	return "a process that passed it was killed", err
}

// evaluation uses state of its own, so that it neither waits for a slot nor leaves a tree.
func (e exam) evaluation(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "genie-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	const flake = `{ outputs = _: { probe = builtins.fetchurl { url = "https://doctor.invalid/probe"; sha256 = "%064d"; }; }; }`
	source := filepath.Join(dir, "flake")
	if err := errors.Join(os.Mkdir(source, 0o755), os.WriteFile(filepath.Join(source, "flake.nix"), fmt.Appendf(nil, flake, 0), 0o644)); err != nil {
		return "", err
	}
	settings := e.settings
	settings.Egress.Allow = nil
	w, err := worker.Open(ctx, settings, filepath.Join(dir, "state"), worker.Options{})
	if err != nil {
		return "", err
	}
	defer w.Close()
	r, err := w.Eval.Evaluate(ctx, eval.Request{Source: eval.Source{Dir: source}, Attr: "probe"})
	if err == nil && r.Result.LimitHit != eval.Egress {
		err = &advice{Fail, strings.TrimSpace(r.Finding + " " + r.Result.StderrTail), "check that nix works outside the sandbox, and that the [eval] limits let it start"}
	}
	return fmt.Sprintf("Nix ran a flake in %d ms, and the proxy refused its download", r.Usage.WallMS), err
}

func (e exam) egress(context.Context) (string, error) {
	hosts := len(e.settings.Egress.Allow)
	if hosts == 0 {
		return "nothing is allowed", nil
	}
	policy, err := egress.NewPolicy(e.settings.Egress.Allow...)
	if err != nil {
		return "", err
	}
	if policy.CABundle == "" {
		return "", &advice{Warn, "no trusted certificates were found, so https will fail", "install ca-certificates, or set SSL_CERT_FILE"}
	}
	return fmt.Sprintf("%d allowed, with certificates from %s", hosts, policy.CABundle), nil
}
