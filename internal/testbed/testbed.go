// Package testbed makes real repositories and loopback servers for tests and benchmarks.
package testbed

import (
	"bytes"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"genie/internal/fault"
)

// Files maps paths to contents. A content "-> x" is a symbolic link, and one that starts "#!" is executable.
type Files map[string]string

// Check ends the test if err is not nil.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantError checks an error's kind, and that it has each of the words.
func WantError(tb testing.TB, err error, kind fault.Kind, words ...string) {
	tb.Helper()
	missing := func(word string) bool { return !strings.Contains(err.Error(), word) }
	if err == nil || fault.KindOf(err) != kind || slices.ContainsFunc(words, missing) {
		tb.Errorf("got %v (kind %d)\nwant kind %d with %q", err, fault.KindOf(err), kind, words)
	}
}

// Seed makes rapid's runs repeatable, unless -rapid.seed asks for others.
func Seed(tb testing.TB) {
	tb.Helper()
	if f := flag.Lookup("rapid.seed"); f.Value.String() == "0" {
		Check(tb, f.Value.Set("1"))
	}
}

// Write puts files in dir and returns dir.
func Write(tb testing.TB, dir string, files Files) string {
	tb.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		Check(tb, os.MkdirAll(filepath.Dir(path), 0o755))
		Check(tb, os.RemoveAll(path))
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			Check(tb, os.Symlink(target, path))
		} else if strings.HasPrefix(content, "#!") {
			Check(tb, os.WriteFile(path, []byte(content), 0o755))
		} else {
			Check(tb, os.WriteFile(path, []byte(content), 0o644))
		}
	}
	return dir
}

// Run runs a command that must succeed, and returns its output without the last newline.
func Run(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// Eventually waits for something that another process does. The limit only keeps a failure from hanging.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for !done() {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// Processes counts the processes whose command line holds marker.
func Processes(marker string) (n int) {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline") // the pattern is well formed
	for _, file := range files {
		if data, err := os.ReadFile(file); err == nil && bytes.Contains(data, []byte(marker)) {
			n++
		}
	}
	return n
}

// DiskUse adds up the lengths of the files under dir.
func DiskUse(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil // files come and go while workers run
	})
	return total
}
