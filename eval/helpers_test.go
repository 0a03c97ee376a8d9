package eval_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/internal/testbed"
)

// bed is a worker whose github.com is a forge on loopback, and whose allowlist is empty.
type bed struct {
	*worker.Worker
	t        *testing.T
	forge    *testbed.Forge
	state    string
	settings config.Config
	options  worker.Options
}

func newBed(t *testing.T, change ...func(*config.Config)) *bed {
	t.Helper()
	b := &bed{t: t, forge: testbed.NewForge(t), state: t.TempDir(), settings: config.Default()}
	b.settings.Egress.Allow = nil
	b.settings.Mirrors.Rewrite = map[string]string{"https://github.com/": b.forge.URL + "/"}
	b.restart(change...)
	return b
}

func (b *bed) restart(change ...func(*config.Config)) {
	b.t.Helper()
	for _, f := range change {
		f(&b.settings)
	}
	w, err := worker.Open(b.t.Context(), b.settings, b.state, b.options)
	testbed.Check(b.t, err)
	b.t.Cleanup(func() { testbed.Check(b.t, w.Close()) })
	b.Worker = w
}

func allow(hosts ...string) func(*config.Config) {
	return func(c *config.Config) { c.Egress.Allow = hosts }
}

func (b *bed) try(target string, change ...func(*eval.Request)) (eval.Report, error) {
	source, attr, err := eval.ParseTarget(target)
	if err != nil {
		return eval.Report{}, err
	}
	req := eval.Request{Source: source, Attr: attr}
	for _, f := range change {
		f(&req)
	}
	r, err := b.Eval.Evaluate(b.t.Context(), req)
	if err != nil {
		return r, err
	}
	oneSentence := !strings.Contains(r.Finding, "\n") && strings.HasSuffix(r.Finding, ".")
	if !oneSentence || r.NixVersion == "" {
		return r, errors.New("a malformed report: " + r.Finding)
	}
	return r, nil
}

func (b *bed) eval(target string, change ...func(*eval.Request)) eval.Report {
	b.t.Helper()
	r, err := b.try(target, change...)
	testbed.Check(b.t, err)
	return r
}

func (b *bed) wantValue(target, want string, change ...func(*eval.Request)) eval.Report {
	b.t.Helper()
	r := b.eval(target, change...)
	if r.Result.Exit != 0 || r.Result.StdoutTail != want+"\n" {
		b.t.Errorf("%s\n got %s\nwant %s\n%s\n%s%+v",
			target, r.Result.StdoutTail, want, r.Finding, r.Stderr, r.Unprepared)
	}
	return r
}

func (b *bed) wantFailure(target string, verdict eval.Verdict, finding string, denied ...string) {
	b.t.Helper()
	r := b.eval(target)
	failed := r.Result.Exit != 0 && r.Result.LimitHit == verdict
	if !failed || !strings.Contains(r.Finding, finding) || !slices.Equal(r.Denied, denied) {
		b.t.Errorf("%s: %+v\n%s\ndenied %q; %+v", target, r.Result, r.Finding, r.Denied, r.Unprepared)
	}
}

// dir is a flake in a folder that is not a git checkout.
func (b *bed) dir(outputs string, nodes ...testbed.Node) string {
	b.t.Helper()
	return testbed.Write(b.t, b.t.TempDir(), testbed.Flake(b.t, outputs, nodes...))
}

// dependency publishes a flake as github:o/NAME and locks it.
func (b *bed) dependency(name string, files testbed.Files) testbed.Node {
	b.t.Helper()
	repo := b.forge.Repo(b.t, "o/"+name)
	id := repo.Commit(files)
	return testbed.GitHubNode(name, "o/"+name, id, repo.ArchiveHash(id))
}
