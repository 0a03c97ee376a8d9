package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"genie/internal/testbed"
	"genie/quotas/cgroup"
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

func TestScripts(t *testing.T) {
	ownCgroup(t)
	testscript.Run(t, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			settings := "[egress]\nallow = []\n[mirrors.rewrite]\n\"https://github.com/\" = \"file://" + env.WorkDir + "/upstream/\"\n"
			env.Vars = append(env.Vars, "GENIE_STATE_DIR="+env.WorkDir+"/state", "GENIE_CONFIG="+env.WorkDir+"/base.toml", "GORACE=atexit_sleep_ms=0")
			return os.WriteFile(env.WorkDir+"/base.toml", []byte(settings), 0o644)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// status N COMMAND... runs a command that must exit with N.
			"status": func(ts *testscript.TestScript, _ bool, args []string) {
				got, err := 0, ts.Exec(args[1], args[2:]...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					got = exit.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit status %d, want %s", got, args[0])
				}
			},
			// commit DIR commits all that is in a folder.
			"commit": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("COMMIT", testbed.NewRepo(t, ts.MkAbs(args[0])).Commit(nil))
			},
		},
	})
}
