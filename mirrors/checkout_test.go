package mirrors

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"genie/internal/testbed"
)

func TestReadCheckoutRunsNothingOnTheHost(t *testing.T) {
	b := newBed(t)
	up, id := b.repo("o/r", 0)
	canary := filepath.Join(t.TempDir(), "ran")
	up.Git("config", "core.fsmonitor", "echo >"+canary)
	testbed.Write(t, up.Dir, testbed.Files{"untracked": "x"})
	c, err := b.ReadCheckout(t.Context(), up.Dir, true)
	testbed.Check(t, err)
	if _, err := os.Stat(canary); err == nil {
		t.Error("the repository's fsmonitor ran on the host")
	}
	if !c.Dirty || c.Head.ID != id || strings.Join(c.Files, " ") != "name noise untracked" {
		t.Errorf("%+v", c)
	}
}

func TestUntrackedFilesDoNotCountInAnUnconfinedCheckout(t *testing.T) {
	b := newBed(t)
	up, id := b.repo("o/r", 0)
	testbed.Write(t, up.Dir, testbed.Files{"untracked": "x"})
	c, err := b.ReadCheckout(t.Context(), up.Dir, false)
	testbed.Check(t, err)
	if c.Dirty || c.Head.ID != id || strings.Join(c.Files, " ") != "name noise" {
		t.Errorf("%+v", c)
	}
}
