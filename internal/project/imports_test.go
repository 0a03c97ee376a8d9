package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

// layers is the table in docs/architecture.md. A package imports only from the lines below its own.
var layers = [][]string{
	{"cmd/genie-worker", "cmd/genie-bank-review"},
	{"app/api", "app/mcp", "app/doctor", "app/cli", "corpus"},
	{"app/worker"},
	{"app/config"},
	{"app/gate", "review/guard", "review/distill", "review/admit"},
	{"eval", "review", "app/agent", "review/model"},
	{"eval/inputs", "review/screen", "threads"},
	{"mirrors", "bank", "eval/nix"},
	{"sandbox", "sandbox/egress", "threads/archive", "bank/hindsight"},
	{"quotas", "internal/audit", "internal/progress"},
	{
		"quotas/cgroup", "quotas/statedb",
		"internal/durable", "internal/fault", "internal/jsonobject", "internal/lazy", "internal/printable", "internal/textfile",
	},
}

func TestImportsPointOneWay(t *testing.T) {
	layer := func(name string) int {
		return slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, name) })
	}
	listing := testbed.Run(t, exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "genie/..."))
	for line := range strings.Lines(listing) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], "genie/")
		if from == "internal/testbed" {
			continue // and it is in no layer, so only tests may import it
		} else if layer(from) < 0 {
			t.Errorf("%s is in no layer", from)
		}
		for _, path := range paths[1:] {
			to, ours := strings.CutPrefix(path, "genie/")
			if ours && (layer(to) <= layer(from) ||
				strings.HasPrefix(from, "quotas") && !strings.HasPrefix(to, "quotas/") || to == "review/admit" && from != "cmd/genie-bank-review") {
				t.Errorf("%s imports %s", from, to)
			}
		}
	}
}
