package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"genie/internal/testbed"
)

// sharedQueue is a queue of genie-agent, and a reviewer whom file modes bind. The superuser runs the
// reviewer as another user, in a group with the bot. Anyone else is both the bot and the reviewer.
type sharedQueue struct {
	t        *testing.T
	dir      string
	reviewer *syscall.Credential
}

const botUser, reviewerUser, sharedGroup = 61011, 61012, 61013

func newSharedQueue(t *testing.T) sharedQueue {
	t.Helper()
	q := sharedQueue{t: t, dir: sharedDir(t)}
	testbed.Write(t, q.dir, testbed.Files{
		"home/genie.toml":         "egress.allow = []",
		"home/note.json":          note("own", "Use prev."),
		"q/pending/cand-one.json": `{"documentId": "one", "title": "T", "problem": "P", "solution": "S"}`,
		"q/pending/cand-two.json": `{"documentId": "two", "title": "T", "problem": "P", "solution": "S"}`,
	})
	q.arrange("chmod 770 q q/pending; chmod 640 q/pending/*")
	t.Cleanup(func() {
		for _, folder := range []string{"pending", "approved", "refused"} {
			_ = os.Chmod(q.dir+"/q/"+folder, 0o700) // so that it can be removed, if it is there
		}
	})
	if os.Getuid() == 0 {
		q.reviewer = &syscall.Credential{Uid: reviewerUser, Gid: reviewerUser, Groups: []uint32{sharedGroup}}
		q.arrange(fmt.Sprintf("chown -R %d:%d q; chown -R %d home", botUser, sharedGroup, reviewerUser))
	}
	q.want(0, "genie-bank-review init", "")
	return q
}

// arrange runs a script as the test's own user.
func (q sharedQueue) arrange(script string) string {
	q.t.Helper()
	cmd := exec.CommandContext(q.t.Context(), "sh", "-ec", script)
	cmd.Dir = q.dir
	return testbed.Run(q.t, cmd)
}

// want runs a script as the reviewer.
func (q sharedQueue) want(status int, script, output string) {
	q.t.Helper()
	cmd := exec.CommandContext(q.t.Context(), "sh", "-ec", "umask 077;"+script)
	cmd.Dir = q.dir
	cmd.Env = []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "HOME=" + q.dir + "/home",
		"GENIE_STATE_DIR=home/state", "GENIE_CONFIG=home/genie.toml", "GENIE_REVIEW_QUEUE_DIR=q",
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: q.reviewer}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), output) {
		q.t.Fatalf("%s: %v; want the status %d and %q in\n%s", script, err, status, output, out)
	}
}

func TestAFileThatCannotBeReadIsNotRejected(t *testing.T) {
	q := newSharedQueue(t)
	q.want(0, "genie-worker memory propose home/note.json", "pending")
	own := strings.TrimSpace(q.arrange("cp home/state/queue/*.json q; cd q; basename *.json .json"))
	q.arrange("chmod 0 q/*.json q/pending/cand-one.json")
	const remedy = "permission denied; let this user read it"
	q.want(0, "genie-bank-review list", "cand-one.json: "+remedy)
	q.want(4, "genie-bank-review reject cand-one", remedy)
	q.want(4, "genie-bank-review reject "+own, remedy)
	q.arrange("chmod 644 q/*.json q/pending/cand-one.json")
	q.want(0, "genie-bank-review list", "3 pending")
}

func TestDecisionsLeaveTheQueueOpenToTheBot(t *testing.T) {
	q := newSharedQueue(t)
	const access = "stat -c '%a %g' "
	before := q.arrange(access + "q/pending q/pending q/pending/*")
	q.want(0, "genie-bank-review approve cand-one; genie-bank-review reject cand-two", "")
	if after := q.arrange(access + "q/approved q/refused q/approved/* q/refused/*"); after != before {
		t.Errorf("got %q, want %q", after, before)
	}
}

func TestNothingIsSignedThatCannotBeClearedFromTheQueue(t *testing.T) {
	for script, remedy := range map[string]string{
		"chmod 550 q/pending":     "cannot write in q/pending",
		"mkdir -m 555 q/approved": "cannot write in q/approved",
		"mkdir -m 0 q/refused":    "cannot write in q/refused",
	} {
		q := newSharedQueue(t)
		q.arrange(script)
		q.want(4, "genie-bank-review approve cand-one", remedy)
		q.want(0, "genie-bank-review list --bank", "0 in the bank")
	}
}

func TestAClosedFolderHidesOnlyItsOwnDecisions(t *testing.T) {
	q := newSharedQueue(t)
	q.want(0, "genie-bank-review approve cand-one; genie-bank-review reject cand-two", "")
	q.arrange("chmod 0 q/approved")
	q.want(0, "genie-bank-review history", "q/approved: permission denied; let this user read it")
	q.want(0, "genie-bank-review history", "2 decisions")
	q.want(0, "genie-bank-review show one", "In the bank")
	q.want(0, "genie-bank-review show cand-two", "rejected")
	q.want(2, "genie-bank-review show cand-one", "let this user read it")
}
