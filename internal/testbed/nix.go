package testbed

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Nix is plain, unsandboxed Nix with a store of its own: what an asker would run.
type Nix struct {
	tb   testing.TB
	Home string
}

// NewNix returns a Nix with an empty store.
func NewNix(tb testing.TB) Nix {
	tb.Helper()
	n := Nix{tb, Write(tb, tb.TempDir(), Files{"registry.json": `{"version":2,"flakes":[]}`})}
	// Nix makes its folders read-only.
	tb.Cleanup(func() {
		Check(tb, exec.Command("chmod", "-R", "u+w", n.Home).Run()) //nolint:noctx // the test's context has ended
	})
	return n
}

// Command is nix with these arguments. It has no registry and no binary cache.
func (n Nix) Command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(n.tb.Context(), "nix", append(args, "--offline")...)
	settings := []string{
		"experimental-features = nix-command flakes",
		"build-users-group =",
		"substituters =",
		"connect-timeout = 30",
		"flake-registry = " + n.Home + "/registry.json",
		"store = " + n.Home + "/store",
	}
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + n.Home, "USER=test", "NIX_CONF_DIR=" + n.Home, "GIT_CONFIG_NOSYSTEM=1",
		"NIX_CONFIG=" + strings.Join(settings, "\n"),
	}
	return cmd
}

// Run runs nix, which must succeed.
func (n Nix) Run(args ...string) string {
	n.tb.Helper()
	return Run(n.tb, n.Command(args...))
}

// Hash is the narHash of a folder.
func (n Nix) Hash(dir string) string {
	n.tb.Helper()
	return n.Run("hash", "path", dir)
}

// ArchiveHash is the narHash of a commit as a forge's tarball would have it.
func (r Repo) ArchiveHash(rev string) string {
	r.tb.Helper()
	dir, archive := r.tb.TempDir(), filepath.Join(r.tb.TempDir(), "tar")
	r.Git("archive", "-o", archive, rev)
	Run(r.tb, exec.CommandContext(r.tb.Context(), "tar", "-xf", archive, "-C", dir))
	return NewNix(r.tb).Hash(dir)
}

// Node is a direct input in a lock file, with its attributes as JSON members.
type Node struct {
	Name, Original, Locked string
	NotFlake               bool
}

// GitHubNode locks github:owner/repo.
func GitHubNode(name, ownerRepo, rev, narHash string) Node {
	owner, repo, _ := strings.Cut(ownerRepo, "/")
	original := fmt.Sprintf(`"type":"github","owner":%q,"repo":%q`, owner, repo)
	locked := fmt.Sprintf(`%s,"rev":%q,"narHash":%q,"lastModified":%s`, original, rev, narHash, CommitTime)
	return Node{Name: name, Original: original, Locked: locked}
}

// Flake is a locked flake whose outputs are the given Nix, with self and each input in scope.
func Flake(tb testing.TB, outputs string, nodes ...Node) Files {
	tb.Helper()
	var declarations, members string
	var edges []string
	names := []string{"self"}
	for _, node := range nodes {
		var original map[string]json.RawMessage
		Check(tb, json.Unmarshal([]byte("{"+node.Original+"}"), &original))
		for key, value := range original {
			declarations += fmt.Sprintf("inputs.%s.%s = %s; ", node.Name, key, value)
		}
		declarations += fmt.Sprintf("inputs.%s.flake = %t; ", node.Name, !node.NotFlake)
		members += fmt.Sprintf(`%q:{"flake":%t,"original":{%s},"locked":{%s}},`,
			node.Name, !node.NotFlake, node.Original, node.Locked)
		names = append(names, node.Name)
		edges = append(edges, fmt.Sprintf("%q:%[1]q", node.Name))
	}
	members += fmt.Sprintf(`"root":{"inputs":{%s}}`, strings.Join(edges, ","))
	arguments := strings.Join(names, ", ")
	return Files{
		"flake.nix":  fmt.Sprintf("{ %s outputs = { %s }: { %s }; }\n", declarations, arguments, outputs),
		"flake.lock": fmt.Sprintf(`{"version":7,"root":"root","nodes":{%s}}`, members),
	}
}
