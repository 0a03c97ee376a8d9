package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"genie/internal/testbed"
)

// lockedInput publishes a flake of so many files, whose n is 1.
func (h *host) lockedInput(b *testing.B, name string, seed, files int) testbed.Node {
	b.Helper()
	repo := h.forge.Repo(b, "o/"+name)
	id := importHistory(b, repo, func(git history) {
		git.commit()
		git.file("flake.nix", "{ outputs = _: { n = 1; }; }")
		for n := range files - 1 {
			git.file(fmt.Sprintf("pkgs/%d/%d/%d.nix", n/2%500, n/2, n), packageText(seed*files+n))
		}
	})
	return testbed.GitHubNode(name, "o/"+name, id, repo.ArchiveHash(id))
}

func BenchmarkUnusedInputs(b *testing.B) {
	const large, largeFiles, smallFiles = 5, 10_000, 20
	h := benchHost(b)
	var all []testbed.Node
	for i := range 30 {
		files := smallFiles
		if i < large {
			files = largeFiles
		}
		all = append(all, h.lockedInput(b, fmt.Sprint("in", i), i, files))
	}
	const outputs = "n = in4.n + in5.n + in6.n + in7.n;"
	needed := all[large-1 : large+3]

	// Each question is the first that its worker hears.
	var worker *service
	afresh := func(ask func()) time.Duration {
		testbed.Check(b, os.RemoveAll(h.state()))
		worker = h.serve(h.command("serve"))
		defer kill(worker.Cmd)
		return testbed.Cold(ask)
	}
	var unneeded int64
	question := func(name string, nodes []testbed.Node) func() {
		rev := h.forge.Repo(b, name).Commit(testbed.Flake(b, outputs, nodes...))
		return func() {
			before := h.forge.Packs.Load()
			_, answer := worker.call("POST /v1/evals", launch("$t", name, rev, "n", ""))
			if !strings.Contains(answer, `"4\n"`) {
				b.Fatal(answer)
			}
			const source = 1
			unneeded = max(unneeded, h.forge.Packs.Load()-before-source-int64(len(needed)))
		}
	}
	m := testbed.Medians(7, afresh, question("o/thirty", all), question("o/four", needed))
	testbed.Ratio(b, "first question, 30 inputs / only the 4 it needs", m[0], m[1], 0, 1.2)
	testbed.Figure(b, "inputs fetched that it does not need", fmt.Sprint(unneeded), "", "none", unneeded == 0)
}
