package desk

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"genie/internal/testbed"
	"genie/review"
)

// binary is genie-bank-review, built as it is shipped, since the walk needs a terminal of its own.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "genie-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary = dir + "/genie-bank-review"
	build := exec.CommandContext(context.Background(), "go", "build", "-o", binary, "genie/cmd/genie-bank-review")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprint(err, string(out)))
	}
	m.Run()
}

// office is an owner with a new bank, who may sit down at a terminal.
type office struct {
	t     *testing.T
	dir   string
	queue review.Queue
	env   []string

	walk     *exec.Cmd
	terminal *os.File
	size     pty.Winsize
	// output has arrived since the last key.
	output string
}

func newOffice(t *testing.T) *office {
	t.Helper()
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"genie.toml": "egress.allow = []"})
	o := &office{t: t, dir: dir, queue: review.Queue{Dir: dir + "/state/queue"}}
	o.env = []string{
		"PATH=" + os.Getenv("PATH"), "TERM=xterm", "EDITOR=" + dir + "/editor",
		"GENIE_STATE_DIR=" + dir + "/state", "XDG_CONFIG_HOME=" + dir, "GENIE_CONFIG=" + dir + "/genie.toml",
	}
	testbed.Check(t, os.MkdirAll(o.queue.Dir, 0o700))
	o.run("init")
	return o
}

func (o *office) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(o.t.Context(), binary, args...)
	cmd.Env = o.env
	return cmd
}

func (o *office) run(args ...string) string {
	o.t.Helper()
	return testbed.Run(o.t, o.command(args...))
}

// wantOutput runs a command, whose output must have each of the words.
func (o *office) wantOutput(command string, words ...string) {
	o.t.Helper()
	if got := o.run(strings.Fields(command)...); !hasAll(got, words) {
		o.t.Errorf("%s lacks one of %q:\n%s", command, words, got)
	}
}

func hasAll(text string, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func memo(documentID, solution string) review.Proposal {
	return review.Proposal{
		DocumentID: documentID, Title: "About " + documentID, Problem: "A flake fails.", Solution: solution,
		Thread: "$" + documentID + ":example.org",
	}.Tidy()
}

func (o *office) put(proposals ...review.Proposal) {
	o.t.Helper()
	for _, p := range proposals {
		testbed.Check(o.t, o.queue.Put(p))
	}
}

func (o *office) sit(columns, rows uint16, args ...string) {
	o.t.Helper()
	o.walk = o.command(args...)
	o.size = pty.Winsize{Cols: columns, Rows: rows}
	terminal, err := pty.StartWithSize(o.walk, &o.size)
	testbed.Check(o.t, err)
	o.terminal = terminal
	o.t.Cleanup(func() { _ = terminal.Close() })
}

func (o *office) resize(columns, rows uint16) {
	o.t.Helper()
	o.output = ""
	o.size = pty.Winsize{Cols: columns, Rows: rows}
	testbed.Check(o.t, pty.Setsize(o.terminal, &o.size))
}

// readUntil reads the terminal until done. The limit only keeps a failure from hanging.
func (o *office) readUntil(words []string, done func() bool) {
	o.t.Helper()
	watchdog := time.AfterFunc(time.Minute, func() { _ = o.walk.Process.Kill() })
	defer watchdog.Stop()
	buf := make([]byte, 64<<10)
	for !done() {
		n, err := o.terminal.Read(buf)
		o.output += string(buf[:n])
		if err != nil {
			o.t.Fatalf("no %q in:\n%s", words, ansi.Strip(o.output))
		}
	}
}

// see waits for a screen with each of the words, checks that it fits the terminal, and returns it.
func (o *office) see(words ...string) (screen string) {
	o.t.Helper()
	o.readUntil(words, func() bool {
		start := strings.LastIndex(o.output, ansi.CursorHomePosition)
		if start < 0 || !strings.Contains(o.output[start:], ansi.EraseScreenBelow) {
			return false
		}
		screen = ansi.Strip(o.output[start:])
		return hasAll(screen, words)
	})
	lines := strings.Split(screen, "\r\n")
	tooWide := func(line string) bool { return ansi.StringWidth(line) > int(o.size.Cols) }
	if len(lines) > int(o.size.Rows) || slices.ContainsFunc(lines, tooWide) {
		o.t.Errorf("it does not fit %d by %d:\n%s", o.size.Cols, o.size.Rows, screen)
	}
	return screen
}

func (o *office) write(keys string) {
	o.t.Helper()
	o.output = ""
	_, err := o.terminal.WriteString(keys)
	testbed.Check(o.t, err)
}

// press types, and waits for a screen with each of the words.
func (o *office) press(keys string, words ...string) string {
	o.t.Helper()
	o.write(keys)
	return o.see(words...)
}

// answer presses a key that asks for a line, and types the line.
func (o *office) answer(key, prompt, line string, words ...string) string {
	o.t.Helper()
	o.press(key, prompt)
	return o.press(line+"\r", words...)
}

// quit ends the walk, whose last output must have each of the words.
func (o *office) quit(words ...string) {
	o.t.Helper()
	o.write("q")
	o.readUntil(words, func() bool {
		_, after, _ := strings.Cut(o.output, ansi.ResetModeAltScreenSaveCursor)
		return hasAll(after, append(words, "left in the queue"))
	})
	testbed.Check(o.t, o.walk.Wait())
}

func (o *office) wantNot(screen string, words ...string) {
	o.t.Helper()
	for _, word := range words {
		if strings.Contains(screen, word) {
			o.t.Errorf("%q is in:\n%s", word, screen)
		}
	}
}
