package mirrors

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/internal/waiting"
	"genie/quotas"
	"genie/quotas/cgroup"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// mount shows the mirror to git, read-only.
func (m *Mirror) mount() sandbox.Mount { return m.s.opts.Sandbox.Show(m.lease.Path(), "/mirror") }

// borrowed lets a git that works elsewhere read the mirror's objects.
func (m *Mirror) borrowed() string {
	return "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strconv.Quote(m.mount().Target+"/objects")
}

// local starts a run that reads the mirror and has no network.
func (m *Mirror) local(what string) gitRun {
	return gitRun{
		what:   what + " " + m.remote.String(),
		env:    []string{"GIT_DIR=" + m.mount().Target},
		mounts: []sandbox.Mount{m.mount()},
	}
}

// inDraft makes a draft the run's working directory, and all that it can write.
func (s *Store) inDraft(run gitRun, d *quotas.Draft) gitRun {
	draft := s.opts.Sandbox.Show(d.Path(), "/draft")
	draft.Writable = true
	run.dir = draft.Target
	run.mounts = append(run.mounts, draft)
	return run
}

// gitConfig is all the configuration that git gets.
const gitConfig = `
[safe]
	directory = *
[core]
	hooksPath = /dev/null
	fsmonitor = false
	bigFileThreshold = 32m
	packedGitLimit = 256m
	packedGitWindowSize = 32m
[gc]
	auto = 0
[maintenance]
	auto = false
[fetch]
	# Always one pack, never loose objects: the kernel can then cap it as a file.
	unpackLimit = 1
	recurseSubmodules = false
[pack]
	windowMemory = 128m
	writeReverseIndex = false
[repack]
	writeBitmaps = false
	updateServerInfo = false
[uploadpack]
	# For the target of a file: rewrite, which then serves what a forge does.
	allowFilter = true
	allowAnySHA1InWant = true
[http]
	lowSpeedLimit = 100
	lowSpeedTime = 120
`

const (
	// maxGitOutput bounds what is read from a git that lists things; it is some 200,000 refs.
	maxGitOutput = 16 << 20
	// maxGitStderr is how much of the end of git's stderr is kept.
	maxGitStderr = 4096

	// An error quotes git's first maxReasons fatal lines or, if there are none, its last maxQuotedBytes.
	maxReasons     = 2
	maxQuotedBytes = 300

	gitProcesses = 256
	gitCPUs      = 4
)

// Git finds git, with the helper programs that it needs for http.
func Git(ctx context.Context, r *sandbox.Runner) (sandbox.Program, error) {
	return r.Program(ctx, "git", sandbox.ReadVersion, func(ctx context.Context, p *sandbox.Program) error {
		helpers, err := p.Ask(ctx, "--exec-path")
		if err != nil {
			return err
		}
		helpersErr := p.Add(helpers)
		httpErr := p.AddExecutable(ctx, filepath.Join(helpers, "git-remote-http"))
		return errors.Join(helpersErr, httpErr)
	})
}

// gitRun is one run of git, or of a shell script that calls it.
type gitRun struct {
	what   string // for messages: "fetch https://..."
	args   []string
	script string // if set, args are its $1, $2, ...
	env    []string
	dir    string
	mounts []sandbox.Mount
	files  []sandbox.File
	stdout io.Writer

	// wait gets a place to use the network. A run with none works locally.
	wait     func(context.Context) (leave func(), err error)
	hasPlace bool // its caller has one already

	session      *egress.Session
	serve        func(context.Context, net.Listener)
	maxFileBytes int64
}

// gitError is a git that ran and failed.
type gitError struct {
	what   string
	exit   int
	stderr string
}

func (e *gitError) Error() string {
	var reasons []string
	for _, line := range strings.FieldsFunc(e.stderr, isLineEnd) {
		if rest, ok := strings.CutPrefix(line, "fatal: "); ok && len(reasons) < maxReasons {
			reasons = append(reasons, strings.TrimSpace(rest))
		}
	}
	if len(reasons) == 0 {
		tail := e.stderr[max(0, len(e.stderr)-maxQuotedBytes):]
		reasons = append(reasons, fmt.Sprintf("exit status %d: %s", e.exit, strings.TrimSpace(tail)))
	}
	return fmt.Sprintf("%s: git: %s", e.what, strings.Join(reasons, "; "))
}

// diskFull is git's own complaint, not one that it passes on from the server.
var diskFull = regexp.MustCompile(`(?m)(^|\r)(fatal|error): .*(No space left on device|Out of diskspace)`)

// Unwrap lets a caller tell a full disk from other failures.
func (e *gitError) Unwrap() error {
	complaint := diskFull.FindString(e.stderr)
	if complaint != "" && !strings.Contains(complaint, "remote error") {
		return syscall.ENOSPC
	}
	return nil
}

func isLineEnd(r rune) bool { return r == '\r' || r == '\n' }

// gitSaid reports whether err is a failed git whose complaint matches. It picks
// the next step or the wording, never a verdict.
func gitSaid(err error, complaint *regexp.Regexp) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && complaint.MatchString(e.stderr)
}

// git runs git once it has a place. Local runs have a line of their own, so none waits for a server that stalls.
func (s *Store) git(ctx context.Context, run gitRun) error {
	if run.wait == nil {
		return waiting.Locally(ctx, func(ctx context.Context) error { return s.gitNow(ctx, run) })
	}
	leave, err := run.takePlace(ctx)
	if err != nil {
		return err
	}
	defer leave()
	return s.gitNow(ctx, run)
}

// takePlace waits for a place for a run that uses the network, unless it has one.
func (run *gitRun) takePlace(ctx context.Context) (leave func(), err error) {
	if run.hasPlace {
		return func() {}, nil
	}
	run.hasPlace = true
	return run.wait(ctx)
}

func (s *Store) gitNow(ctx context.Context, run gitRun) error {
	git, err := Git(ctx, s.opts.Sandbox)
	if err != nil {
		return err
	}
	stderr := sandbox.Tail{Max: maxGitStderr}
	out, err := s.opts.Sandbox.Run(ctx, s.gitSpec(git, run, io.MultiWriter(&stderr, progressWriter{ctx, run.what})))
	switch {
	case err != nil:
		return err
	case out.Exit == 0:
		return nil
	case out.OOMKills > 0:
		limit := humanize.IBytes(uint64(s.opts.MemoryMax))
		return fault.Limit.Errorf("%s: git needed more than %s of memory (mirrors.memoryMax)", run.what, limit)
	case out.TimedOut:
		return fault.Limit.Errorf("%s: not done after %s (mirrors.fetchTimeout)", run.what, s.opts.FetchTimeout)
	case run.session != nil && len(run.session.Denials()) > 0:
		return fault.Limit.Errorf("%s: %w", run.what, run.session.Denials()[0])
	}
	return &gitError{what: run.what, exit: out.Exit, stderr: stderr.String()}
}

// gitSpec is the sandbox for a run.
func (s *Store) gitSpec(git sandbox.Program, run gitRun, stderr io.Writer) sandbox.Spec {
	argv := []string{git.Path}
	if run.script != "" {
		argv = []string{"/bin/sh", "-ec", run.script, "git"}
	}
	return sandbox.Spec{
		Argv: append(argv, run.args...),
		Env: append([]string{
			"GIT_CONFIG_NOSYSTEM=1", "GIT_TEMPLATE_DIR=", "GIT_ALLOW_PROTOCOL=http:https",
			"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1",
		}, run.env...),
		Dir:          run.dir,
		Programs:     []sandbox.Program{git},
		Mounts:       run.mounts,
		Files:        append(run.files, sandbox.File{Path: sandbox.Home + "/.gitconfig", Data: []byte(gitConfig)}),
		Limits:       cgroup.Limits{MemoryBytes: s.opts.MemoryMax, Processes: gitProcesses, CPUs: gitCPUs},
		Timeout:      s.opts.FetchTimeout,
		MaxFileBytes: run.maxFileBytes,
		Serve:        run.serve,
		Stdout:       run.stdout,
		Stderr:       stderr,
	}
}

// gitOutput runs git and returns what it printed.
func (s *Store) gitOutput(ctx context.Context, run gitRun) (string, error) {
	var out strings.Builder
	err := s.gitStream(ctx, run, func(stream io.Reader) error {
		n, err := io.Copy(&out, io.LimitReader(stream, maxGitOutput+1))
		if n > maxGitOutput {
			return fault.Limit.Errorf("%s: git listed more than %s", run.what, humanize.IBytes(maxGitOutput))
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return out.String(), nil
}

// gitStream gives git's output to read, and stops git as soon as that fails. A small repository can list for ever.
func (s *Store) gitStream(ctx context.Context, run gitRun, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, sink := io.Pipe()
	run.stdout = sink
	exited := make(chan error, 1)
	go func() {
		err := s.git(ctx, run)
		sink.CloseWithError(err)
		exited <- err
	}()
	err := read(stream)
	if err == nil {
		// Only git's exit says that the output was whole.
		_, err = io.Copy(io.Discard, stream)
	}
	cancel()
	stream.CloseWithError(err)
	<-exited //nolint:errcheck // the stream has carried it
	return err
}

// progressWriter passes on the latest line of git's progress.
type progressWriter struct {
	ctx  context.Context //nolint:containedctx // it lives for one run
	what string
}

func (w progressWriter) Write(p []byte) (int, error) {
	lines := bytes.FieldsFunc(p, isLineEnd)
	if len(lines) == 0 {
		return len(p), nil
	}
	if last := lines[len(lines)-1]; bytes.ContainsRune(last, '%') {
		progress.Sayf(w.ctx, "%s: %s", w.what, bytes.TrimSpace(last))
	}
	return len(p), nil
}
