package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

// smallDisk is a host whose state directory is a tmpfs, in a mount namespace that outlasts its commands.
type smallDisk struct {
	*host
	holder int
}

const smallDiskBytes = 16 << 20

func newSmallDisk(t *testing.T, settings string) smallDisk {
	t.Helper()
	h := newHost(t, settings)
	script := fmt.Sprintf("mkdir %[1]q; mount -t tmpfs -o size=%d none %[1]q; echo", h.state(), smallDiskBytes)
	holder := inNamespaces(exec.CommandContext(t.Context(), "sleep", "infinity"), script)
	mounted, err := holder.StdoutPipe()
	testbed.Check(t, err)
	testbed.Check(t, holder.Start())
	t.Cleanup(func() { kill(holder) })
	_, err = bufio.NewReader(mounted).ReadByte()
	testbed.Check(t, err)
	return smallDisk{host: h, holder: holder.Process.Pid}
}

// inside makes a command join the namespace.
func (d smallDisk) inside(cmd *exec.Cmd) *exec.Cmd {
	args := []string{"-t", strconv.Itoa(d.holder), "-U", "-m", "--preserve-credentials", cmd.Path}
	joined := exec.CommandContext(d.tb.Context(), "nsenter", append(args, cmd.Args[1:]...)...)
	joined.Env = cmd.Env
	return joined
}

func (d smallDisk) run(args ...string) string {
	d.tb.Helper()
	return testbed.Run(d.tb, d.inside(d.command(args...)))
}

func (d smallDisk) path(name string) string {
	return filepath.Join(fmt.Sprintf("/proc/%d/root", d.holder), d.state(name))
}

// fill takes whatever is free.
func (d smallDisk) fill() {
	d.tb.Helper()
	f, err := os.OpenFile(d.path("ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	testbed.Check(d.tb, err)
	defer f.Close()
	if _, err := f.Write(make([]byte, smallDiskBytes)); !errors.Is(err, syscall.ENOSPC) {
		d.tb.Fatalf("the disk did not fill: %v", err)
	}
}

func (s *service) want(t *testing.T, status int, route, body string, words ...string) {
	t.Helper()
	got, answer := s.call(route, body)
	if got != status {
		t.Errorf("%s: want %d, got %d %.300s", route, status, got, answer)
	}
	wantAll(t, answer, words...)
}

func wantFailingDoctor(t *testing.T, doctor *exec.Cmd, words ...string) {
	t.Helper()
	out, _ := doctor.Output()
	if doctor.ProcessState.ExitCode() != 4 || !bytes.HasPrefix(out, []byte("fail ")) {
		t.Errorf("%s: %s", doctor.ProcessState, out)
	}
	wantAll(t, string(out), append(words, "to mend it: ")...)
}

func TestWhatFreesSpaceWorksOnAFullDisk(t *testing.T) {
	d := newSmallDisk(t, "")
	for _, repo := range []string{"o/a", "o/b"} {
		d.forge.Repo(t, repo).Commit(testbed.Files{"noise": testbed.Noise(1, 100<<10)})
		d.run("mirrors", "fetch", repo)
	}
	s := d.serve(d.inside(d.command("serve")))
	long := `{"kind":"message","text":"` + strings.Repeat("x", 200_000) + `"}`
	for range 5 {
		s.want(t, 200, "POST /v1/threads/$long/events", long)
	}
	s.want(t, 200, "POST /v1/threads/$long/checkouts", `{"repo":"o/a"}`)
	s.want(t, 200, "POST /v1/threads/$t/checkouts", `{"repo":"o/a"}`)

	d.fill()
	s.want(t, 507, "GET /healthz", "", d.state(), "the disk is full: free some space")
	wantFailingDoctor(t, d.inside(d.command("doctor")), d.state(), "the disk is full")
	s.want(t, 507, "PUT /v1/threads/$t/files/a/new", "text", "!"+d.dir)
	s.want(t, 204, "DELETE /v1/threads/$t/files/a", "")
	s.want(t, 200, "GET /healthz", "")
	d.fill()
	s.want(t, 200, "POST /v1/threads/$t/close", "", `"closed"`)
	s.want(t, 507, "POST /v1/threads/$long/events", long)
	d.fill()
	d.run("mirrors", "evict", "o/a")

	// With no service, even opening a database takes room.
	testbed.Check(t, s.Process.Signal(syscall.SIGTERM))
	testbed.Check(t, s.Wait())
	d.fill()
	d.run("mirrors", "evict", "o/b")
	d.fill()
	wantAll(t, d.run("mirrors", "list"), "0 mirrored")
	d.fill()
	wantAll(t, d.run("threads", "close", "$long"), "closed: asked")
	d.fill()
	testbed.Write(t, d.dir, testbed.Files{
		"hasty.toml": "egress.allow = []\nthreads = {closeAfter = '1ms', collectAfter = '1ms'}",
	})
	wantAll(t, d.run("--config", d.dir+"/hasty.toml", "threads", "sweep"), "2 collected")
	if left, err := os.ReadDir(d.path("threads/checkouts")); len(left) > 0 || exists(d.path("threads/trash")) {
		t.Errorf("%v, %v", left, err)
	}
}

func TestAReadOnlyStateDirectoryIsUnhealthy(t *testing.T) {
	d := newSmallDisk(t, "")
	s := d.serve(d.inside(d.command("serve")))
	s.want(t, 200, "GET /healthz", "")
	for _, path := range []string{d.state("mirrors"), d.state("threads"), d.state()} {
		testbed.Run(t, d.inside(exec.CommandContext(t.Context(), "mount", "--bind", "-o", "ro", path, path)))
		words := []string{path + " cannot be written: read-only file system", "mount it writable"}
		s.want(t, 500, "GET /healthz", "", words...)
		if path == d.state() {
			wantFailingDoctor(t, d.inside(d.command("doctor")), words...)
		}
		testbed.Run(t, d.inside(exec.CommandContext(t.Context(), "umount", path)))
	}
	s.want(t, 200, "GET /healthz", "")
}

func TestAnEmptiedDatabaseIsNotTakenForANewOne(t *testing.T) {
	h := newHost(t, "")
	h.run("threads", "list")
	testbed.Check(t, os.Truncate(h.state("threads/threads.db"), 0))
	words := []string{h.state("threads/threads.db"), "has been emptied", "restore it from a backup"}
	wantFailingDoctor(t, h.command("doctor"), words...)
	refusal, _ := h.command("threads", "list").CombinedOutput()
	wantAll(t, string(refusal), words...)
	testbed.Check(t, os.Remove(h.state("threads/threads.db")))
	wantAll(t, h.run("threads", "list"), "no threads")
}
