package mirrors

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"genie/internal/fault"
	"genie/sandbox"
)

// MaxRevBytes limits the name of a branch or tag.
const MaxRevBytes = 255

var (
	commitID    = regexp.MustCompile(`^[0-9a-fA-F]{40}$`)
	abbreviated = regexp.MustCompile(`^[0-9a-fA-F]{7,39}$`)
)

// IsCommitID reports whether rev is a whole commit id, which means the same for ever.
func IsCommitID(rev string) bool { return commitID.MatchString(rev) }

// CheckRev refuses what cannot be a commit, branch or tag.
func CheckRev(rev string) error {
	if len(rev) > MaxRevBytes {
		return fault.BadRequest.Errorf("the revision is longer than %d bytes", MaxRevBytes)
	}
	if strings.HasPrefix(rev, "-") || plumbing.ReferenceName("refs/remotes/"+rev).Validate() != nil {
		return fault.BadRequest.Errorf("the revision %q is not a commit id, branch or tag", rev)
	}
	return nil
}

// Resolve turns a revision into a commit id. A branch, a tag or "" (the default
// branch) is asked of upstream each time; a whole id needs nothing.
func (s *Store) Resolve(ctx context.Context, r Remote, rev string) (string, error) {
	if IsCommitID(rev) {
		return strings.ToLower(rev), nil
	}
	rev = cmp.Or(rev, "HEAD")
	if err := CheckRev(rev); err != nil {
		return "", err
	}
	m, err := s.Lease(ctx, r)
	if err != nil {
		return "", err
	}
	defer m.Release()
	// Only with these options does git ask the server to leave out its other refs.
	options, names := []string{"--heads", "--tags"}, []string{"refs/tags/" + rev, "refs/heads/" + rev, rev}
	if rev == "HEAD" {
		options, names = nil, []string{rev}
	}
	refs, err := m.advertised(ctx, options, rev, rev+"^{}")
	for _, name := range names {
		if id := cmp.Or(refs[name+"^{}"], refs[name]); id != "" {
			return id, nil
		}
	}
	if abbreviated.MatchString(rev) {
		return m.expand(ctx, rev)
	}
	if err != nil {
		return "", err
	}
	return "", m.noRevision(rev)
}

// expand finds a commit by the start of its id. No server does that, so one that is not here takes the whole history.
func (m *Mirror) expand(ctx context.Context, short string) (string, error) {
	if m.lease.Exists() {
		if c, err := m.describe(ctx, short, false); c.ID != "" || err != nil {
			return c.ID, err
		}
	}
	c, err := m.Commit(ctx, short, true)
	if errors.Is(err, ErrTooLarge) {
		err = fault.Limit.Errorf("%w, or give the commit's whole id, which needs no history", err)
	}
	return c.ID, err
}

func (m *Mirror) noRevision(rev string) error {
	if rev == "HEAD" {
		return fault.BadRequest.Errorf("%s has no default branch; name a branch, tag or commit", m.remote)
	}
	return fault.BadRequest.Errorf("%s has no branch, tag or commit %q; check the revision", m.remote, rev)
}

// Commit is a commit that a mirror has.
type Commit struct {
	ID    string
	Time  int64 // the committer's, in Unix seconds
	Count int64 // of it and its ancestors; 0 unless history was asked for
}

var (
	// noShallow is a server that cannot send one commit by its id.
	noShallow = regexp.MustCompile(`does not allow request for unadvertised|does not support shallow`)
	noObject  = regexp.MustCompile(`not our ref|couldn't find remote ref|no such remote ref|Cannot obtain needed object`)
)

// Commit makes sure that the mirror has a commit: it looks locally, then
// fetches that commit alone, and only if it must, the whole repository.
func (m *Mirror) Commit(ctx context.Context, id string, history bool) (Commit, error) {
	if !IsCommitID(id) && !abbreviated.MatchString(id) {
		return Commit{}, m.noRevision(id)
	}
	var c Commit
	look := func() (found bool, err error) {
		if m.lease.Exists() && (m.complete || !history) {
			c, err = m.describe(ctx, id, history)
		}
		return c.ID != "", err
	}
	if found, err := look(); found || err != nil {
		return c, err
	}
	hadMirror, wasComplete := m.lease.Exists(), m.complete
	err := m.writing(ctx, func() error {
		// Whoever wrote while we waited may have fetched it.
		if found, err := look(); found || err != nil {
			return err
		}
		if history || m.complete {
			// A complete mirror that has outgrown its cap is gone, but the commit alone may fit.
			if _, err := m.refresh(ctx); err != nil && (history || !errors.Is(err, ErrTooLarge)) {
				return err
			}
			if found, err := look(); found || err != nil || !IsCommitID(id) {
				return err
			}
		}
		err := m.fetchCommit(ctx, id)
		if errors.Is(err, ErrTooLarge) && hadMirror && !wasComplete && !m.lease.Exists() {
			err = m.fetchCommit(ctx, id)
		}
		if gitSaid(err, noShallow) {
			_, err = m.refresh(ctx)
		}
		if err == nil {
			_, err = look()
		}
		return err
	})
	if c.ID == "" && (err == nil || gitSaid(err, noObject)) {
		err = m.noRevision(id)
	}
	return c, err
}

func (m *Mirror) local(what string) gitRun {
	return gitRun{
		what:   what + " " + m.remote.String(),
		env:    []string{"GIT_DIR=" + m.mount().Target},
		mounts: []sandbox.Mount{m.mount()},
	}
}

// describe returns the zero Commit if the mirror lacks it. git does the reading,
// because a stranger's object may inflate to any size and this process has no limit.
func (m *Mirror) describe(ctx context.Context, id string, history bool) (Commit, error) {
	run := m.local("read")
	run.script = `c=$(git rev-parse --quiet --verify "$1^{commit}") || exit 0; git rev-list --no-walk --timestamp "$c"`
	if history {
		run.script += `; git rev-list --count "$c"`
	}
	run.args = []string{id}
	out, err := m.s.gitOutput(ctx, run)
	if err != nil || out == "" {
		return Commit{}, err
	}
	return parseCommit(out)
}

// parseCommit reads "time id [count]".
func parseCommit(out string) (c Commit, err error) {
	fields := append(strings.Fields(out), "0", "0")
	c.ID = fields[1]
	if c.Time, err = strconv.ParseInt(fields[0], 10, 64); err == nil {
		c.Count, err = strconv.ParseInt(fields[2], 10, 64)
	}
	if err != nil || !IsCommitID(c.ID) {
		return Commit{}, fmt.Errorf("git described a commit as %q", out)
	}
	return c, nil
}

// Style is how a commit becomes files.
type Style string

// The two ways in which Nix sees a commit.
const (
	// Archive obeys .gitattributes (export-ignore, export-subst, eol), as forges' tarballs do.
	Archive Style = "archive"
	// Raw is the blobs as they are stored.
	Raw Style = "raw"
)

// rawAttributes outranks every .gitattributes in the tree.
const rawAttributes = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"

// Export streams a commit's files to read, which must not trust their names.
func (m *Mirror) Export(ctx context.Context, c Commit, style Style, read func(*tar.Reader) error) error {
	run := m.local("export")
	run.args = []string{"archive", "--format=tar", "--end-of-options", c.ID}
	if style == Raw {
		run.files = []sandbox.File{{Path: sandbox.Home + "/raw/info/attributes", Data: []byte(rawAttributes)}}
		run.script = `git init -q --bare "$GIT_DIR"; exec git "$@"`
		run.env = []string{"GIT_DIR=raw", m.borrowed()}
	}
	return m.s.export(ctx, run, read)
}

func (s *Store) export(ctx context.Context, run gitRun, read func(*tar.Reader) error) error {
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
	err := read(tar.NewReader(stream))
	if err == nil {
		// Only git's exit says that the archive was whole.
		_, err = io.Copy(io.Discard, stream)
	}
	cancel()
	stream.CloseWithError(err)
	<-exited //nolint:errcheck // the stream has carried it
	if gitSaid(err, badPath) {
		return fault.BadRequest.Errorf("the commit has a file name that git forbids: %w", err)
	}
	return err
}

var badPath = regexp.MustCompile(`(?i)invalid path`)
