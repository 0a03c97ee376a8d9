package mirrors

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // git's own checksum, against damage rather than forgery
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
)

// Action is one thing that maintenance did to a mirror, or would do.
type Action string

// The actions.
const (
	Reindexed Action = "reindexed" // the index disagreed with the disk
	Evicted   Action = "evicted"   // over a quota
	Removed   Action = "removed"   // damaged, and not fetched again
	Replaced  Action = "replaced"  // damaged, and fetched again
	Refreshed Action = "refreshed"
	Repacked  Action = "repacked"
)

// Maintained is what happened to one mirror.
type Maintained struct {
	URL     string   `json:"url"` // the folder's name if the URL is lost
	Actions []Action `json:"actions"`
	Damage  string   `json:"damage,omitempty"`
	Error   string   `json:"error,omitempty"`
}

// Maintenance is the summary of a run.
type Maintenance struct {
	DryRun      bool         `json:"dry_run"`
	Mirrors     []Maintained `json:"mirrors"`
	Failed      int          `json:"failed"`
	BytesBefore int64        `json:"bytes_before"`
	BytesAfter  int64        `json:"bytes_after"`
}

// Maintain reconciles the index, enforces the quotas, and checks, refreshes and
// repacks each mirror, without changing their recency. The summary holds even
// when there is an error, whose kind is the gravest among the failures.
func (s *Store) Maintain(ctx context.Context, dryRun bool) (Maintenance, error) {
	before, err := s.List(ctx)
	if err != nil {
		return Maintenance{}, err
	}
	summary := Maintenance{DryRun: dryRun, Mirrors: []Maintained{}, BytesBefore: before.TotalBytes}
	corrections, err := s.budget.Reconcile(ctx, dryRun)
	if err != nil {
		return summary, err
	}
	entries, err := s.budget.List(ctx)
	if err != nil {
		return summary, err
	}
	results := map[string]*Maintained{}
	var keys []string
	note := func(key string, actions ...Action) {
		if results[key] == nil {
			results[key], keys = &Maintained{URL: key, Actions: []Action{}}, append(keys, key)
			if l, _, err := readLabel(s.budget.Path(key)); err == nil {
				results[key].URL = l.URL
			}
		}
		results[key].Actions = append(results[key].Actions, actions...)
	}
	for _, e := range entries {
		note(e.Key)
	}
	for _, c := range corrections {
		note(c.Key, Reindexed)
	}
	// Mirrors over the cap go first, which may spare others.
	var kind fault.Kind
	each := func(step func(*Mirror, *Maintained, bool) error) {
		for _, key := range keys {
			if r := results[key]; ctx.Err() == nil && r.Error == "" && !slices.Contains(r.Actions, Evicted) {
				if err := s.maintainOne(ctx, key, r, dryRun, step); err != nil {
					r.Error, kind = err.Error(), max(kind, fault.Limit, failureKind(err))
					summary.Failed++
				}
			}
		}
	}
	each(func(m *Mirror, r *Maintained, dryRun bool) error { return m.enforceCap(ctx, r, dryRun) })
	evicted, trimErr := s.budget.Trim(ctx, dryRun)
	for _, e := range evicted {
		if r := results[e.Key]; r == nil || !slices.Contains(r.Actions, Evicted) {
			note(e.Key, Evicted)
		}
	}
	each(func(m *Mirror, r *Maintained, dryRun bool) error { return m.maintain(ctx, r, dryRun) })

	for _, key := range keys {
		summary.Mirrors = append(summary.Mirrors, *results[key])
	}
	use, err := s.budget.Use(ctx)
	summary.BytesAfter = use.Bytes
	switch {
	case err != nil:
		return summary, err
	case summary.Failed > 0:
		return summary, kind.Wrap(errors.Join(fmt.Errorf("%d of %d mirrors could not be maintained", summary.Failed, len(keys)), trimErr))
	case trimErr != nil:
		return summary, fault.Limit.Errorf("mirrors.totalMax: %w", trimErr)
	}
	return summary, nil
}

// failureKind makes a repository that has vanished upstream no fault of the caller's.
func failureKind(err error) fault.Kind {
	if fault.KindOf(err) == fault.Limit {
		return fault.Limit
	}
	return fault.Worker
}

func (s *Store) maintainOne(ctx context.Context, key string, r *Maintained, dryRun bool, step func(*Mirror, *Maintained, bool) error) error {
	lease, err := s.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	defer lease.Release()
	if !lease.Exists() {
		return nil
	}
	m := &Mirror{s: s, lease: lease}
	if _, m.remote, err = readLabel(lease.Path()); err != nil || m.remote.key() != key {
		r.Damage, r.Actions = labelFile+" does not say which repository this is", append(r.Actions, Removed)
		return m.evictUnless(ctx, dryRun)
	}
	m.reload()
	if dryRun {
		return step(m, r, true)
	}
	return m.writing(ctx, func() error { return step(m, r, false) })
}

func (m *Mirror) evictUnless(ctx context.Context, dryRun bool) error {
	if dryRun {
		return nil
	}
	return m.lease.Evict(ctx)
}

func (m *Mirror) enforceCap(ctx context.Context, r *Maintained, dryRun bool) error {
	size, err := quotas.Measure(m.lease.Path())
	if err != nil || size <= m.s.opts.PerRepoMax {
		return err
	}
	if err := m.evictUnless(ctx, dryRun); err != nil {
		return fault.Limit.Errorf("over mirrors.perRepoMax, but %w", err)
	}
	r.Actions = append(r.Actions, Evicted)
	return nil
}

func (m *Mirror) maintain(ctx context.Context, r *Maintained, dryRun bool) (err error) {
	progress.Sayf(ctx, "check %s", m.remote)
	if r.Damage, err = m.findDamage(ctx); err != nil {
		return err
	} else if r.Damage != "" {
		return m.heal(ctx, r, dryRun)
	}
	// A mirror of single commits has nothing that can change upstream.
	changed := false
	if m.complete && dryRun {
		changed, err = m.isStale(ctx)
	} else if m.complete {
		changed, err = m.refresh(ctx)
	}
	if changed {
		r.Actions = append(r.Actions, Refreshed)
	}
	if !m.lease.Exists() {
		r.Actions = append(r.Actions, Evicted)
		return err
	}
	if packs, _ := fs.Glob(os.DirFS(m.lease.Path()), "objects/pack/*.pack"); changed || len(packs) > 1 {
		repacked, repackErr := m.repack(ctx, dryRun)
		if err = errors.Join(err, repackErr); repacked {
			r.Actions = append(r.Actions, Repacked)
		}
	}
	return err
}

// findDamage checks each pack against its checksum, then that every ref has all its objects.
// The objects themselves were hashed when they were fetched.
func (m *Mirror) findDamage(ctx context.Context) (string, error) {
	for _, pattern := range []string{"objects/pack/*.pack", "objects/pack/*.idx"} {
		files, _ := fs.Glob(os.DirFS(m.lease.Path()), pattern) // the pattern is well formed
		for _, file := range files {
			if err := verifyTrailer(filepath.Join(m.lease.Path(), file)); err != nil {
				return filepath.Base(file) + ": " + err.Error(), nil
			}
		}
	}
	run := m.local("check")
	run.args = []string{"fsck", "--connectivity-only", "--no-dangling", "--no-progress"}
	err := m.s.git(ctx, run)
	if failed, ok := errors.AsType[*gitError](err); ok {
		return failed.Error(), nil
	}
	return "", err
}

func verifyTrailer(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	sum := sha1.New() //nolint:gosec // see the import
	if _, err := io.CopyN(sum, f, info.Size()-sha1.Size); err != nil {
		return err
	}
	trailer, err := io.ReadAll(f)
	if err == nil && !bytes.Equal(trailer, sum.Sum(nil)) {
		err = errors.New("wrong checksum")
	}
	return err
}

// heal fetches a damaged mirror afresh. If that fails the mirror goes, as the next request can fetch it again.
func (m *Mirror) heal(ctx context.Context, r *Maintained, dryRun bool) error {
	if dryRun {
		r.Actions = append(r.Actions, Replaced)
		return nil
	}
	err := m.refetch(ctx)
	if err == nil {
		r.Actions = append(r.Actions, Replaced)
	} else if ctx.Err() == nil && m.lease.Evict(ctx) == nil {
		r.Actions = append(r.Actions, Removed)
	}
	return err
}

func (m *Mirror) refetch(ctx context.Context) error {
	replace := func(d *quotas.Draft) error {
		if err := m.finish(d.Path(), m.complete, false); err != nil {
			return err
		}
		return d.Replace(ctx, m.lease)
	}
	if m.complete {
		return m.clone(ctx, false, replace)
	}
	refs, err := readRefs(m.lease.Path())
	if err != nil {
		return err
	}
	var ids []string
	for name, id := range refs {
		if strings.HasPrefix(name, pinPrefix) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return errors.New("its list of commits is lost")
	}
	return m.fetchCommits(ctx, ids, false, replace)
}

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
	run.env, run.args = []string{"GIT_DIR=" + draftDir}, []string{"repack", "-a", "-d", "-q"}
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
