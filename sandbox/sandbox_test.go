package sandbox

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/quotas/cgroup"
)

var limits = cgroup.Limits{MemoryBytes: 512 << 20, Processes: 64, CPUs: 2}

// forever needs nothing but the shell. Its argument marks its processes.
func forever(marker string) []string {
	return []string{shell, "-c", "while :; do :; done & echo started; wait", marker}
}

// TestMain lets the test binary play the sandboxed command, or a worker that is killed.
func TestMain(m *testing.M) {
	role, arg, _ := strings.Cut(os.Getenv("SANDBOX_TEST_ROLE"), " ")
	switch role {
	case "syscalls":
		probeSyscalls()
	case "dial":
		conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", arg)
		if err == nil {
			_, err = io.Copy(os.Stdout, conn)
		}
		fmt.Print(" ", err)
	case "worker":
		r := New(Options{})
		_, err := r.Run(context.Background(), Spec{Argv: []string{shell, "-c", ":"}, Limits: limits})
		if err == nil {
			fmt.Println("starting")
			_, err = r.Run(context.Background(), Spec{Argv: forever(arg), Limits: limits, Stdout: os.Stdout})
		}
		fmt.Println(err)
	default:
		m.Run()
	}
}

func probeSyscalls() {
	call := func(name string, number uintptr, args ...uintptr) {
		args = append(args, 0, 0)
		_, _, errno := unix.RawSyscall(number, args[0], args[1], 0)
		fmt.Printf("%s=%s ", name, unix.ErrnoName(errno))
	}
	// Each would succeed, or fail otherwise, without the filter.
	call("userns", unix.SYS_UNSHARE, unix.CLONE_NEWUSER)
	call("unshare", unix.SYS_UNSHARE, unix.CLONE_FS)
	call("clone3", unix.SYS_CLONE3)
	call("keyctl", unix.SYS_KEYCTL)
	call("io_uring", unix.SYS_IO_URING_SETUP)
	call("packet", unix.SYS_SOCKET, unix.AF_PACKET, unix.SOCK_RAW)
	call("inet", unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM)
}

func run(t *testing.T, spec Spec) (string, Outcome) {
	t.Helper()
	var stdout, stderr bytes.Buffer
	spec.Stdout, spec.Stderr = &stdout, &stderr
	if spec.Limits == (cgroup.Limits{}) {
		spec.Limits = limits
	}
	out, err := New(Options{}).Run(t.Context(), spec)
	testbed.Check(t, err)
	return stdout.String() + stderr.String(), out
}

func script(text string) Spec { return Spec{Argv: []string{shell, "-c", text}} }

func program(t *testing.T, name string, args ...string) Spec {
	t.Helper()
	p, err := New(Options{}).Program(t.Context(), name)
	testbed.Check(t, err)
	return Spec{Argv: append([]string{p.Path}, args...), Programs: []Program{p}}
}

func self(t *testing.T, role string) Spec {
	t.Helper()
	spec := program(t, os.Args[0])
	spec.Env = []string{"SANDBOX_TEST_ROLE=" + role, "GORACE=atexit_sleep_ms=0"}
	return spec
}

func TestEveryNamespaceIsNew(t *testing.T) {
	for _, ns := range []string{"user", "mnt", "pid", "ipc", "uts", "net", "cgroup"} {
		ours, err := os.Readlink("/proc/self/ns/" + ns)
		testbed.Check(t, err)
		theirs, _ := run(t, program(t, "readlink", "/proc/self/ns/"+ns))
		if !strings.HasPrefix(theirs, ns+":") || theirs == ours+"\n" {
			t.Errorf("%s: ours is %s, the sandbox's %s", ns, ours, theirs)
		}
	}
}

func TestNothingIsInherited(t *testing.T) {
	t.Setenv("WORKER_SECRET", "x")
	env, _ := run(t, program(t, "env"))
	for line := range strings.Lines(env) {
		name, _, _ := strings.Cut(line, "=")
		if !slices.Contains([]string{"HOME", "USER", "PATH", "PWD", "SHLVL"}, name) {
			t.Errorf("the environment has %q", line)
		}
	}
	if fds, _ := run(t, program(t, "ls", "/proc/self/fd")); fds != "0\n1\n2\n3\n" { // 3 is the listing itself
		t.Errorf("open descriptors: %q", fds)
	}
	seen, _ := run(t, script(`for f in /etc/hostname /etc/nix /root /sys /var /usr/share /usr/bin/env
		do [ -e $f ] && echo $f; done
		{ read -r line </proc/cmdline; } 2>/dev/null && echo "$line"`))
	if seen != "" {
		t.Errorf("the sandbox sees %q", seen)
	}
}

func TestTheCommandIsTheFirstToBeKilled(t *testing.T) {
	if score, _ := run(t, program(t, "cat", "/proc/self/oom_score_adj")); score != "1000\n" {
		t.Errorf("its score is %q", score)
	}
}

func TestProcCanBeHidden(t *testing.T) {
	spec := script(`echo /proc/* /proc/self/*; cd -P /proc/self/cwd; pwd`)
	spec.NoProc = true
	if seen, _ := run(t, spec); seen != "/proc/self /proc/self/cwd /proc/self/exe\n"+Home+"\n" {
		t.Errorf("the sandbox sees %q", seen)
	}
}

func TestMountsAreReadOnlyUnlessSaidAndFilesArePrivate(t *testing.T) {
	ro, rw := t.TempDir(), t.TempDir()
	spec := script(`{ echo x >/ro/f; } 2>/dev/null || echo refused
		read -r v </in/file; echo $v >/rw/f; echo y >/in/file`)
	spec.Mounts = []Mount{{Source: ro, Target: "/ro"}, {Source: rw, Target: "/rw", Writable: true}}
	spec.Files = []File{{Path: "/in/file", Data: []byte("given\n")}}
	out, outcome := run(t, spec)
	written, _ := os.ReadFile(filepath.Join(rw, "f"))
	if out != "refused\n" || outcome.Exit != 0 || string(written) != "given\n" {
		t.Errorf("printed %q, wrote %q, %+v", out, written, outcome)
	}
}

func TestSeccompFilter(t *testing.T) {
	const want = "userns=EPERM unshare= clone3=ENOSYS keyctl=EPERM io_uring=EPERM packet=EAFNOSUPPORT inet= "
	if got, _ := run(t, self(t, "syscalls")); !strings.HasPrefix(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

func greet(ctx context.Context, l net.Listener) {
	stop := context.AfterFunc(ctx, func() { l.Close() })
	defer stop()
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		fmt.Fprint(conn, "hello")
		conn.Close()
	}
}

func TestOnlyTheServedPortIsReachable(t *testing.T) {
	outside, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Check(t, err)
	go greet(t.Context(), outside)
	for address, want := range map[string]string{
		ProxyAddr:               "hello <nil>",
		outside.Addr().String(): "connection refused",
	} {
		spec := self(t, "dial "+address)
		spec.Serve = greet
		if got, _ := run(t, spec); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
}

func TestExitStatusAndLimits(t *testing.T) {
	if _, out := run(t, script("exit 7")); out.Exit != 7 || out.TimedOut || out.OOMKills > 0 {
		t.Errorf("exit 7: %+v", out)
	}
	if _, out := run(t, script("kill -TERM $$")); out.Exit != 143 || out.TimedOut || out.OOMKills > 0 {
		t.Errorf("SIGTERM: %+v", out)
	}
	fill := program(t, "cp", "/dev/urandom", "/tmp/fill")
	fill.Limits = cgroup.Limits{MemoryBytes: 32 << 20, Processes: 16, CPUs: 1}
	if _, out := run(t, fill); out.OOMKills == 0 || out.Exit == 0 {
		t.Errorf("scratch space is not charged: %+v", out)
	}
	fill.MaxFileBytes = 1 << 20
	if text, out := run(t, fill); out.OOMKills > 0 || !strings.Contains(text, "File too large") {
		t.Errorf("the file limit: %q, %+v", text, out)
	}
}

func TestTimeoutEndsTheWholeTree(t *testing.T) {
	marker := rand.Text()
	_, out := run(t, Spec{Argv: forever(marker), Timeout: 500 * time.Millisecond})
	if !out.TimedOut || testbed.Processes(marker) > 0 {
		t.Errorf("%+v, with %d processes left", out, testbed.Processes(marker))
	}
}

func TestAFailedSetUpIsNotTheCommandsFailure(t *testing.T) {
	spec := script("echo ran")
	spec.Limits = limits
	spec.Serve = greet
	spec.Mounts = []Mount{{Source: "/no/such/folder", Target: "/x"}}
	_, err := New(Options{}).Run(t.Context(), spec)
	if setup, ok := errors.AsType[*SetupError](err); !ok || !strings.Contains(setup.Cause, "/no/such/folder") {
		t.Errorf("got %v", err)
	}
}

func TestCommandOutlivesTheThreadThatStartedIt(t *testing.T) {
	spec := program(t, "sleep", "0.5")
	spec.Limits = limits
	done := make(chan Outcome, 1)
	go func() {
		out, err := New(Options{}).Run(t.Context(), spec)
		if err != nil {
			t.Error(err)
		}
		done <- out
	}()
	// A goroutine that ends while locked takes its thread with it, so this retires every idle thread.
	for len(done) == 0 {
		go runtime.LockOSThread()
		time.Sleep(time.Millisecond)
	}
	if out := <-done; out.Exit != 0 {
		t.Errorf("%+v", out)
	}
}

func TestCommandDiesWithTheWorkerAtAnyMoment(t *testing.T) {
	_, err := New(Options{}).Cgroups()
	testbed.Check(t, err)
	marker := rand.Text()
	// killAt starts a worker, and kills it when wait returns.
	killAt := func(wait func(next func(line string))) {
		worker := exec.CommandContext(t.Context(), os.Args[0])
		worker.Env = append(os.Environ(), "SANDBOX_TEST_ROLE=worker "+marker)
		stdout, err := worker.StdoutPipe()
		testbed.Check(t, err)
		testbed.Check(t, worker.Start())
		lines := bufio.NewScanner(stdout)
		next := func(want string) {
			lines.Scan()
			if lines.Text() != want {
				t.Fatalf("the worker printed %q", lines.Text())
			}
		}
		next("starting")
		wait(next)
		testbed.Check(t, worker.Process.Kill())
		_ = worker.Wait()
		testbed.Eventually(t, "its sandbox is gone", func() bool { return testbed.Processes(marker) == 0 })
	}
	var setUp time.Duration
	killAt(func(next func(string)) {
		began := time.Now()
		next("started")
		setUp = time.Since(began)
		if testbed.Processes(marker) == 0 {
			t.Error("the running sandbox cannot be seen, so its end would prove nothing")
		}
	})
	const moments = 20
	for i := range moments {
		killAt(func(func(string)) { time.Sleep(setUp * time.Duration(i) / moments) })
	}
}

func TestCancellingAtAnyMomentLeavesNothing(t *testing.T) {
	// Finalizers would close leaked descriptors, and other tests' too.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	r := New(Options{})
	marker := rand.Text()
	parent, err := r.Cgroups()
	testbed.Check(t, err)
	cancelAfter := func(d time.Duration) {
		ctx, cancel := context.WithTimeout(t.Context(), d)
		defer cancel()
		_, err := r.Run(ctx, Spec{Argv: forever(marker), Limits: limits, Serve: greet, Stdout: io.Discard})
		if err == nil || err.Error() != context.DeadlineExceeded.Error() {
			t.Errorf("after %s: %v", d, err)
		}
	}
	held := func() string {
		fds, _ := os.ReadDir("/proc/self/fd")
		mounts, _ := os.ReadFile("/proc/self/mountinfo")
		return fmt.Sprint(len(fds), " descriptors, mounts: ", bytes.Count(mounts, []byte("\n")))
	}
	_, err = r.Run(t.Context(), Spec{Argv: []string{shell, "-c", ":"}, Limits: limits, Serve: greet})
	testbed.Check(t, err)
	before := held()
	for i := range 200 {
		cancelAfter(time.Duration(i) * 100 * time.Microsecond)
	}
	if after := held(); after != before || testbed.Processes(marker) > 0 {
		t.Errorf("before: %s; after: %s, and %d processes", before, after, testbed.Processes(marker))
	}
	// Other test binaries make groups here too, so only ones that stay are ours.
	groups, _ := filepath.Glob(filepath.Join(parent.Dir(), "genie-run-*"))
	exists := func(group string) bool { return !missing(group) }
	testbed.Eventually(t, "no cgroup is left", func() bool { return !slices.ContainsFunc(groups, exists) })
}

func TestProgramsAreFoundUnderAnyPrefix(t *testing.T) {
	original, err := exec.LookPath("cat")
	testbed.Check(t, err)
	binary, err := os.ReadFile(original)
	testbed.Check(t, err)
	prefix := testbed.Write(t, t.TempDir(), testbed.Files{
		"profile":             "-> real",
		"real/bin/show":       "-> ../libexec/cat",
		"real/libexec/secret": "x",
	})
	testbed.Check(t, os.WriteFile(filepath.Join(prefix, "real/libexec/cat"), binary, 0o755))
	t.Setenv("PATH", filepath.Join(prefix, "profile/bin")+":"+os.Getenv("PATH"))
	got, _ := run(t, program(t, "show", "/etc/passwd", filepath.Join(prefix, "real/libexec/secret")))
	if !strings.HasPrefix(got, "genie:x:") || !strings.Contains(got, "No such file") {
		t.Errorf("got %q", got)
	}
}

func TestRemedyNamesTheKnobThatIsSet(t *testing.T) {
	const uidMap = "bwrap: setting up uid map: Permission denied"
	for knob, want := range map[string]string{
		"kernel/apparmor_restrict_unprivileged_userns=1": "AppArmor restricts",
		"kernel/unprivileged_userns_clone=0":             "unprivileged_userns_clone=1",
		"user/max_user_namespaces=0":                     "max_user_namespaces",
		"none=0":                                         "in a container",
	} {
		got := remedy(uidMap, func(name string) string { return strings.TrimPrefix(knob, name+"=") })
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s", knob, got)
		}
	}
}

func TestTailStaysSmall(t *testing.T) {
	tail := Tail{Max: 10}
	var all []byte
	for i := range 1000 {
		chunk := bytes.Repeat([]byte{byte(i)}, i%37)
		all = append(all, chunk...)
		if n, err := tail.Write(chunk); n != len(chunk) || err != nil {
			t.Fatal(n, err)
		}
		kept := all[max(0, len(all)-10):]
		if !bytes.Equal(tail.Bytes(), kept) || tail.Dropped() != int64(len(all)-len(kept)) || cap(tail.buf) > 64 {
			t.Fatalf("write %d: %v, dropped %d, capacity %d", i, tail.Bytes(), tail.Dropped(), cap(tail.buf))
		}
	}
}

func TestNoCommandIsNoSuccess(t *testing.T) {
	_, err := New(Options{}).Run(t.Context(), Spec{Limits: limits})
	testbed.WantError(t, err, fault.BadRequest, "Argv")
}

func TestTheReleasedQuestionAboutTheBaselineIsStillAnswered(t *testing.T) {
	for _, want := range []bool{false, true} {
		if got := New(Options{Baseline: want}).Baseline(); got != want {
			t.Errorf("Baseline() is %t for Options.Baseline %t", got, want)
		}
	}
}
