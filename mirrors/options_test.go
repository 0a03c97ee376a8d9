package mirrors

import (
	"os"
	"testing"
	"time"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/testbed"
)

func TestDirAndRewriteAreEnoughToFetch(t *testing.T) {
	forge := testbed.NewForge(t)
	id := forge.Repo(t, "o/r").Commit(testbed.Files{"name": "o/r"})
	s, err := Open(t.Context(), Options{Dir: t.TempDir(), Rewrite: Rewrites{"https://forge.test/": forge.URL + "/"}})
	testbed.Check(t, err)
	defer s.Close()
	remote, err := ParseRemote("https://forge.test/o/r")
	testbed.Check(t, err)

	info, err := s.Fetch(t.Context(), remote)
	testbed.Check(t, err)
	if got := testbed.OpenRepo(t, info.Path).Git("rev-parse", "HEAD"); got != id {
		t.Errorf("HEAD is %s, want %s", got, id)
	}
	list, err := s.List(t.Context())
	testbed.Check(t, err)
	if list.PerRepoMax != defaults.PerRepoMax || list.TotalMax != defaults.MirrorsMax {
		t.Errorf("the quotas are %d for each and %d in all", list.PerRepoMax, list.TotalMax)
	}
	if s.opts.FetchTimeout != defaults.FetchTimeout || s.opts.MemoryMax != defaults.GitMemory {
		t.Errorf("git gets %s and %d bytes", s.opts.FetchTimeout, s.opts.MemoryMax)
	}
	if lacking := s.opts.Sandbox.NotEnforced(); len(lacking) > 0 {
		t.Errorf("the sandbox does not enforce %v", lacking)
	}
}

func TestOpenRefusesOptionsThatCannotWork(t *testing.T) {
	t.Chdir(t.TempDir()) // where an empty Dir would lead
	const dir = "mirrors"
	for _, c := range []struct {
		options       Options
		field, remedy string
	}{
		{Options{}, "Dir", "name a folder"},
		{Options{Dir: dir, PerRepoMax: -1}, "PerRepoMax", "zero for the default"},
		{Options{Dir: dir, TotalMax: -1}, "TotalMax", "zero for the default"},
		{Options{Dir: dir, FetchTimeout: -time.Second}, "FetchTimeout", "zero for the default"},
		{Options{Dir: dir, MemoryMax: -1}, "MemoryMax", "zero for the default"},
		{Options{Dir: dir, Rewrite: Rewrites{"forge.test/": "file:///srv/"}}, "Rewrite", "must start with https://"},
		{Options{Dir: dir, Rewrite: Rewrites{"https://forge.test/": "/srv/"}}, "Rewrite", "must be a file:///"},
	} {
		_, err := Open(t.Context(), c.options)
		testbed.WantError(t, err, fault.BadRequest, "Options."+c.field, c.remedy)
	}
	if made, err := os.ReadDir("."); err != nil || len(made) > 0 {
		t.Errorf("a refused Open made %v, %v", made, err)
	}
}
