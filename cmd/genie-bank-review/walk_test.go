package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"genie/internal/testbed"
	"genie/review"
)

func TestWalkOnATerminal(t *testing.T) {
	// The editor adds a secret the first time, and takes it out again the second.
	editor := "#!/bin/sh\nsed -i 's/ghp_[A-Z0-9]*/Edited/; s/Draft/" + madeUpSecret() + "/' \"$1\"\n"
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"editor": editor})
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), bin+"/"+program, args...)
		cmd.Env = append(os.Environ(),
			"GENIE_STATE_DIR="+dir+"/state", "XDG_CONFIG_HOME="+dir, "EDITOR="+dir+"/editor", "GENIE_CONFIG=")
		return cmd
	}
	testbed.Run(t, command("genie-bank-review", "init"))
	for _, n := range []struct{ id, solution string }{
		{"overlay", "Use prev."},
		{"overlay", "Draft."},
		{"overlay-long", strings.Repeat("A long line of words. ", 100) + "The end."},
		{"skipped", "x"},
	} {
		propose := command("genie-worker", "memory", "propose", "-")
		propose.Stdin = strings.NewReader(note(n.id, n.solution))
		testbed.Run(t, propose)
	}
	planted := review.Proposal{DocumentID: "planted", Title: "a\x1b[2J\u202eb", Problem: "x", Solution: "x"}
	testbed.Check(t, review.Queue{Dir: dir + "/state/queue"}.Put(planted))

	walk := command("genie-bank-review")
	terminal, err := pty.StartWithSize(walk, &pty.Winsize{Rows: 40, Cols: 80})
	testbed.Check(t, err)
	defer terminal.Close()
	// step reads until the screen has each of the words, then types.
	step := func(keys string, words ...string) string {
		t.Helper()
		watchdog := time.AfterFunc(time.Minute, func() { _ = walk.Process.Kill() })
		defer watchdog.Stop()
		var screen string
		buf := make([]byte, 4096)
		for len(words) > 0 {
			if strings.Contains(ansi.Strip(screen), words[0]) {
				words = words[1:]
				continue
			}
			n, err := terminal.Read(buf)
			screen += string(buf[:n])
			if err != nil {
				t.Fatalf("no %q in:\n%s", words[0], screen)
			}
		}
		for line := range strings.FieldsFuncSeq(screen, func(r rune) bool { return r == '\r' || r == '\n' }) {
			if ansi.StringWidth(line) > 80 {
				t.Errorf("too wide: %s", line)
			}
		}
		_, err := terminal.WriteString(keys)
		testbed.Check(t, err)
		return screen
	}
	step("a", "1 of 5", "$t:example.org", "│ Use prev.", "[a]pprove")
	step("e", "approved", "2 of 5", "Replaces", "-Use prev.", "+Draft.", "[q]uit")
	step("e", "github-pat in solution", "[d]iscard")
	step("a", "+Edited.", "[q]uit")
	screen := step(" ", "3 of 5", "more lines")
	if strings.Contains(screen, "[a]pprove") {
		t.Error("approval was offered before the end was shown")
	}
	step("r", "Similar entries", "overlay: About overlay", "[q]uit")
	step("too long\r", "Reason")
	step("s", "too long", "4 of 5", "[q]uit")
	screen = step("q", `a\x1b[2J\u{202e}b`, "hidden-character in title", "[q]uit")
	if strings.Contains(screen, "[a]pprove") {
		t.Error("approval was offered for a refused entry")
	}
	step("", "2 left in the queue")
	testbed.Check(t, walk.Wait())
	got := testbed.Run(t, command("genie-bank-review", "export"))
	if strings.Count(got, "name: ") != 1 || !strings.Contains(got, "Edited.") {
		t.Error(got)
	}
}
