package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"genie/bank"
	"genie/internal/testbed"
)

// bin holds both programs, built as they are shipped, where any user can run them.
var bin string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "genie-bin-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	if err := os.Chmod(bin, 0o755); err != nil {
		panic(err)
	}
	build := exec.CommandContext(context.Background(), "go", "build", "-o", bin, "genie/cmd/...")
	if out, err := build.CombinedOutput(); err != nil {
		panic(fmt.Sprint(err, string(out)))
	}
	m.Run()
}

func TestScripts(t *testing.T) {
	server := testbed.NewHindsight(t)
	token := rand.Text()
	commands := testbed.ScriptCommands()
	commands["hindsight"] = func(_ *testscript.TestScript, _ bool, args []string) {
		server.Do(func(s *testbed.HindsightState) {
			s.Down = args[0] == "down"
			s.WriteToken = token
			if args[0] == "open" {
				s.WriteToken = ""
				s.Documents["planted"] = "x"
			}
		})
	}
	testscript.Run(t, testscript.Params{Dir: "testdata", Cmds: commands, Setup: func(env *testscript.Env) error {
		env.Vars = append(env.Vars,
			"PATH="+bin+":"+os.Getenv("PATH"),
			"GENIE_STATE_DIR="+env.WorkDir+"/state",
			"XDG_CONFIG_HOME="+env.WorkDir+"/config")
		testbed.Write(t, env.WorkDir, testbed.Files{
			"hindsight.toml": fmt.Sprintf("bank.hindsight.endpoint = %q", server.URL),
			"token":          token + "\r\n",
			"first.json":     note("overlay", "Use prev."),
			"second.json":    note("overlay", "Use prev, never final."),
			"other.json":     note("disk", "Collect garbage."),
			"leak.json":      note("leak", madeUpSecret()),
		})
		return nil
	}})
}

// madeUpSecret looks like a GitHub token.
func madeUpSecret() string { return "ghp_" + (rand.Text() + rand.Text())[:36] }

func note(id, solution string) string {
	return fmt.Sprintf(`{"document_id":%q,"title":"About %[1]s","problem":"A flake fails.",`+
		`"solution":%s,"thread":"$t:example.org"}`, id, testbed.JSON(solution))
}

func TestTheWorkerLinksNoCodeThatSignsOrWritesTheBank(t *testing.T) {
	for program, want := range map[string]bool{"genie-worker": false, "genie-bank-review": true} {
		binary, err := os.ReadFile(bin + "/" + program)
		testbed.Check(t, err)
		for _, mark := range []string{"genie/review/admit", "INTO ledger", "INTO tree", "retain_extraction_mode"} {
			if bytes.Contains(binary, []byte(mark)) != want {
				t.Errorf("%s has %q: %t", program, mark, !want)
			}
		}
	}
}

// sharedDir is a new folder that any user can enter, which one from t.TempDir is not.
func sharedDir(t *testing.T) string {
	t.Helper()
	dir := bin + "/" + rand.Text()
	testbed.Check(t, os.Mkdir(dir, 0o700))
	testbed.Check(t, os.Chmod(dir, 0o755))
	return dir
}

// The folders are laid out as docs/memory.md says.
func TestTwoUsers(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("only the superuser can be two users; .ci/run is the superuser")
	}
	const worker, owner, group = 61001, 61002, 61001
	dir := sharedDir(t)
	testbed.Write(t, dir, testbed.Files{
		"note.json":  note("doc", "Approved words."),
		"genie.toml": fmt.Sprintf("bank.dir = '%s/bank'\nbank.queueDir = '%[1]s/queue'", dir),
	})
	for name, made := range map[string]struct {
		uid  int
		mode uint32
	}{"state": {worker, 0o700}, "home": {owner, 0o700}, "bank": {owner, 0o2750}, "queue": {owner, 0o3770}} {
		testbed.Check(t, os.Mkdir(dir+"/"+name, 0o700))
		testbed.Check(t, os.Chown(dir+"/"+name, made.uid, group))
		testbed.Check(t, syscall.Chmod(dir+"/"+name, made.mode))
	}
	as := func(uid uint32, succeeds bool, script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", "umask 077;"+script)
		cmd.Dir = dir
		cmd.Env = []string{
			"PATH=" + bin + ":/usr/bin:/bin", "HOME=" + dir + "/home",
			"GENIE_STATE_DIR=state", "GENIE_CONFIG=genie.toml",
		}
		user := &syscall.Credential{Uid: uid, Gid: uid, Groups: []uint32{group}}
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
		out, err := cmd.CombinedOutput()
		if (err == nil) != succeeds {
			t.Fatalf("%s, as %d: %v\n%s", script, uid, err, out)
		}
		return string(out)
	}
	recalls := func() bool { return strings.Contains(as(worker, true, "genie-worker memory recall flake"), "words") }

	as(owner, true, "genie-bank-review init")
	id := strings.Fields(as(worker, true, "genie-worker memory propose note.json"))[1]
	as(worker, false, "genie-bank-review approve "+id)
	if recalls() {
		t.Fatal("it was recalled before it was approved")
	}
	as(owner, true, "genie-bank-review approve "+id+"; genie-bank-review verify")
	if !recalls() {
		t.Fatal("it was not recalled")
	}
	for _, script := range []string{
		"cat home/.config/genie/bank.key",
		"echo >>bank/bank.db",
		"echo >bank/bank.pub",
		"touch bank/bank.db-journal",
		"rm -f bank/bank.db",
		"mv bank elsewhere",
		"mv queue/decided queue/x",
		"genie-bank-review rekey --lost /tmp/" + rand.Text() + "/key",
	} {
		as(worker, false, script)
	}

	db, err := bank.Connect(dir+"/bank/bank.db", "rw")
	testbed.Check(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), "UPDATE ledger SET text = replace(text, 'Approved', 'Forged')")
	testbed.Check(t, err)
	out := as(owner, false, "genie-bank-review verify")
	if recalls() || !strings.Contains(out, "record 2 (doc)") {
		t.Errorf("the superuser's edit went unnoticed: %s", out)
	}
}
