package stamp

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"genie/internal/testbed"
)

func open(t *testing.T, files testbed.Files) *os.Root {
	t.Helper()
	top, err := os.OpenRoot(testbed.Write(t, t.TempDir(), files))
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, top.Close()) })
	return top
}

func settledStamp(t *testing.T, top *os.Root) (s Stamp) {
	t.Helper()
	var err error
	testbed.Eventually(t, "the folder has settled", func() bool {
		s, err = Of(t.Context(), top)
		return !errors.Is(err, ErrFresh)
	})
	testbed.Check(t, err)
	return s
}

func TestEveryChangeGivesAnotherStamp(t *testing.T) {
	then := time.Unix(1, 0)
	for name, change := range map[string]func(*os.Root) error{
		"other bytes, with the same size and time": func(top *os.Root) error {
			return errors.Join(top.WriteFile("a/b/file", []byte("2"), 0o644), top.Chtimes("a/b/file", then, then))
		},
		"a mode":     func(top *os.Root) error { return top.Chmod("a/b/file", 0o755) },
		"a removal":  func(top *os.Root) error { return top.Remove("a/b/file") },
		"a new name": func(top *os.Root) error { return top.Rename("a/b", "a/c") },
		"a new file": func(top *os.Root) error { return top.WriteFile(".git/index", nil, 0o644) },
		"a link":     func(top *os.Root) error { return errors.Join(top.Remove("link"), top.Symlink("b", "link")) },
		"the top":    func(top *os.Root) error { return top.Chtimes(".", then, then) },
	} {
		top := open(t, testbed.Files{"a/b/file": "1", ".git/HEAD": "", "link": "-> a"})
		testbed.Check(t, top.Chtimes("a/b/file", then, then))
		before := settledStamp(t, top)
		if _, err := top.ReadFile("a/b/file"); err != nil || settledStamp(t, top) != before {
			t.Errorf("reading has changed the stamp, or failed: %v", err)
		}
		testbed.Check(t, change(top))
		if settledStamp(t, top) == before {
			t.Errorf("%s has left the stamp as it was", name)
		}
	}
}

func TestALinkIsNotFollowed(t *testing.T) {
	outside := t.TempDir()
	top := open(t, testbed.Files{"link": "-> " + outside})
	before := settledStamp(t, top)
	testbed.Write(t, outside, testbed.Files{"file": ""})
	if settledStamp(t, top) != before {
		t.Error("the stamp covers another folder")
	}
}

func TestAChangeSettlesOnlyAfterTheClocksTick(t *testing.T) {
	for changed, want := range map[unix.Timespec]time.Duration{{Sec: 9, Nsec: 1}: tick, {Sec: 9}: coarseTick} {
		s, err := take(t.Context(), open(t, nil))
		testbed.Check(t, err)
		s.settled = time.Time{}
		s.add("new", 1, &unix.Stat_t{Ctim: changed})
		s.add("old", 1, &unix.Stat_t{Ctim: unix.Timespec{Sec: 1}})
		if got := s.settled.Sub(time.Unix(changed.Unix())); got != want {
			t.Errorf("a change at %v settles after %s, want %s", changed, got, want)
		}
	}
}

func TestAFolderThatIsTooDeepHasNoStamp(t *testing.T) {
	_, err := Of(t.Context(), open(t, testbed.Files{strings.Repeat("a/", maxDepth) + "file": ""}))
	if !errors.Is(err, errTooLarge) {
		t.Error(err)
	}
}
