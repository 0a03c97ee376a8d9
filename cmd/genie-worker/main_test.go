package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"genie/eval/nix"
	"genie/internal/testbed"
	"genie/quotas/cgroup"
	"genie/sandbox"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"genie-worker": main})
}

// ownCgroup makes room, on v2, for the groups of the workers that a test starts.
func ownCgroup(tb testing.TB) *cgroup.Parent {
	tb.Helper()
	parent, err := cgroup.Own(tb.Context())
	testbed.Check(tb, err)
	return parent
}

func hasOldNix(tb testing.TB) bool {
	tb.Helper()
	installed, err := nix.Find(tb.Context(), sandbox.New(sandbox.Options{CacheDir: tb.TempDir()}))
	testbed.Check(tb, err)
	return installed.IsOld()
}

func TestScripts(t *testing.T) {
	ownCgroup(t)
	commands := testbed.ScriptCommands()
	// commit DIR commits all that is in a folder.
	commands["commit"] = func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv("COMMIT", testbed.NewRepo(t, ts.MkAbs(args[0])).Commit(nil))
	}
	standIn := t.TempDir() // out of this checkout, whose other files would come with it
	testbed.Check(t, os.CopyFS(standIn, os.DirFS("../../corpus/questions/nixpkgs")))
	conditions := map[string]bool{"oldnix": hasOldNix(t)}
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Cmds: commands,
		Condition: func(name string) (bool, error) { return conditions[name], nil },
		Setup: func(env *testscript.Env) error {
			settings := "[egress]\nallow = []\n" +
				"[mirrors.rewrite]\n\"https://github.com/\" = \"file://" + env.WorkDir + "/upstream/\"\n"
			env.Vars = append(env.Vars,
				"GENIE_STATE_DIR="+env.WorkDir+"/state",
				"GENIE_CONFIG="+env.WorkDir+"/base.toml",
				"STANDIN="+standIn,
				"GORACE=atexit_sleep_ms=0")
			return os.WriteFile(env.WorkDir+"/base.toml", []byte(settings), 0o644)
		},
	})
}
