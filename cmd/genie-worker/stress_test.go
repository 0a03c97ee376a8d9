package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"genie/internal/testbed"
	"genie/mirrors"
)

// Several processes fetch, evaluate, evict and maintain under quotas that hold
// about half of what they ask for, while a third of them are killed.
func TestManyProcessesAndSIGKILL(t *testing.T) {
	const (
		repos   = 6
		clients = 4
		rounds  = 30
		size    = 256 << 10
		quota   = 2 << 20
	)
	h := newHost(t, fmt.Sprintf("mirrors.totalMax = \"%d\"\neval.inputsMax = \"%[1]d\"\n", quota))
	var upstream [repos]testbed.Repo
	var pinned [repos]string
	for i := range repos {
		dep := h.forge.Repo(t, fmt.Sprint("o/dep", i))
		id := dep.Commit(testbed.Files{
			"flake.nix": fmt.Sprintf("{ outputs = _: { n = %d; }; }", 100+i),
			"noise":     testbed.Noise(byte(i), size),
		})
		input := testbed.GitHubNode("dep", fmt.Sprint("o/dep", i), id, dep.ArchiveHash(id))
		files := testbed.Flake(t, "n = dep.n;", input)
		files["noise"] = testbed.Noise(byte(50+i), size)
		upstream[i] = h.forge.Repo(t, fmt.Sprint("o/top", i))
		pinned[i] = upstream[i].Commit(files)
	}

	var mu sync.Mutex
	outcomes := map[string]int{}
	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(client)))
			typical := 100 * time.Millisecond
			for round := range rounds {
				i := random.IntN(repos)
				name := fmt.Sprint("o/top", i)
				if client == 0 && round%3 == 0 {
					upstream[i].Commit(testbed.Files{"round": fmt.Sprint(round)})
				}
				commands := [][]string{
					{"eval", name + "#n"},
					{"eval", "github:" + name + "/" + pinned[i] + "#n"},
					{"eval", name + "#n", "--thread", "$t"},
					{"mirrors", "fetch", name},
					{"mirrors", "fetch", fmt.Sprint("o/dep", i)},
					{"mirrors", "evict", name},
					{"mirrors", "maintain"},
				}
				args := commands[random.IntN(len(commands))]
				var killAfter time.Duration
				if random.IntN(3) == 0 {
					killAfter = time.Duration(random.Float64()*float64(typical)) + 1
				}
				began := time.Now()
				outcome := h.attempt(args, fmt.Sprintln(100+i), killAfter)
				if outcome == "eval ok" {
					typical = time.Since(began)
				}
				mu.Lock()
				outcomes[outcome]++
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	t.Log(outcomes)
	if outcomes["killed"] < 5 || outcomes["eval ok"] < 10 {
		t.Errorf("too little happened: %v", outcomes)
	}

	for i := range repos {
		if got := h.run("eval", fmt.Sprintf("o/top%d#n", i)); got != fmt.Sprint(100+i) {
			t.Errorf("top%d is %s", i, got)
		}
	}
	h.wantSound(quota)
	if summary := h.run("mirrors", "maintain"); foundDamage.MatchString(summary) {
		t.Errorf("maintenance found damage:\n%s", summary)
	}
	h.wantSound(quota)
}

// attempt runs one command and names how it ended. Only a full quota or a mirror in use excuses a failure.
func (h *host) attempt(args []string, value string, killAfter time.Duration) (outcome string) {
	var stdout, stderr bytes.Buffer
	cmd := h.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		h.tb.Error(err)
		return "not started"
	}
	if killAfter > 0 {
		timer := time.AfterFunc(killAfter, func() { _ = cmd.Process.Kill() })
		defer timer.Stop()
	}
	err := cmd.Wait()
	said := stdout.String() + stderr.String()
	rightValue := args[0] != "eval" || stdout.String() == value
	excused := strings.Contains(said, "in use") || strings.Contains(said, "there is no mirror")
	switch {
	case cmd.ProcessState.ExitCode() < 0 && killAfter > 0:
		return "killed"
	case err == nil && !foundDamage.MatchString(said) && rightValue:
		return args[0] + " ok"
	case err != nil && excused:
		return args[0] + " refused"
	}
	h.tb.Errorf("%q: %v\n%s", args, err, said)
	return "wrong"
}

func (h *host) wantSound(quota int64) {
	h.tb.Helper()
	var list mirrors.Listing
	testbed.Check(h.tb, json.Unmarshal([]byte(h.run("mirrors", "list", "--json")), &list))
	for _, m := range list.Mirrors {
		testbed.OpenRepo(h.tb, m.Path).Git("fsck", "--strict")
	}
	folders, _ := os.ReadDir(h.state("mirrors/data"))
	mirrored := testbed.DiskUse(h.state("mirrors/data"))
	prepared := testbed.DiskUse(h.state("eval/inputs/data"))
	indexAgrees := len(folders) == len(list.Mirrors) && list.InFlightBytes <= 0 && mirrored <= list.TotalBytes
	withinQuota := list.TotalBytes <= quota && prepared <= quota
	if !indexAgrees || !withinQuota {
		h.tb.Errorf("%d folders of %d bytes, and %d bytes of inputs; the index says %+v",
			len(folders), mirrored, prepared, list)
	}
	trees, _ := filepath.Glob(h.state("eval/inputs/data/*"))
	plain := testbed.NewNix(h.tb)
	for _, tree := range trees {
		if hash := plain.Run("hash", "path", "--base32", tree+"/source"); hash != filepath.Base(tree) {
			h.tb.Errorf("%s has the hash %s", tree, hash)
		}
	}
	// Other test binaries make groups here too, so only ones that stay are leftovers.
	groups, _ := filepath.Glob(filepath.Join(ownCgroup(h.tb).Dir(), "genie-run-*"))
	testbed.Eventually(h.tb, "no cgroup is left", func() bool {
		return !slices.ContainsFunc(groups, exists)
	})
	if n := testbed.Processes(h.state()); n > 0 || len(h.drafts()) > 0 {
		h.tb.Errorf("%d processes and the drafts %q are left", n, h.drafts())
	}
}

// foundDamage is the word "damaged", unless it follows a count of zero.
var foundDamage = regexp.MustCompile(`([^0]|\S0) damaged`)
