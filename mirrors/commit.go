package mirrors

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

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
