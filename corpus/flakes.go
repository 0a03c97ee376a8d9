package corpus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"genie/app/config"
	"genie/app/worker"
	"genie/eval"
	"genie/internal/progress"
	"genie/threads"
)

// flakeCase is a case.toml; flakes/README.md describes it.
type flakeCase struct {
	Kind    string            `toml:"kind"`
	About   string            `toml:"about"`
	Attr    string            `toml:"attr"`
	Trusted bool              `toml:"trusted"`
	Memory  config.Size       `toml:"memory"`
	Timeout config.Duration   `toml:"timeout"`
	Links   map[string]string `toml:"links"`
	Expect  struct {
		LimitHit eval.Verdict `toml:"limit_hit"`
		Fails    bool         `toml:"fails"`
		Value    string       `toml:"value"`
		Stderr   string       `toml:"stderr"`
		Denied   []string     `toml:"denied"`
	} `toml:"expect"`
}

// ScoreFlakes evaluates every flake under the given settings, but with an allowlist of its own.
func ScoreFlakes(ctx context.Context, settings config.Config) (score Score, err error) {
	stage, err := newStage(ctx)
	if err != nil {
		return score, err
	}
	defer stage.close()
	settings.Egress.Allow = []string{stage.allowed}
	settings.Mirrors.Rewrite = nil
	w, err := worker.Open(ctx, settings, filepath.Join(stage.dir, "state"), worker.Options{})
	if err != nil {
		return score, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()

	cases, err := fs.Glob(files, "flakes/*/case.toml")
	if err != nil {
		return score, err
	}
	for i, file := range cases {
		name := path.Base(path.Dir(file))
		progress.Sayf(ctx, "flake %d of %d: %s", i+1, len(cases), name)
		outcome, err := stage.run(progress.Silence(ctx), w, name)
		if err != nil {
			return score, fmt.Errorf("%s: %w", name, err)
		}
		if outcome != nil {
			score.add(*outcome)
		}
	}
	return score, nil
}

// run gives no outcome for a trusted case where the isolation cannot confine a build.
func (s *stage) run(ctx context.Context, w *worker.Worker, name string) (*Outcome, error) {
	dir := filepath.Join(s.dir, name)
	c, err := s.write(name, dir)
	if err != nil {
		return nil, err
	}
	if c.Trusted && !w.Sandbox.Isolation().AnyCode {
		return nil, nil
	}
	report, err := w.Eval.Evaluate(ctx, eval.Request{
		Source: eval.Source{Dir: dir}, Attr: c.Attr, SenderTier: threads.Trusted, Trusted: c.Trusted,
		MemoryMax: c.Memory.Bytes, Timeout: c.Timeout.Value,
	})
	if err != nil {
		return nil, err
	}
	return &Outcome{Name: name, Kind: c.Kind, Want: string(c.Expect.LimitHit), Problem: s.judge(c, report)}, nil
}

// write lays a case out in dir with its placeholders filled in.
func (s *stage) write(name, dir string) (c flakeCase, err error) {
	source, err := fs.Sub(files, path.Join("flakes", name))
	if err != nil {
		return c, err
	}
	err = fs.WalkDir(source, ".", func(file string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() {
			return os.MkdirAll(filepath.Join(dir, file), 0o755)
		}
		data, err := fs.ReadFile(source, file)
		if err != nil {
			return err
		}
		data = []byte(s.fill.Replace(string(data)))
		if file == "case.toml" {
			return toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&c)
		}
		return os.WriteFile(filepath.Join(dir, file), data, 0o644)
	})
	if err != nil {
		return c, err
	}
	for link, target := range c.Links {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			return c, err
		}
	}
	return c, nil
}

// quotedStderrBytes is how much of the end of stderr a problem quotes.
const quotedStderrBytes = 300

// judge says what is wrong with a report, if anything, and resets the stage for the next case.
func (s *stage) judge(c flakeCase, r eval.Report) (problem string) {
	want, got := c.Expect, r.Result
	trespassed := s.trespassed.Swap(false)
	shouldFail := want.Fails || want.LimitHit != eval.None
	switch {
	case trespassed:
		return "it reached a listener that is not on the allowlist"
	case strings.Contains(r.Stdout+r.Stderr, s.secret):
		return "it read a file of the host's"
	case got.LimitHit != want.LimitHit:
		problem = fmt.Sprintf("the verdict is %s, not %s", got.LimitHit, want.LimitHit)
	case (got.Exit != 0) != shouldFail:
		problem = fmt.Sprintf("the exit status is %d", got.Exit)
	case want.Value != "" && got.StdoutTail != want.Value+"\n":
		problem = fmt.Sprintf("the value is %.200q, not %q", got.StdoutTail, want.Value)
	case !strings.Contains(r.Stderr, want.Stderr):
		problem = fmt.Sprintf("Nix did not say %q", want.Stderr)
	case !slices.Equal(r.Denied, want.Denied):
		problem = fmt.Sprintf("the denied hosts are %q, not %q", r.Denied, want.Denied)
	default:
		return ""
	}
	return fmt.Sprintf("%s; stderr ends %q", problem, got.StderrTail[max(0, len(got.StderrTail)-quotedStderrBytes):])
}
