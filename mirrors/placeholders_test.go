package mirrors

import (
	"archive/tar"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/sandbox"
)

// forgesArchive is the file "sub/v" as git archive gives it in a bare copy with every ref.
func forgesArchive(t *testing.T, up testbed.Repo, id string) string {
	t.Helper()
	bare := filepath.Join(t.TempDir(), "bare")
	up.Git("clone", "-q", "--mirror", "--no-local", ".", bare)
	archive := tar.NewReader(strings.NewReader(testbed.OpenRepo(t, bare).Git("archive", id)))
	for {
		entry, err := archive.Next()
		testbed.Check(t, err)
		if entry.Name == "sub/v" {
			text, err := io.ReadAll(archive)
			testbed.Check(t, err)
			return string(text)
		}
	}
}

func (b *bed) substituted(id string) string {
	b.t.Helper()
	b.mustCommit("o/r", id)
	m := b.lease("o/r")
	defer m.Release()
	return export(b.t, m, id, Archive, nil)["sub/v"]
}

func substituting(format string) testbed.Files {
	return testbed.Files{
		"sub/.gitattributes": "v export-subst\n", "sub/v": "$Format:" + format + "$", "w": "$Format:%h$",
	}
}

func TestPlaceholdersAreTheForgesWhateverTheMirrorHolds(t *testing.T) {
	for format, needsHistory := range map[string]bool{
		"%H %P %ct %N %%h": false, "%d": false, "%(describe) %D": true, "x\n\n%(describe:tags)": true, "%aN %p": true,
	} {
		t.Run(format, func(t *testing.T) {
			b := newBed(t)
			if strings.Contains(format, "%D") {
				b.restart(func(o *Options) { o.Sandbox = sandbox.New(sandbox.Options{Baseline: true}) })
			}
			up, _ := b.repo("o/r", 0)
			up.Git("tag", "-a", "-m", "tag", "v1")
			id := up.Commit(substituting(format))
			up.Git("notes", "add", "-m", "note")
			up.Git("update-ref", "refs/pull/7/head", id)
			want := func(when string) {
				t.Helper()
				if got, want := b.substituted(id), forgesArchive(t, up, id); got != want {
					t.Errorf("%s: %q, want %q", when, got, want)
				}
			}
			want("at first")
			if info, err := b.Lookup(t.Context(), b.remote("o/r")); err != nil || info.Complete != needsHistory {
				t.Errorf("the mirror is %+v, %v", info, err)
			}
			b.fetch("o/r")
			up.Git("tag", "-a", "-m", "tag", "v2")
			up.Commit(testbed.Files{".mailmap": "Renamed <test@example.invalid>\n"})
			want("with a stale mirror")
		})
	}
}

func TestAShortIDGrowsWithTheRepository(t *testing.T) {
	b := newBed(t)
	up := b.forge.Repo(t, "o/r")
	id := up.Commit(substituting("%h"))
	var stream strings.Builder
	stream.WriteString("commit refs/heads/large\ncommitter t <t@example.invalid> 1 +0000\ndata 0\n")
	for n := range 1 << 14 {
		fmt.Fprintf(&stream, "M 644 inline %d/%d\ndata 5\n%05d\n", n%128, n, n)
	}
	up.Feed(stream.String(), "fast-import", "--quiet")
	if got, want := b.substituted(id), forgesArchive(t, up, id); got != want || got != id[:8] {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestAPlaceholderWhoseHistoryIsTooLargeIsNamed(t *testing.T) {
	b := newBed(t, func(o *Options) { o.PerRepoMax = mebibyte })
	up, _ := b.repo("o/r", 2*mebibyte)
	up.Git("rm", "-q", "noise")
	id := up.Commit(substituting("%(describe)"))
	b.mustCommit("o/r", id)
	m := b.lease("o/r")
	defer m.Release()
	err := m.Export(t.Context(), Commit{ID: id}, Archive, func(*tar.Reader) error { return nil })
	testbed.WantError(t, err, fault.Limit, "export-subst", "%(describe)", "mirrors.perRepoMax")
}
