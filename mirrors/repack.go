package mirrors

import (
	"context" //nolint:gosec // git's own checksum, against damage rather than forgery
	"errors"

	"genie/quotas"
)

// repack rewrites the mirror as one pack of what its refs reach. It is put off
// while the mirror is being read, or when the copy would evict another mirror.
func (m *Mirror) repack(ctx context.Context, dryRun bool) (bool, error) {
	size, err := quotas.Measure(m.lease.Path())
	if err != nil {
		return false, err
	}
	use, err := m.s.budget.Use(ctx)
	if err != nil || use.Bytes+size > use.Max {
		return false, err
	}
	if dryRun {
		return true, nil
	}
	d, err := m.s.budget.NewDraft(ctx)
	if err != nil {
		return false, err
	}
	defer d.Discard()
	run := m.local("repack")
	run.env, run.args = []string{"GIT_DIR=."}, []string{"repack", "-a", "-d", "-q"}
	for _, step := range []func() error{
		func() error { return m.seed(d.Path(), true) },
		func() error { return m.s.metered(ctx, d, m.s.opts.PerRepoMax, run) },
		func() error { return m.finish(d.Path(), m.complete, false) },
		func() error { return d.Replace(ctx, m.lease) },
	} {
		if err := step(); errors.Is(err, quotas.ErrInUse) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}
