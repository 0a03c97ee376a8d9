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
	// noObject is a server that does not have the commit.
	noObject = regexp.MustCompile(`not our ref|couldn't find remote ref|no such remote ref|Cannot obtain needed object`)
)

// Commit makes sure that the mirror has a commit: it looks locally, then
// fetches that commit alone, and only if it must, the whole repository.
func (m *Mirror) Commit(ctx context.Context, id string, history bool) (Commit, error) {
	if !IsCommitID(id) && !abbreviated.MatchString(id) {
		return Commit{}, m.noRevision(id)
	}
	search := commitSearch{m: m, id: id, history: history}
	c, err := search.lookLocally(ctx)
	if c.ID != "" || err != nil {
		return c, err
	}
	search.hadSingleCommits = m.lease.Exists() && !m.complete
	err = m.writing(ctx, func() (err error) {
		c, err = search.run(ctx)
		return err
	})
	if gitSaid(err, noObject) {
		return Commit{}, m.noRevision(id)
	}
	return c, err
}

// commitSearch is one call of [Mirror.Commit]. An attempt that returns the zero
// Commit and no error passes the search on to the next.
type commitSearch struct {
	m       *Mirror
	id      string
	history bool
	// hadSingleCommits means that the mirror existed, and was not complete, when the search began.
	hadSingleCommits bool
}

// run makes the attempts in order. The caller is the mirror's only writer.
func (s commitSearch) run(ctx context.Context) (Commit, error) {
	attempts := []func(context.Context) (Commit, error){
		s.lookLocally, // whoever wrote while we waited may have fetched it
		s.fetchWithHistory,
		s.fetchByID,
	}
	for _, attempt := range attempts {
		c, err := attempt(ctx)
		if c.ID != "" || err != nil {
			return c, err
		}
	}
	return Commit{}, s.m.noRevision(s.id)
}

// lookLocally finds nothing in a mirror of single commits if history is wanted, since the count would be wrong.
func (s commitSearch) lookLocally(ctx context.Context) (Commit, error) {
	lacksHistory := s.history && !s.m.complete
	if !s.m.lease.Exists() || lacksHistory {
		return Commit{}, nil
	}
	return s.m.describe(ctx, s.id, s.history)
}

// fetchWithHistory fetches every branch and tag, if history is wanted or the mirror is complete.
func (s commitSearch) fetchWithHistory(ctx context.Context) (Commit, error) {
	if !s.history && !s.m.complete {
		return Commit{}, nil
	}
	_, err := s.m.refresh(ctx)
	// A complete mirror that has outgrown its cap is gone, but the commit alone may fit.
	mayFitAlone := errors.Is(err, ErrTooLarge) && !s.history
	if err != nil && !mayFitAlone {
		return Commit{}, err
	}
	c, err := s.lookLocally(ctx)
	if c.ID != "" || err != nil {
		return c, err
	}
	if !IsCommitID(s.id) {
		// No server sends a commit by the start of its id.
		return Commit{}, s.m.noRevision(s.id)
	}
	return Commit{}, nil
}

// fetchByID asks for the one commit, or for everything if the server cannot send that.
func (s commitSearch) fetchByID(ctx context.Context) (Commit, error) {
	err := s.m.fetchCommit(ctx, s.id)
	if errors.Is(err, ErrTooLarge) && s.hadSingleCommits && !s.m.lease.Exists() {
		// It did not fit beside the earlier commits, which have now been dropped.
		err = s.m.fetchCommit(ctx, s.id)
	}
	if gitSaid(err, noShallow) {
		_, err = s.m.refresh(ctx)
	}
	if err != nil {
		return Commit{}, err
	}
	return s.lookLocally(ctx)
}

// describeScript prints nothing if the commit $1 is missing or, if $2 is true, its history. A mirror
// that was completed while in use may still hold a pull request's commit without its parents.
const describeScript = `c=$(git rev-parse --quiet --verify "$1^{commit}") || exit 0
count=
if [ "$2" = true ]; then
	count=$(git rev-list --count "$c") || { [ $? = 128 ]; exit; }
fi
git rev-list --no-walk --timestamp "$c"
echo "$count"`

// describe returns the zero Commit if the mirror lacks it. git does the reading,
// because a stranger's object may inflate to any size and this process has no limit.
func (m *Mirror) describe(ctx context.Context, id string, history bool) (Commit, error) {
	run := m.local("read")
	run.script = describeScript
	run.args = []string{id, strconv.FormatBool(history)}
	out, err := m.s.gitOutput(ctx, run)
	if err != nil || out == "" {
		return Commit{}, err
	}
	return parseCommit(out)
}

// parseCommit reads "time id [count]".
func parseCommit(out string) (Commit, error) {
	malformed := func() error { return fmt.Errorf("git described a commit as %q", out) }
	fields := strings.Fields(out)
	if len(fields) < 2 || !IsCommitID(fields[1]) {
		return Commit{}, malformed()
	}
	seconds, err := strconv.ParseInt(fields[0], 10, 64)
	if err != nil {
		return Commit{}, malformed()
	}
	c := Commit{ID: fields[1], Time: seconds}
	if len(fields) > 2 {
		c.Count, err = strconv.ParseInt(fields[2], 10, 64)
		if err != nil {
			return Commit{}, malformed()
		}
	}
	return c, nil
}
