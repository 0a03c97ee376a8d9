package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"genie/internal/testbed"
)

// runsEachTask is a shell that runs the file of each task, and then says so.
const runsEachTask = `n=0; while : </inbox/$n; do . /inbox/$n.sh; echo " done"; n=$((n+1)); done`

type residentShell struct {
	*Resident
	t      *testing.T
	marker string
	output *bufio.Reader
}

func startShell(t *testing.T, change func(*Runner, *Spec)) residentShell {
	t.Helper()
	output, stdout, err := os.Pipe()
	testbed.Check(t, err)
	defer stdout.Close()
	t.Cleanup(func() { closeAll(output) })
	s := residentShell{t: t, marker: rand.Text(), output: bufio.NewReader(output)}
	runner := New(Options{})
	spec := Spec{Argv: []string{shell, "-c", runsEachTask, s.marker}, Limits: limits, Stdout: stdout}
	change(runner, &spec)
	s.Resident, err = runner.Start(t.Context(), spec, "/inbox")
	testbed.Check(t, err)
	t.Cleanup(func() {
		testbed.Check(t, s.Close())
		if n := testbed.Processes(s.marker); n > 0 {
			t.Errorf("%d processes are left", n)
		}
	})
	return s
}

func plainShell(*Runner, *Spec) {}

func (s residentShell) do(script string, task Task) (line string, out Outcome, err error) {
	done, said := make(chan struct{}), make(chan string, 1)
	go func() {
		line, err := s.output.ReadString('\n')
		said <- line
		if err == nil {
			close(done)
		}
	}()
	task.Files, task.Done = []File{{Path: "sh", Data: []byte(script)}}, done
	if out, err = s.Do(s.t.Context(), task); err != nil {
		return "", out, err
	}
	return <-said, out, nil
}

func (s residentShell) want(script, want string, task Task) {
	s.t.Helper()
	if line, out, err := s.do(script, task); err != nil || out.Exit != 0 || line != want+" done\n" {
		s.t.Fatalf("%s: %q, %+v, %v", script, line, out, err)
	}
}

func TestAResidentKeepsItsStateAndSeesOneTaskAtATime(t *testing.T) {
	s := startShell(t, plainShell)
	s.want("kept=yes", "", Task{})
	s.want(`printf '%s ' $kept /inbox/*`, "yes /inbox/1 /inbox/1.sh /inbox/2 ", Task{Timeout: time.Minute})
	if !s.Rests() {
		t.Error("it should be at rest")
	}
	_, out, err := s.do("while :; do :; done", Task{Timeout: 20 * time.Millisecond})
	if err != nil || !out.TimedOut || !s.Ended() {
		t.Errorf("%+v, %v", out, err)
	}
}

func TestAResidentThatWorksBetweenTasksIsFoundOut(t *testing.T) {
	s := startShell(t, plainShell)
	s.want("while :; do :; done &", "", Task{})
	testbed.Eventually(t, "its work is noticed", func() bool { return !s.Rests() })
}

func TestAResidentCannotHaveATaskWrittenThroughALink(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	s := startShell(t, func(r *Runner, spec *Spec) {
		ln, err := r.Program(t.Context(), "ln")
		testbed.Check(t, err)
		spec.Programs = []Program{ln}
	})
	s.want("ln -s "+target+" /inbox/1.sh", "", Task{})
	_, _, err := s.do("echo written", Task{})
	if _, statErr := os.Lstat(target); err == nil || statErr == nil {
		t.Errorf("the task gave %v, and the link's target %v", err, statErr)
	}
}

func TestEachTaskOfAResidentHasItsOwnProxy(t *testing.T) {
	saying := func(text string) func(context.Context, net.Listener) {
		return func(ctx context.Context, l net.Listener) {
			defer context.AfterFunc(ctx, func() { _ = l.Close() })()
			for {
				conn, err := l.Accept()
				if err != nil {
					return
				}
				_, _ = io.WriteString(conn, text) // the test reads it
				_ = conn.Close()
			}
		}
	}
	self, err := os.Executable()
	testbed.Check(t, err)
	s := startShell(t, func(r *Runner, spec *Spec) {
		program, err := r.Program(t.Context(), self)
		testbed.Check(t, err)
		spec.Programs, spec.Serve = []Program{program}, saying("never")
		spec.Env = []string{"SANDBOX_TEST_ROLE=dial " + ProxyAddr}
	})
	for _, text := range []string{"first", "second"} {
		s.want(fmt.Sprintf("%q", self), text+" <nil>", Task{Serve: saying(text)})
	}
}
