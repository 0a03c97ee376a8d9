package mirrors

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
)

// maintain returns each mirror's actions, in the order of their names.
func (b *bed) maintain(dryRun bool) (string, error) {
	summary, err := b.Maintain(b.t.Context(), dryRun)
	var lines []string
	for _, m := range summary.Mirrors {
		line := fmt.Sprint(strings.TrimPrefix(m.URL, "https://github.com/"), m.Actions)
		if m.Error != "" {
			line += "!"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, " "), err
}

func (b *bed) wantMaintained(dryRun bool, want string) {
	b.t.Helper()
	if got, err := b.maintain(dryRun); got != want || err != nil {
		b.t.Errorf("dry run %t: %q, %v\nwant %q", dryRun, got, err, want)
	}
}

func packs(r testbed.Repo) []string {
	files, _ := filepath.Glob(filepath.Join(r.Dir, "objects/pack/*.pack"))
	return files
}

func TestMaintainRefreshesPrunesAndRepacksWithoutCountingAsUse(t *testing.T) {
	b := newBed(t)
	a, _ := b.repo("o/a", 2*mebibyte)
	c, first := b.repo("o/c", 0)
	b.repo("o/b", 0)
	mirror := b.fetch("o/a")
	b.fetch("o/b")
	b.mustCommit("o/c", first)
	commits := b.mustCommit("o/c", c.Commit(testbed.Files{"x": "y"}))
	a.Git("rm", "-q", "noise")
	a.Git("commit", "-q", "--amend", "-m", "forced")
	before, err := b.List(t.Context())
	testbed.Check(t, err)

	const want = "o/a[refreshed repacked] o/b[] o/c[repacked]"
	b.wantMaintained(true, want)
	b.wantMaintained(false, want)
	b.wantMaintained(false, "o/a[] o/b[] o/c[]")
	b.wantListed("o/c o/b o/a")
	after, err := b.List(t.Context())
	sameLastUse := func(x, y Info) bool { return x.LastUsed.Equal(y.LastUsed) }
	if err != nil || after.TotalBytes > mebibyte || !slices.EqualFunc(before.Mirrors, after.Mirrors, sameLastUse) {
		t.Errorf("before %+v\nafter %+v, %v", before, after, err)
	}
	if got, want := mirror.Git("rev-parse", "HEAD"), a.Git("rev-parse", "HEAD"); got != want {
		t.Errorf("the complete mirror's HEAD is %s, want %s", got, want)
	}
	if count := commits.Git("rev-list", "--count", "--all"); count != "2" || len(packs(commits)) != 1 {
		t.Errorf("the mirror of single commits has %s in %d packs", count, len(packs(commits)))
	}
}

func TestMaintainReplacesDamageAndGoesOnPastFailures(t *testing.T) {
	b := newBed(t)
	mirrors := map[string]testbed.Repo{}
	for _, name := range []string{"flipped", "nopack", "vanished", "lost"} {
		b.repo("o/"+name, 1<<16)
		mirrors[name] = b.fetch("o/" + name)
	}
	_, id := b.repo("o/commits", 1<<16)
	mirrors["commits"] = b.mustCommit("o/commits", id)
	for _, name := range []string{"flipped", "commits", "lost"} {
		pack := packs(mirrors[name])[0]
		data, err := os.ReadFile(pack)
		testbed.Check(t, err)
		data[len(data)/2] ^= 1
		testbed.Write(t, "/", testbed.Files{pack: string(data)})
	}
	gone := []string{packs(mirrors["nopack"])[0], b.forge.Dir + "/o/vanished", b.forge.Dir + "/o/lost"}
	for _, path := range gone {
		testbed.Check(t, os.RemoveAll(path))
	}
	testbed.Write(t, b.budget.Path("junk"), testbed.Files{"file": "x"})

	got, err := b.maintain(false)
	testbed.WantError(t, err, fault.Worker, "2 of 6")
	const want = "junk[reindexed removed] o/commits[replaced] o/flipped[replaced] o/lost[removed]! " +
		"o/nopack[reindexed replaced] o/vanished[]!"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	b.wantListed("o/commits o/vanished o/nopack o/flipped")
	for _, name := range []string{"flipped", "nopack", "commits", "vanished"} {
		mirrors[name].Git("fsck", "--strict")
	}
}

func TestMaintainEnforcesLoweredQuotasAndRebuildsALostIndex(t *testing.T) {
	b := newBed(t)
	for _, name := range []string{"o/a", "o/b", "o/c"} {
		b.repo(name, mebibyte)
		b.fetch(name)
	}
	b.repo("o/d", 3*mebibyte)
	b.fetch("o/d")
	b.restart(func(o *Options) {
		o.PerRepoMax = 2 * mebibyte
		o.TotalMax = 5 * mebibyte / 2
	})
	const want = "o/a[evicted] o/b[] o/c[] o/d[evicted]"
	b.wantMaintained(true, want)
	b.wantListed("o/d o/c o/b o/a")
	b.wantMaintained(false, want)
	b.wantListed("o/c o/b")

	moved := t.TempDir()
	testbed.Check(t, os.Rename(filepath.Join(b.opts.Dir, "data"), filepath.Join(moved, "data")))
	b.restart(func(o *Options) { o.Dir = moved })
	b.wantMaintained(false, "o/b[reindexed] o/c[reindexed]")
}

func TestAReaderIsUnharmedByForcePushAndMaintenance(t *testing.T) {
	b := newBed(t)
	up, _ := b.repo("o/r", 2*mebibyte)
	id := up.Commit(testbed.Files{"zzz": "last"})
	b.fetch("o/r")
	m := b.lease("o/r")
	files := export(t, m, id, Archive, func() {
		up.Git("reset", "-q", "--hard", "HEAD~")
		b.wantMaintained(false, "o/r[refreshed]")
	})
	if again := export(t, m, id, Raw, nil); files["zzz"] != "last" || again["zzz"] != "last" {
		t.Errorf("exported %q, then %q", files["zzz"], again["zzz"])
	}
	m.Release()
	b.wantListed("o/r")
}
