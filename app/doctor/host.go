package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/app/worker"
	"genie/eval"
	"genie/eval/nix"
	"genie/internal/dbfile"
	"genie/internal/fault"
	"genie/mirrors"
	"genie/sandbox"
	"genie/sandbox/egress"
)

func (e exam) state(ctx context.Context) (string, error) {
	// First, since it knows the remedy for what would keep the state from opening.
	if err := worker.CheckState(ctx, e.settings, e.stateDir, dbfile.EveryPage); err != nil {
		return "", err
	}
	w, err := worker.Open(ctx, e.settings, e.stateDir, worker.Options{})
	if fault.DiskFull(err) {
		return "", failure(err.Error(), "the disk is full: free some space, or give --state a folder on another")
	}
	if _, ofPath := errors.AsType[*os.PathError](err); ofPath {
		return "", failure(err.Error(), "give --state a folder that this user can write")
	}
	if err != nil {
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
	if err != nil {
		return "", err
	}
	free := int64(fs.Bavail) * fs.Bsize
	detail := fmt.Sprintf("%s, with %s free", e.stateDir, humanize.IBytes(uint64(free)))
	if free+listing.TotalBytes < listing.TotalMax+e.settings.Eval.InputsMax.Bytes {
		return "", warning(detail+", which the quotas would allow to fill", "lower mirrors.totalMax and eval.inputsMax")
	}
	return detail, nil
}

func (e exam) nix(ctx context.Context) (string, error) {
	n, err := nix.Find(ctx, e.runner)
	if err != nil {
		return "", err
	}
	detail := n.Version + " at " + n.Program.Path
	if n.IsOld() {
		return "", warning(detail+", which is too old for some current flakes",
			fmt.Sprintf("install Nix 2.%d or newer (Debian 13 has it)", nix.Recommended))
	}
	return detail, nil
}

func (e exam) git(ctx context.Context) (string, error) {
	p, err := mirrors.Git(ctx, e.runner)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(p.Version, "git version ") + " at " + p.Path, nil
}

func (e exam) bwrap(ctx context.Context) (string, error) {
	p, err := e.runner.Program(ctx, "bwrap", sandbox.ReadVersion)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(p.Version, "bubblewrap ") + " at " + p.Path, nil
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
	if err := group.Close(); err != nil {
		return "", err
	}
	const detail = "v%d; memory, swap, process and CPU limits read back under %s"
	return fmt.Sprintf(detail, parent.Version(), parent.Dir()), nil
}

func (e exam) shell(ctx context.Context, script string, memory int64) (sandbox.Outcome, error) {
	limits := worker.Limits(e.settings)
	limits.MemoryBytes = memory
	spec := sandbox.Spec{Argv: []string{"/bin/sh", "-c", script}, Limits: limits, Timeout: time.Minute}
	return e.runner.Run(ctx, spec)
}

func (e exam) sandbox(ctx context.Context) (string, error) {
	if lacking := e.runner.NotEnforced(); lacking != nil {
		return "", warning("baseline isolation; not enforced: "+strings.Join(lacking, ", "),
			"move to a host with user namespaces and cgroups, and remove the setting isolation")
	}
	// The script counts three lines of its own status, and succeeds if all are there.
	const confined = `while read -r k v _; do ` +
		`case $k$v in Seccomp:2|NoNewPrivs:1|CapEff:0000000000000000) n=x$n; esac; ` +
		`done </proc/self/status; [ "$n" = xxx ]`
	out, err := e.shell(ctx, confined, eval.MinMemory)
	if err != nil {
		return "", err
	}
	if out.Exit != 0 {
		return "", failure("a command in the sandbox had capabilities or no seccomp filter",
			"install an unmodified bubblewrap")
	}
	return "new namespaces, no capabilities, a seccomp filter", nil
}

func (e exam) memory(ctx context.Context) (string, error) {
	const limit = 16 << 20
	// The string doubles to eight times the limit, and no further if the limit does not hold.
	const grow = `s=x n=0; while [ $n -lt 27 ]; do s=$s$s n=$((n + 1)); done`
	out, err := e.shell(ctx, grow, limit)
	if err != nil {
		return "", err
	}
	if out.OOMKills == 0 {
		return "", failure("a process passed its memory limit and the kernel counted no kill",
			"use Linux 4.13 or later, not an emulated kernel such as gVisor")
	}
	return "a process that passed it was killed", nil
}

// writeProbe makes a flake whose attribute probe needs a download.
func writeProbe(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	const flake = `{ outputs = _: { probe = builtins.fetchurl { ` +
		`url = "https://doctor.invalid/probe"; sha256 = "%064d"; }; }; }`
	return os.WriteFile(filepath.Join(dir, "flake.nix"), fmt.Appendf(nil, flake, 0), 0o644)
}

// evaluation uses state of its own, so that it neither waits for a slot nor leaves a tree.
func (e exam) evaluation(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "genie-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	source := filepath.Join(dir, "flake")
	if err := writeProbe(source); err != nil {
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
	if err != nil {
		return "", err
	}
	if r.Result.LimitHit != eval.Egress {
		return "", failure(strings.TrimSpace(r.Finding+" "+r.Result.StderrTail),
			"check that nix works outside the sandbox, and that the [eval] limits let it start")
	}
	return fmt.Sprintf("Nix ran a flake in %d ms, and the proxy refused its download", r.Usage.WallMS), nil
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
		return "", warning("no trusted certificates were found, so https will fail",
			"install ca-certificates, or set SSL_CERT_FILE")
	}
	return fmt.Sprintf("%d allowed, with certificates from %s", hosts, policy.CABundle), nil
}
