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
	if err != nil {
		return false, err
	}
	if use.Bytes+size > use.Max {
		return false, nil
	}
	if dryRun {
		return true, nil
	}
	err = m.replaceWithOnePack(ctx)
	if errors.Is(err, quotas.ErrInUse) {
		return false, nil
	}
	return err == nil, err
}

func (m *Mirror) replaceWithOnePack(ctx context.Context) error {
	d, err := m.s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := m.seed(d.Path(), true); err != nil {
		return err
	}
	run := m.local("repack")
	run.env = []string{"GIT_DIR=."}
	run.args = []string{"repack", "-a", "-d", "-q"}
	if err := m.s.metered(ctx, d, m.s.opts.PerRepoMax, run); err != nil {
		return err
	}
	if err := m.finish(d.Path(), m.complete, false); err != nil {
		return err
	}
	return d.Replace(ctx, m.lease)
}
