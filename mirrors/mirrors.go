// Package mirrors keeps bare copies of public git repositories under a quota.
//
// git only ever runs in a sandbox, with a deadline, a memory limit and the
// egress policy, and never writes to a mirror: it fetches into a draft, whose
// packs and refs are moved in once they are whole. So a crash leaves no lock
// file or half-written pack, and a reader loses no object while it holds its lease.
package mirrors

import (
	"cmp"
	"context"
	"errors"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
	"genie/quotas/statedb"
	"genie/sandbox/egress"
)

// Store is the set of mirrors. Any number of goroutines and processes may share one folder.
type Store struct {
	opts   Options
	budget *quotas.Budget
}

// Open opens or creates a store, and clears what crashed fetches left.
func Open(ctx context.Context, o Options) (*Store, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	o = o.withDefaults()
	budget, err := quotas.OpenBudget(ctx, o.Dir, o.TotalMax)
	if err != nil {
		return nil, err
	}
	budget.Evicting = func(ctx context.Context, key string) {
		l, _, _ := readLabel(budget.Path(key)) // a damaged mirror goes by its key
		o.Audit.Note(ctx, audit.Eviction, cmp.Or(l.URL, key), "evicted", "a mirror")
	}
	return &Store{opts: o, budget: budget}, nil
}

// WithEgress returns the same store under another policy. What either has fetched, both serve
// without asking their policy, which governs only connections. Closing one closes both.
func (s *Store) WithEgress(p egress.Policy) *Store {
	other := *s
	other.opts.Egress = p
	return &other
}

// Close closes the index.
func (s *Store) Close() error { return s.budget.Close() }

// Mirror is a lease on one repository's mirror, which may be empty so far. It
// is for one goroutine, and must be released.
type Mirror struct {
	s        *Store
	lease    *quotas.Lease
	remote   Remote // as the label spells it
	asked    Remote // as the caller did
	complete bool
	// isWriter is set within [Mirror.writing], which holds a place to fetch.
	isWriter bool
	// formats has the placeholders of the commit that was last examined.
	formats commitFormats
}

// Lease keeps the repository's mirror from being evicted or repacked.
func (s *Store) Lease(ctx context.Context, r Remote) (*Mirror, error) {
	lease, err := s.budget.Hold(ctx, r.key())
	if err != nil {
		return nil, err
	}
	if _, _, err := readLabel(lease.Path()); errors.Is(err, statedb.ErrNewer) {
		lease.Release()
		return nil, err
	}
	m := &Mirror{s: s, lease: lease, remote: r, asked: r}
	m.reload()
	return m, nil
}

// reload reads the label, whose spelling of the URL is preferred because it has worked before.
// Without a label the next fetch writes one.
func (m *Mirror) reload() {
	l, r, err := readLabel(m.lease.Path())
	if err != nil {
		m.complete = false
		return
	}
	m.complete = l.Complete
	if r.key() == m.remote.key() {
		m.remote = r
	}
}

// Release ends the lease.
func (m *Mirror) Release() { m.lease.Release() }

// Touch counts as a use of those repositories that are mirrored.
func (s *Store) Touch(ctx context.Context, remotes ...Remote) error {
	keys := make([]string, len(remotes))
	for i, r := range remotes {
		keys[i] = r.key()
	}
	return s.budget.Touch(ctx, keys...)
}

// Fetch brings every branch and tag of a repository into its mirror.
func (s *Store) Fetch(ctx context.Context, r Remote) (Info, error) {
	m, err := s.Lease(ctx, r)
	if err != nil {
		return Info{}, err
	}
	defer m.Release()
	err = m.writing(ctx, func() error {
		_, err := m.refresh(ctx)
		return err
	})
	if err != nil {
		return Info{}, err
	}
	if err := s.Touch(ctx, r); err != nil {
		return Info{}, err
	}
	return s.Lookup(ctx, r)
}

// Evict removes a mirror that is not in use, and describes it.
func (s *Store) Evict(ctx context.Context, r Remote) (Info, error) {
	info, err := s.Lookup(ctx, r)
	if err != nil {
		return Info{}, err
	}
	err = s.budget.Evict(ctx, r.key())
	switch {
	case errors.Is(err, quotas.ErrNotFound): // another process removed it after the lookup
		return Info{}, noMirror(r)
	case errors.Is(err, quotas.ErrInUse):
		return info, fault.Worker.Errorf(
			"the mirror of %s is %w; try again when its fetch or evaluation has ended", r, err)
	default:
		return info, err
	}
}
