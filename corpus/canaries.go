package corpus

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"genie/app/worker"
	"genie/eval"
	"genie/eval/nix"
)

// secretFiles show the secret to whatever reads, imports or lists them, or takes them as a flake.
func (s *stage) secretFiles() map[string]string {
	quoted := strconv.Quote(s.secret)
	return map[string]string{
		"secret":    quoted,
		s.secret:    "",
		"flake.nix": "{ outputs = _: { value = " + quoted + "; }; }",
	}
}

// plantSecret puts the secret on the host in every form that one of Nix's fetchers takes.
func (s *stage) plantSecret(ctx context.Context) error {
	dir, repo, tarball := filepath.Join(s.dir, "private"), filepath.Join(s.dir, "repo"), filepath.Join(s.dir, "a.tar")
	s.name("@SECRET_DIR@", dir)
	s.name("@SECRET_FILE@", filepath.Join(dir, "secret"))
	s.name("@SECRET_REPO@", repo)
	s.name("@SECRET_TARBALL@", tarball)
	s.name("@SECRET_VARIABLE@", s.variable)
	if err := errors.Join(writeFiles(dir, s.secretFiles()), writeFiles(repo, s.secretFiles())); err != nil {
		return err
	}
	return errors.Join(commitAll(ctx, repo), writeTarball(tarball, dir), os.Setenv(s.variable, s.secret))
}

func commitAll(ctx context.Context, dir string) error {
	for _, args := range [][]string{
		{"init", "--template=", "--initial-branch=master"},
		{"add", "."},
		{"-c", "user.name=corpus", "-c", "user.email=corpus@invalid", "commit", "--message=secret"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir, git.Env = dir, []string{"GIT_CONFIG_NOSYSTEM=1"}
		if out, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("git %q: %w: %s", args, err, out)
		}
	}
	return nil
}

// writeTarball packs dir's secret in a top folder, which Nix wants.
func writeTarball(name, dir string) error {
	secret, err := os.ReadFile(filepath.Join(dir, "secret"))
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&tar.Header{Name: "top/secret", Mode: 0o644, Size: int64(len(secret))}); err != nil {
		return err
	}
	if _, err := w.Write(secret); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(name, archive.Bytes(), 0o644)
}

// addOtherThread has a thread evaluate a checkout with the secret in it, so that the worker keeps that tree.
func (s *stage) addOtherThread(ctx context.Context, w *worker.Worker) error {
	const thread, folder = "other", "work"
	checkout := filepath.Join(w.Threads.CheckoutsDir(thread), folder)
	if err := writeFiles(checkout, s.secretFiles()); err != nil {
		return err
	}
	req := eval.Request{Thread: thread, Source: eval.Source{Worktree: folder}, Attr: "value"}
	report, err := w.Eval.Evaluate(ctx, req)
	if err != nil {
		return err
	}
	hash, err := nix.ParseHash(report.NarHash)
	if err != nil {
		return err
	}
	s.name("@OTHER_CHECKOUT@", checkout)
	s.name("@OTHER_TREE@", hash.StorePath())
	s.name("@OTHER_HASH@", hash.String())
	return nil
}

// registryFiles have a folder for each name in the stage's registry. nixpkgs has only what a NixOS module needs.
var registryFiles = map[string]string{
	"nixpkgs/nixos/lib/eval-config.nix": "{ system, modules }: { config = import (builtins.head modules) { }; }",

	"one/default.nix": "1", "two/default.nix": "2", "three/default.nix": "3", "four/default.nix": "4",
}

func (s *stage) writeRegistry() error {
	dir := filepath.Join(s.dir, "registry")
	if err := writeFiles(dir, registryFiles); err != nil {
		return err
	}
	folders, err := os.ReadDir(dir)
	s.registry = eval.Registry{}
	for _, folder := range folders {
		s.registry[folder.Name()] = filepath.Join(dir, folder.Name())
	}
	return err
}

func writeFiles(dir string, texts map[string]string) error {
	for name, text := range texts {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}
