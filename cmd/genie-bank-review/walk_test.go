package main

import (
	"crypto/rand"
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
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"editor": "#!/bin/sh\nsed -i 's/ghp_[A-Z0-9]*/Edited/; s/Draft/ghp_" + (rand.Text() + rand.Text())[:36] + "/' \"$1\"\n"})
	command := func(program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), bin+"/"+program, args...)
		cmd.Env = append(os.Environ(), "GENIE_STATE_DIR="+dir+"/state", "XDG_CONFIG_HOME="+dir, "EDITOR="+dir+"/editor", "GENIE_CONFIG=")
		return cmd
	}
	testbed.Run(t, command("genie-bank-review", "init"))
	for _, n := range [][2]string{
		{"overlay", "Use prev."}, {"overlay", "Draft."}, {"overlay-long", strings.Repeat("A long line of words. ", 100) + "The end."}, {"skipped", "x"},
	} {
		propose := command("genie-worker", "memory", "propose", "-")
		propose.Stdin = strings.NewReader(note(n[0], n[1]))
		testbed.Run(t, propose)
	}
	testbed.Check(t, review.Queue{Dir: dir + "/state/queue"}.Put(review.Proposal{DocumentID: "planted", Title: "a\x1b[2J\u202eb", Problem: "x", Solution: "x"}))

	walk := command("genie-bank-review")
	terminal, err := pty.StartWithSize(walk, &pty.Winsize{Rows: 40, Cols: 80})
	testbed.Check(t, err)
	defer terminal.Close()
	// step reads until the screen has each of the words, then types.
	step := func(keys string, words ...string) string {
		t.Helper()
		defer time.AfterFunc(time.Minute, func() { _ = walk.Process.Kill() }).Stop()
		var screen string
		for buf := make([]byte, 4096); len(words) > 0; {
			if strings.Contains(ansi.Strip(screen), words[0]) {
				words = words[1:]
				continue
			}
			n, err := terminal.Read(buf)
			if screen += string(buf[:n]); err != nil {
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
	if screen := step(" ", "3 of 5", "more lines"); strings.Contains(screen, "[a]pprove") {
		t.Error("approval was offered before the end was shown")
	}
	step("r", "Similar entries", "overlay: About overlay", "[q]uit")
	step("too long\r", "Reason")
	step("s", "too long", "4 of 5", "[q]uit")
	if screen := step("q", `a\x1b[2J\u{202e}b`, "hidden-character in title", "[q]uit"); strings.Contains(screen, "[a]pprove") {
		t.Error("approval was offered for a refused entry")
	}
	step("", "2 left in the queue")
	testbed.Check(t, walk.Wait())
	if got := testbed.Run(t, command("genie-bank-review", "export")); strings.Count(got, "name: ") != 1 || !strings.Contains(got, "Edited.") {
		t.Error(got)
	}
}
