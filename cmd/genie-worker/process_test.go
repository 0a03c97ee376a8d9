package main

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"genie/internal/testbed"
)

// host is a state directory and a loopback forge, shared by real worker processes.
type host struct {
	tb      testing.TB
	program string
	dir     string
	forge   *testbed.Forge
}

func newHost(tb testing.TB, settings string) *host {
	tb.Helper()
	ownCgroup(tb)
	h := &host{tb: tb, program: "genie-worker", dir: tb.TempDir(), forge: testbed.NewForge(tb)}
	common := fmt.Sprintf("egress.allow = []\nmirrors.rewrite.\"https://github.com/\" = \"%s/\"\n", h.forge.URL)
	testbed.Write(tb, h.dir, testbed.Files{"settings.toml": common + settings})
	return h
}

// set adds lines to the settings.
func (h *host) set(lines string) {
	settings, err := os.ReadFile(h.dir + "/settings.toml")
	testbed.Check(h.tb, err)
	testbed.Write(h.tb, h.dir, testbed.Files{"settings.toml": string(settings) + lines})
}

func (h *host) state(path ...string) string {
	return filepath.Join(h.dir, "state", filepath.Join(path...))
}

func (h *host) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(h.tb.Context(), h.program, args...)
	cmd.Env = append(os.Environ(),
		"GENIE_STATE_DIR="+h.state(), "GENIE_CONFIG="+h.dir+"/settings.toml", "GORACE=atexit_sleep_ms=0")
	return cmd
}

func (h *host) run(args ...string) string {
	h.tb.Helper()
	return testbed.Run(h.tb, h.command(args...))
}

// kill ends a process that may have ended already, and reaps it.
func kill(cmd *exec.Cmd) {
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (h *host) drafts() []string {
	mirrors, _ := filepath.Glob(h.state("mirrors/drafts/*"))
	inputs, _ := filepath.Glob(h.state("eval/inputs/drafts/*"))
	return append(mirrors, inputs...)
}

// stall makes the forge stop halfway through a pack of 2 MiB.
func (h *host) stall() {
	h.forge.Before.Store(new(func(r *http.Request, sent int64) {
		if sent > 1<<20 {
			<-r.Context().Done()
		}
	}))
}

const spin = `spin = let f = n: if n == 0 then 1 else f (n - 1) + f (n - 1); in f 64; n = 1;`

func TestInterruptLeavesNothingBehind(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/big").Commit(testbed.Files{"noise": testbed.Noise(1, 2<<20)})
	h.stall()
	marker := rand.Text()
	flake := testbed.Write(t, t.TempDir(), testbed.Flake(t, spin))
	for _, c := range []struct {
		target, process string
		others          int // the worker's own command line has the marker too
	}{
		{target: "o/big#n", process: h.forge.URL},
		{target: flake + "#spin", process: marker, others: 1},
	} {
		var stderr bytes.Buffer
		cmd := h.command("eval", c.target, "--apply", "x: x # "+marker)
		cmd.Stderr = &stderr
		testbed.Check(t, cmd.Start())
		testbed.Eventually(t, "it is at work", func() bool { return testbed.Processes(c.process) > c.others+2 })
		testbed.Check(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
		if cmd.ProcessState.ExitCode() != 130 || stderr.String() != "genie-worker: interrupted\n" {
			t.Errorf("%s: %s, %q", c.target, cmd.ProcessState, &stderr)
		}
		if processes, drafts := testbed.Processes(c.process), h.drafts(); processes > 0 || len(drafts) > 0 {
			t.Errorf("%s: %d processes and %q are left", c.target, processes, drafts)
		}
	}
}

func TestTenFetchesKilledHalfWay(t *testing.T) {
	h := newHost(t, "")
	h.forge.Repo(t, "o/big").Commit(testbed.Files{"noise": testbed.Noise(1, 2<<20)})
	h.stall()
	var previous string
	for range 10 {
		cmd := h.command("mirrors", "fetch", "o/big")
		testbed.Check(t, cmd.Start())
		testbed.Eventually(t, "the last draft is gone and the next half written", func() bool {
			drafts := h.drafts()
			return len(drafts) == 1 && drafts[0] != previous && testbed.DiskUse(drafts[0]) > 1<<19
		})
		previous = h.drafts()[0]
		testbed.Check(t, cmd.Process.Kill())
		_ = cmd.Wait()
		testbed.Eventually(t, "its git is gone", func() bool { return testbed.Processes(h.forge.URL) == 0 })
	}
	if list := h.run("mirrors", "list"); !strings.HasPrefix(list, "0 mirrored: 0 B") || len(h.drafts()) > 0 {
		t.Errorf("%s, with drafts %q", list, h.drafts())
	}
	h.forge.Before.Store(nil)
	h.run("mirrors", "fetch", "o/big")
}

func TestAThreadsTurnHoldsAcrossProcessesAndEndsWithItsHolder(t *testing.T) {
	h := newHost(t, "")
	marker := rand.Text()
	flake := testbed.Write(t, t.TempDir(), testbed.Flake(t, spin))
	holder := h.command("eval", flake+"#spin", "--thread", "$t", "--apply", "x: x # "+marker)
	testbed.Check(t, holder.Start())
	testbed.Eventually(t, "the first is evaluating", func() bool { return testbed.Processes(marker) > 3 })

	waiter := h.command("eval", flake+"#n", "--thread", "$t")
	done := make(chan error, 1)
	testbed.Check(t, waiter.Start())
	go func() { done <- waiter.Wait() }()
	for range 3 {
		h.run("eval", flake+"#n", "--thread", "$other")
	}
	if len(done) > 0 {
		t.Fatal("two evaluations ran at once in one thread")
	}
	testbed.Check(t, holder.Process.Kill())
	_ = holder.Wait()
	testbed.Check(t, <-done)
	testbed.Eventually(t, "the killed worker's Nix is gone", func() bool { return testbed.Processes(marker) == 0 })
}

// peakMemory is the worker's own high-water mark. Its rusage would include its children's.
func peakMemory(tb testing.TB, cmd *exec.Cmd) (bytes int64) {
	tb.Helper()
	testbed.Check(tb, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	var kib int64
	for len(done) == 0 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
		if _, rest, ok := strings.Cut(string(status), "VmHWM:"); ok {
			_, err := fmt.Sscan(rest, &kib)
			testbed.Check(tb, err)
		}
		time.Sleep(2 * time.Millisecond)
	}
	testbed.Check(tb, <-done)
	return kib << 10
}

func TestFloodsOfOutputCostTheWorkerLittleMemory(t *testing.T) {
	h := newHost(t, "")
	flake := testbed.Write(t, t.TempDir(), testbed.Flake(t, `n = 1;
		flood = let double = s: n: if n == 0 then s else double (s + s) (n - 1); line = double "x" 20; in
			builtins.foldl' (list: n: builtins.trace line list)
				(builtins.genList (n: line) 64) (builtins.genList (n: n) 192);`))
	quiet := peakMemory(t, h.command("eval", flake+"#n", "--json"))
	if flooded := peakMemory(t, h.command("eval", flake+"#flood", "--json")); flooded > quiet+128<<20 {
		t.Errorf("the worker grew from %d to %d bytes", quiet, flooded)
	}
}
