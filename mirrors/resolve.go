package mirrors

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"genie/internal/fault"
)

// Resolve finds the commit id of a revision, as git and the forges do: a tag wins over a branch. A
// ref, or "" for the default branch, is asked of upstream each time; a whole id needs nothing.
func (s *Store) Resolve(ctx context.Context, r Remote, rev string) (string, error) {
	parsed, err := parseRevision(cmp.Or(rev, "HEAD"))
	if err != nil {
		return "", err
	}
	id, _, err := s.resolve(ctx, r, []revision{parsed})
	return id, err
}

// ResolvePrefix splits the tail of a forge's link, such as "feature/x/sub/flake.nix", into the commit that
// its start names and the path that remains, which may be empty. The longest revision that exists wins.
func (s *Store) ResolvePrefix(ctx context.Context, r Remote, revAndPath string) (id, path string, err error) {
	segments := strings.Split(cmp.Or(strings.Trim(revAndPath, "/"), "HEAD"), "/")
	first, err := parseRevision(segments[0])
	if err != nil {
		return "", "", err
	}
	candidates := []revision{first}
	for n := 2; n <= len(segments) && !IsCommitID(first.name); n++ {
		longer, err := parseRevision(strings.Join(segments[:n], "/"))
		if err != nil {
			break // the rest can only be a path
		}
		candidates = append(candidates, longer)
	}
	id, chosen, err := s.resolve(ctx, r, candidates)
	if err != nil {
		return "", "", err
	}
	return id, strings.Join(segments[chosen+1:], "/"), nil
}

// resolve returns the commit of the last candidate that exists, and its index. Only the first may be a commit id.
func (s *Store) resolve(ctx context.Context, r Remote, candidates []revision) (id string, chosen int, err error) {
	if first := candidates[0]; IsCommitID(first.name) && first.steps == "" {
		return strings.ToLower(first.name), 0, nil
	}
	m, err := s.Lease(ctx, r)
	if err != nil {
		return "", 0, err
	}
	defer m.Release()
	id, chosen, err = m.findName(ctx, candidates)
	if err != nil || candidates[chosen].steps == "" {
		return id, chosen, err
	}
	id, err = m.ancestor(ctx, id, candidates[chosen])
	return id, chosen, err
}

// findName is resolve without the steps to an ancestor. It asks upstream once.
func (m *Mirror) findName(ctx context.Context, candidates []revision) (string, int, error) {
	first := candidates[0].name
	if IsCommitID(first) {
		return strings.ToLower(first), 0, nil
	}
	var names []string
	for _, c := range candidates {
		names = append(names, spellings(c.name)...)
	}
	refs, err := m.lookUp(ctx, names)
	for i, c := range slices.Backward(candidates) {
		if id := firstOf(refs, spellings(c.name)); id != "" {
			return id, i, nil
		}
	}
	switch {
	case abbreviated.MatchString(first):
		// The mirror may have it even if upstream could not be asked.
		id, err := m.expand(ctx, first)
		return id, 0, err
	case err != nil:
		return "", 0, err
	case len(candidates) > 1 && !sha256ID.MatchString(first):
		return "", 0, fault.BadRequest.Errorf("%s has no branch, tag or commit at the start of %q; check the link",
			m.remote, candidates[len(candidates)-1].name)
	default:
		return "", 0, m.noRevision(first)
	}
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
	switch {
	case rev == "HEAD":
		return fault.BadRequest.Errorf("%s has no default branch; name a branch, tag or commit", m.remote)
	case sha256ID.MatchString(rev):
		return fault.BadRequest.Errorf("the revision %s is a SHA-256 id, and %s", rev, onlySHA1)
	default:
		return fault.BadRequest.Errorf("%s has %w %q; check the revision", m.remote, ErrNoRevision, rev)
	}
}
