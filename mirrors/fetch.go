package mirrors

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"

	"genie/internal/progress"
	"genie/internal/waiting"
	"genie/quotas"
)

// writing runs f as the mirror's only writer, with a place to fetch.
func (m *Mirror) writing(ctx context.Context, f func() error) error {
	unlock, err := m.excludeWriters(ctx)
	if err != nil {
		return err
	}
	// A writer that waited for a place with the mirror locked would keep other senders behind its own stalled fetches.
	locked := true
	leave, err := waiting.ToFetchHolding(ctx, func() {
		unlock()
		locked = false
	})
	if err != nil {
		unlock() // which does no harm a second time
		return err
	}
	defer leave()
	if !locked {
		unlock, err = m.excludeWriters(ctx)
		if err != nil {
			return err
		}
	}
	defer unlock()
	m.isWriter = true
	defer func() { m.isWriter = false }()
	m.reload()
	if err := removeStrays(m.lease.Path()); err != nil {
		return err
	}
	return f()
}

func (m *Mirror) excludeWriters(ctx context.Context) (unlock func(), err error) {
	progress.Sayf(ctx, "waiting for another fetch of %s", m.remote)
	return m.s.budget.Exclude(ctx, "write "+m.lease.Key())
}

// refresh makes the mirror complete and current, and reports whether anything changed.
func (m *Mirror) refresh(ctx context.Context) (changed bool, err error) {
	if m.complete {
		if stale, err := m.isStale(ctx); !stale || err != nil {
			return false, err
		}
	}
	// git will not borrow from a shallow repository.
	borrow := m.complete && !exists(m.lease.Path(), "shallow")
	err = m.clone(ctx, borrow, func(d *quotas.Draft) error { return m.install(ctx, d, true, borrow) })
	if errors.Is(err, ErrTooLarge) && m.complete {
		m.drop(ctx)
	}
	return err == nil, err
}

// drop removes a mirror that has outgrown its cap. One in use stays as it was, which is under the cap.
func (m *Mirror) drop(ctx context.Context) {
	if err := m.lease.Evict(ctx); err == nil {
		m.reload()
	}
}

// isStale compares upstream's branches, tags and default branch with the mirror's.
func (m *Mirror) isStale(ctx context.Context) (bool, error) {
	theirs, err := m.advertised(ctx, []string{"--symref"}, "HEAD", "refs/heads/*", "refs/tags/*")
	if err != nil {
		return false, err
	}
	ours, err := readRefs(m.lease.Path())
	if err != nil {
		return false, err
	}
	if theirs[defaultBranch] == "" {
		delete(ours, defaultBranch)
	}
	keepMirrored(theirs)
	keepMirrored(ours)
	return !maps.Equal(theirs, ours), nil
}

// clone copies upstream's branches and tags into a draft, and calls keep. Unlike
// fetch, clone follows HEAD, has nothing to prune, and skips a walk of the whole history.
func (m *Mirror) clone(ctx context.Context, borrow bool, keep func(*quotas.Draft) error) error {
	run, upstream, err := m.toUpstream(ctx)
	if err != nil {
		return err
	}
	run.args = []string{"clone", "--bare", "--progress"}
	if borrow {
		run.args = append(run.args, "--reference", m.mount().Target)
	}
	run.args = append(run.args, "--end-of-options", upstream, ".")
	keepIfSHA1 := func(d *quotas.Draft) error {
		// A clone takes on upstream's kind of object names, where a fetch would fail.
		config, err := os.ReadFile(filepath.Join(d.Path(), "config"))
		if err != nil {
			return err
		}
		if bytes.Contains(config, []byte("objectformat = sha256")) {
			return m.usesSHA256()
		}
		return keep(d)
	}
	return m.download(ctx, transfer{run: run, borrow: borrow, keep: keepIfSHA1})
}

// fetchCommit adds one commit to the mirror.
func (m *Mirror) fetchCommit(ctx context.Context, id string) error {
	borrow := m.lease.Exists()
	install := func(d *quotas.Draft) error { return m.install(ctx, d, m.complete, borrow) }
	err := m.fetchCommits(ctx, []string{id}, borrow, install)
	if errors.Is(err, ErrTooLarge) && borrow && !m.complete {
		m.drop(ctx)
	}
	return err
}

// fetchCommits fetches into a draft at depth 1, unless that would cut a complete mirror's history.
func (m *Mirror) fetchCommits(ctx context.Context, ids []string, borrow bool, keep func(*quotas.Draft) error) error {
	run, upstream, err := m.toUpstream(ctx)
	if err != nil {
		return err
	}
	run.args = []string{"--git-dir", ".", "fetch", "--progress", "--no-tags", "--no-write-fetch-head"}
	if !m.complete {
		run.args = append(run.args, "--depth=1")
	}
	run.args = append(run.args, "--end-of-options", upstream)
	for _, id := range ids {
		run.args = append(run.args, id+":"+pinPrefix+id)
	}
	return m.download(ctx, transfer{run: run, commits: ids, borrow: borrow, keep: keep})
}
