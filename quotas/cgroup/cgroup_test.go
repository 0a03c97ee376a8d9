package cgroup

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"genie/internal/testbed"
)

var roomy = Limits{MemoryBytes: 1 << 30, Processes: 256, CPUs: 2}

// hog takes about 1 GiB unless it is stopped.
const hog = `s=x n=0; while [ $n -lt 29 ]; do s=$s$s n=$((n + 1)); done`

func TestMain(m *testing.M) {
	if script := os.Getenv("CGROUP_TEST_NESTED"); script != "" {
		usage, err := nested(script)
		fmt.Println(usage.OOMKills, err)
		return
	}
	m.Run()
}

// nested is a worker of its own, which runs a script under generous limits.
func nested(script string) (Usage, error) {
	p, err := Own(context.Background())
	if err != nil {
		return Usage{}, err
	}
	g, err := p.New(Limits{MemoryBytes: 8 << 30, Processes: 64, CPUs: 8})
	if err != nil {
		return Usage{}, err
	}
	defer g.Close()
	exited, err := g.Start(exec.CommandContext(context.Background(), "/bin/sh", "-c", script))
	if err != nil {
		return Usage{}, err
	}
	<-exited //nolint:errcheck // callers look at the process state
	return g.Usage()
}

func newGroup(t *testing.T, l Limits) *Group {
	t.Helper()
	p, err := Own(t.Context())
	testbed.Check(t, err)
	g, err := p.New(l)
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, g.Close()) })
	return g
}

func run(t *testing.T, g *Group, cmd *exec.Cmd) (string, error) {
	t.Helper()
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	exited, err := g.Start(cmd)
	testbed.Check(t, err)
	err = <-exited
	return out.String(), err
}

func sh(t *testing.T, script string) *exec.Cmd {
	t.Helper()
	return exec.CommandContext(t.Context(), "/bin/sh", "-c", script)
}

func TestProcessIsBornInItsGroupAndTheWorkerStaysOut(t *testing.T) {
	g := newGroup(t, roomy)
	out, err := run(t, g, exec.CommandContext(t.Context(), "cat", "/proc/self/cgroup"))
	if err != nil || !strings.Contains(out, "/"+g.name+"\n") {
		t.Errorf("the child is in %q, %v", out, err)
	}
	threads, _ := filepath.Glob("/proc/self/task/*/cgroup")
	for _, file := range threads {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(g.name)) {
			t.Errorf("%s is still in the group", file)
		}
	}
}

func TestMemoryLimitKillsAndIsCounted(t *testing.T) {
	const limit = 32 << 20
	g := newGroup(t, Limits{MemoryBytes: limit, Processes: 16, CPUs: 1})
	_, runErr := run(t, g, sh(t, hog))
	u, err := g.Usage()
	killed := runErr != nil && u.OOMKills > 0
	peakNearLimit := u.PeakBytes >= limit/2 && u.PeakBytes <= limit+limit/8
	if err != nil || !killed || !peakNearLimit || u.CPU == 0 {
		t.Errorf("run: %v; usage %+v, %v", runErr, u, err)
	}
}

func TestProcessLimitRefusesForks(t *testing.T) {
	g := newGroup(t, Limits{MemoryBytes: 64 << 20, Processes: 8, CPUs: 1})
	out, err := run(t, g, sh(t, "for n in 1 2 3 4 5 6 7 8 9 10; do sleep 600 >/dev/null 2>&1 & done"))
	if err == nil || !strings.Contains(out, "fork") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestCPULimitThrottles(t *testing.T) {
	g := newGroup(t, Limits{MemoryBytes: 64 << 20, Processes: 8, CPUs: 0.05})
	exited, err := g.Start(sh(t, "while :; do :; done"))
	testbed.Check(t, err)
	testbed.Eventually(t, "the kernel throttles it", func() bool {
		for _, dir := range g.h.dirs() {
			stat, _ := os.ReadFile(filepath.Join(dir, g.name, "cpu.stat"))
			if _, count, ok := strings.Cut(string(stat), "nr_throttled "); ok && count[0] != '0' {
				return true
			}
		}
		return false
	})
	testbed.Check(t, g.Kill())
	if err := <-exited; err == nil {
		t.Error("the process was not killed")
	}
}

func TestTighterLimitOnAParentIsStillAnOOMKill(t *testing.T) {
	g := newGroup(t, Limits{MemoryBytes: 192 << 20, Processes: 128, CPUs: 1})
	dir := filepath.Join(g.h.dirs()[0], g.name)
	if _, isV2 := g.h.(v2); isV2 {
		testbed.Check(t, write(dir, "memory.oom.group", "0"))
		defer testbed.Eventually(t, "the nested worker's guardian has left", func() bool {
			return os.RemoveAll(filepath.Join(dir, leaf)) == nil
		})
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), "CGROUP_TEST_NESTED=echo 1000 >/proc/self/oom_score_adj; "+hog)
	if out, err := run(t, g, cmd); err != nil || strings.HasPrefix(out, "0 ") || !strings.Contains(out, " <nil>\n") {
		t.Errorf("the nested worker printed %q, %v", out, err)
	}
}

func TestAProcessWithNoDeathSignalEndsWithItsWorker(t *testing.T) {
	_, err := Own(t.Context())
	testbed.Check(t, err)
	marker := rand.Text()
	worker := exec.CommandContext(t.Context(), os.Args[0])
	worker.Env = append(os.Environ(), "CGROUP_TEST_NESTED=(sleep 600; : "+marker+") & wait")
	testbed.Check(t, worker.Start())
	testbed.Eventually(t, "the script has forked", func() bool { return testbed.Processes(marker) > 1 })
	testbed.Check(t, worker.Process.Kill())
	_ = worker.Wait()
	testbed.Eventually(t, "the fork is gone", func() bool { return testbed.Processes(marker) == 0 })
}

func TestSweepEndsAbandonedGroupsOnly(t *testing.T) {
	live, abandoned := newGroup(t, roomy), newGroup(t, roomy)
	exited, err := abandoned.Start(sh(t, "exec sleep 600"))
	testbed.Check(t, err)
	abandoned.unlock()
	testbed.Eventually(t, "a start sweeps", func() bool {
		_, err := Own(t.Context())
		testbed.Check(t, err)
		return !exists(abandoned)
	})
	if err := <-exited; err == nil {
		t.Error("the abandoned group's process was not killed")
	}
	if !exists(live) {
		t.Error("the live group was swept")
	}
}

func exists(g *Group) bool {
	for _, dir := range g.h.dirs() {
		if _, err := os.Stat(filepath.Join(dir, g.name)); !errors.Is(err, os.ErrNotExist) {
			return true
		}
	}
	return false
}

func TestReadBackRefusesALimitThatDidNotTake(t *testing.T) {
	dir := testbed.Write(t, t.TempDir(), testbed.Files{
		"rounded": "4096\n", "higher": "9000\n", "max": "max 100000\n", "off": "-1\n",
	})
	for file, ok := range map[string]bool{
		"rounded": true, "higher": false, "max": false, "off": false, "absent": false,
	} {
		if err := readBack(ceiling{dir, file, 5000}); (err == nil) != ok {
			t.Errorf("%s: %v", file, err)
		}
	}
}
