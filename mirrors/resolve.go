package mirrors

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"genie/internal/fault"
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
