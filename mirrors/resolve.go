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

// Resolve finds the commit id of a revision. A branch, a tag or "" (the default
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
	id, err := m.askUpstream(ctx, rev)
	switch {
	case id != "":
		return id, nil
	case abbreviated.MatchString(rev):
		// The mirror may have it even if upstream could not be asked.
		return m.expand(ctx, rev)
	case err != nil:
		return "", err
	default:
		return "", m.noRevision(rev)
	}
}

// askUpstream returns the commit that a ref names upstream, or "". As in git, a tag wins over a branch.
func (m *Mirror) askUpstream(ctx context.Context, rev string) (string, error) {
	var options []string
	names := []string{rev}
	if rev != "HEAD" {
		// Only with these options does git ask the server to leave out its other refs.
		options = []string{"--heads", "--tags"}
		names = []string{"refs/tags/" + rev, "refs/heads/" + rev, rev}
	}
	refs, err := m.advertised(ctx, options, rev, rev+peeledSuffix)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if id := cmp.Or(refs[name+peeledSuffix], refs[name]); id != "" {
			return id, nil
		}
	}
	return "", nil
}

// expand finds a commit by the start of its id. No server does that, so unless
// the mirror has the commit, the whole history is fetched.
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
