package mirrors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

const (
	// pinPrefix holds a ref for each commit fetched by id, which keeps it through a repack.
	pinPrefix = "refs/genie/"
	// refusalTime is how long a repository that was over the cap is not downloaded again.
	refusalTime = time.Hour
	// meterInterval bounds how long downloaded bytes go uncharged.
	meterInterval = 20 * time.Millisecond
)

// ErrTooLarge means that a repository is over the cap.
var ErrTooLarge = errors.New("over the cap for one repository")

// writing runs f as the mirror's only writer.
func (m *Mirror) writing(ctx context.Context, f func() error) error {
	progress.Sayf(ctx, "waiting for another fetch of %s", m.remote)
	unlock, err := m.s.budget.Exclude(ctx, "write "+m.lease.Key())
	if err != nil {
		return err
	}
	defer unlock()
	m.reload()
	if err := removeStrays(m.lease.Path()); err != nil {
		return err
	}
	return f()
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
	if m.lease.Evict(ctx) == nil {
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
	if theirs["HEAD->"] == "" {
		delete(ours, "HEAD->")
	}
	for _, refs := range []map[string]string{theirs, ours} {
		maps.DeleteFunc(refs, func(name, _ string) bool {
			mirrored := strings.HasPrefix(name, "refs/heads/") || strings.HasPrefix(name, "refs/tags/") || name == "HEAD->"
			return !mirrored || strings.HasSuffix(name, "^{}")
		})
	}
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
	return m.download(ctx, "all", run, borrow, nil, keep)
}

// fetchCommit adds one commit to the mirror.
func (m *Mirror) fetchCommit(ctx context.Context, id string) error {
	borrow := m.lease.Exists()
	err := m.fetchCommits(ctx, []string{id}, borrow, func(d *quotas.Draft) error { return m.install(ctx, d, m.complete, borrow) })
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
	return m.download(ctx, strings.Join(ids, " "), run, borrow, func(dir string) error { return m.seed(dir, borrow) }, keep)
}

// download runs a transfer into a new draft, under the cap and the quota. With
// borrow, the draft uses the mirror's objects and only what is new is sent.
func (m *Mirror) download(ctx context.Context, wanted string, run gitRun, borrow bool,
	seed func(dir string) error, keep func(*quotas.Draft) error,
) (err error) {
	defer func() { m.s.opts.Audit.Note(ctx, audit.Fetch, m.remote.String(), audit.Outcome(err), wanted) }()
	limit, setting := m.s.opts.PerRepoMax, "mirrors.perRepoMax"
	if m.s.opts.TotalMax < limit {
		limit, setting = m.s.opts.TotalMax, "mirrors.totalMax"
	}
	tooLarge := fault.Limit.Errorf("%s is %w, %s; raise %s to fetch it", m.remote, ErrTooLarge, humanize.IBytes(uint64(limit)), setting)
	refusal := fmt.Sprintf("too large %s %s %d", m.lease.Key(), wanted, limit)
	if refused, err := m.s.budget.Recall(ctx, refusal); err != nil {
		return err
	} else if refused != "" {
		return tooLarge
	}
	room := limit
	if borrow {
		held, err := quotas.Measure(m.lease.Path())
		if err != nil {
			return err
		}
		room -= held
		run.mounts = append(run.mounts, m.mount())
	}

	d, err := m.s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()
	if seed != nil {
		if err := seed(d.Path()); err != nil {
			return err
		}
	}
	if err = m.s.metered(ctx, d, room, run); err == nil {
		err = keep(d)
	}
	if errors.Is(err, ErrTooLarge) {
		// One commit on top of others says nothing about that commit alone.
		if wanted == "all" || !borrow || m.complete {
			return errors.Join(tooLarge, m.s.budget.Remember(ctx, refusal, "yes", refusalTime))
		}
		return tooLarge
	}
	if _, full := errors.AsType[*quotas.FullError](err); full {
		return fault.Limit.Errorf("no room to %s: %w; raise mirrors.totalMax or try again later", run.what, err)
	}
	return m.explain(err)
}

// metered runs a git that writes to the draft. The kernel caps each file at
// room; the meter charges the budget as the draft grows, and caps the sum.
func (s *Store) metered(ctx context.Context, d *quotas.Draft, room int64, run gitRun) error {
	run = s.inDraft(run, d)
	run.maxFileBytes = max(room, 1)
	charge := func() error {
		size, err := quotas.Measure(d.Path())
		if err != nil {
			return err
		}
		if size > room {
			return ErrTooLarge
		}
		return d.Grow(ctx, size)
	}
	gitCtx, stop := context.WithCancel(ctx)
	defer stop()
	exited := make(chan error, 1)
	go func() { exited <- s.git(gitCtx, run) }()
	for {
		select {
		case err := <-exited:
			if err == nil {
				return charge()
			}
			if gitSaid(err, hitFileLimit) {
				return ErrTooLarge
			}
			return err
		case <-time.After(meterInterval):
			if err := charge(); err != nil {
				stop()
				<-exited //nolint:errcheck // it was killed just now
				return err
			}
		}
	}
}

// seed makes dir an empty bare repository that, with borrow, knows all that the mirror has.
func (m *Mirror) seed(dir string, borrow bool) error {
	files := map[string]string{"HEAD": "ref: refs/heads/main\n", "config": bareConfig}
	if borrow {
		files["objects/info/alternates"] = m.mount().Target + "/objects\n"
	}
	for _, sub := range []string{"objects/info", "objects/pack", "refs"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	if !borrow {
		return nil
	}
	return copyFiles(m.lease.Path(), dir, "HEAD", "packed-refs", "shallow")
}
