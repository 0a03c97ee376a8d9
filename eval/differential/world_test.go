// Package differential_test holds the worker to plain Nix. One hub on loopback serves both, and they must agree.
package differential_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/eval"
	"genie/internal/testbed"
	"genie/mirrors"
	"genie/sandbox/egress"
)

// world is a hub, and a worker that keeps its state from one question to the next.
type world struct {
	t        *testing.T
	hub      *testbed.Hub
	registry eval.Registry
	worker   *eval.Evaluator
	clock    int64
	// excuses are those that what is in this world calls for.
	excuses []excuse
}

func newWorld(t *testing.T) *world {
	t.Helper()
	return &world{t: t, hub: testbed.NewHub(t), registry: eval.Registry{}, clock: 1_700_000_000}
}

// question is asked of both sides. The attribute is v unless it is given.
type question struct {
	source, attr     string
	overrides        map[string]string
	update, features []string
	files            testbed.Files
	// nixSource stands for what only the worker can read, such as a link or pasted files.
	nixSource string
}

func (q question) target(source string) string {
	if q.attr == "" {
		return source + "#v"
	}
	return source + "#" + q.attr
}

func (q question) String() string {
	return fmt.Sprint(q.target(q.source), " ", q.overrides, q.update, q.features)
}

// openWorker gives the worker's Nix no forge, so what comes from one has come through the mirrors.
func (w *world) openWorker() {
	t, dir := w.t, w.t.TempDir()
	allow, err := egress.ParseAllowlist([]string{w.hub.Address()})
	testbed.Check(t, err)
	policy := egress.Policy{Allow: allow, CABundle: w.hub.Bundle}
	store, err := mirrors.Open(t.Context(), mirrors.Options{
		Dir: filepath.Join(dir, "mirrors"), Rewrite: w.hub.Rewrites(), Egress: policy, Sandbox: runner,
	})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, store.Close()) })
	w.worker, err = eval.Open(t.Context(), eval.Options{
		Dir: dir, Egress: policy, Sandbox: runner, Mirrors: store, Registry: w.registry,
	})
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, w.worker.Close()) })
}

// answer is what one side made of a question.
type answer struct {
	ok     bool
	value  string
	says   string // of a failure or a difference
	stderr string
}

func (w *world) askWorker(q question) answer {
	if w.worker == nil {
		w.openWorker()
	}
	source, attr, err := w.registry.ParseTarget(q.target(q.source))
	if err != nil {
		return answer{says: err.Error()}
	}
	changes := &eval.Changes{Files: q.files, Update: q.update, Features: q.features}
	changes.Overrides = map[string]eval.Override{}
	for name, reference := range q.overrides {
		if changes.Overrides[name], err = w.registry.ParseOverride(reference); err != nil {
			return answer{says: err.Error()}
		}
	}
	report, err := w.worker.Evaluate(w.t.Context(), eval.Request{Source: source, Attr: attr, Changes: changes})
	if err != nil {
		return answer{says: err.Error()}
	}
	a := answer{ok: report.OK, value: report.Stdout, says: strings.Join(report.Warnings, "\n"), stderr: report.Stderr}
	if !report.OK {
		a.says += fmt.Sprintf("\n%s\n%+v", report.Finding, report.Unprepared)
	}
	return a
}

func (w *world) askNix(q question) answer {
	if q.nixSource != "" {
		q.source = q.nixSource
	}
	args := []string{"eval", "--no-write-lock-file", q.target(q.source)}
	for _, name := range slices.Sorted(maps.Keys(q.overrides)) {
		args = append(args, "--override-input", name, q.overrides[name])
	}
	for _, name := range q.update {
		// It locks as nix flake update does, and leaves the source as it is.
		args = append(args, "--update-input", name)
	}
	for _, feature := range q.features {
		args = append(args, "--extra-experimental-features", feature)
	}
	return w.nix(args...)
}

// nix runs plain Nix with an empty store and empty caches.
func (w *world) nix(args ...string) answer {
	nix := testbed.NewNix(w.t)
	testbed.Write(w.t, nix.Home, testbed.Files{"registry.json": w.registryFile()})
	cmd := nix.Online(w.hub, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		testbed.Check(w.t, err)
	}
	whole := err == nil && !strings.Contains(stdout.String(), "«error")
	// Older versions let on that this store is not at the root of the file system.
	value := strings.ReplaceAll(stdout.String(), nix.Home+"/store/nix/store/", "/nix/store/")
	return answer{ok: whole, value: value, stderr: stderr.String()}
}

// registryFile is the worker's registry, which has only github:OWNER/REPO[/REF], in Nix's format.
func (w *world) registryFile() string {
	type entry struct {
		From map[string]string `json:"from"`
		To   map[string]string `json:"to"`
	}
	entries := []entry{}
	for name, reference := range w.registry {
		parts := strings.SplitN(strings.TrimPrefix(reference, "github:"), "/", 3)
		to := map[string]string{"type": "github", "owner": parts[0], "repo": parts[1]}
		if len(parts) == 3 {
			to["ref"] = parts[2]
		}
		entries = append(entries, entry{map[string]string{"type": "indirect", "id": name}, to})
	}
	flakes, err := json.Marshal(entries)
	testbed.Check(w.t, err)
	return fmt.Sprintf(`{"version":2,"flakes":%s}`, flakes)
}
