package mirrors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"genie/internal/fault"
	"genie/internal/progress"
	"genie/quotas"
	"genie/quotas/statedb"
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
	summary := Maintenance{DryRun: dryRun, Mirrors: []Maintained{}}
	before, err := s.budget.Use(ctx)
	if err != nil {
		return summary, err
	}
	summary.BytesBefore = before.Bytes
	results, oversized, err := s.survey(ctx, dryRun)
	if err != nil {
		return summary, err
	}
	evicted, trimErr := s.budget.Trim(ctx, dryRun, oversized...)
	kind := fault.Limit
	for _, key := range slices.Sorted(maps.Keys(results)) {
		if err := ctx.Err(); err != nil {
			return summary, err
		}
		r := results[key]
		var err error
		switch {
		case slices.ContainsFunc(evicted, func(e quotas.Entry) bool { return e.Key == key }):
			r.Actions = append(r.Actions, Evicted)
		case slices.Contains(oversized, key):
			err = fault.Limit.Errorf("over mirrors.perRepoMax, but in use")
		default:
			err = s.maintainOne(ctx, key, r, dryRun)
		}
		if err != nil {
			r.Error = err.Error()
			summary.Failed++
			// A repository that has vanished upstream is no bad request of the caller's.
			if fault.KindOf(err) != fault.Limit {
				kind = fault.Worker
			}
		}
		summary.Mirrors = append(summary.Mirrors, *r)
	}
	slices.SortFunc(summary.Mirrors, func(a, b Maintained) int { return strings.Compare(a.URL, b.URL) })
	after, err := s.budget.Use(ctx)
	if err != nil {
		return summary, err
	}
	summary.BytesAfter = after.Bytes
	return summary, kind.Wrap(summary.failure(trimErr))
}

// failure is the error of a run that went through every mirror, or nil.
func (m Maintenance) failure(trimErr error) error {
	var failures []error
	if m.Failed > 0 {
		failures = append(failures, fmt.Errorf("%d of %d mirrors could not be maintained", m.Failed, len(m.Mirrors)))
	}
	if trimErr != nil {
		failures = append(failures, fmt.Errorf("mirrors.totalMax: %w", trimErr))
	}
	return errors.Join(failures...)
}

// survey reconciles the index, starts a result for each mirror, and finds those over the cap.
func (s *Store) survey(
	ctx context.Context, dryRun bool,
) (results map[string]*Maintained, oversized []string, err error) {
	corrections, err := s.budget.Reconcile(ctx, dryRun)
	if err != nil {
		return nil, nil, err
	}
	results = map[string]*Maintained{}
	add := func(key string, actions ...Action) {
		l, _, _ := readLabel(s.budget.Path(key)) // maintainOne deals with a bad label
		results[key] = &Maintained{URL: cmp.Or(l.URL, key), Actions: append([]Action{}, actions...)}
	}
	entries, err := s.budget.List(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range entries {
		add(e.Key)
		if e.Bytes > s.opts.PerRepoMax {
			oversized = append(oversized, e.Key)
		}
	}
	for _, c := range corrections {
		add(c.Key, Reindexed)
	}
	return results, oversized, nil
}

func (s *Store) maintainOne(ctx context.Context, key string, r *Maintained, dryRun bool) error {
	lease, err := s.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	defer lease.Release()
	if !lease.Exists() {
		return nil
	}
	_, remote, err := readLabel(lease.Path())
	if errors.Is(err, statedb.ErrNewer) {
		return err
	}
	if err != nil || remote.key() != key {
		r.Damage = labelFile + " does not say which repository this is"
		r.Actions = append(r.Actions, Removed)
		if dryRun {
			return nil
		}
		return lease.Evict(ctx)
	}
	m := &Mirror{s: s, lease: lease, remote: remote}
	m.reload()
	if dryRun {
		return m.maintain(ctx, r, true)
	}
	return m.writing(ctx, func() error { return m.maintain(ctx, r, false) })
}

func (m *Mirror) maintain(ctx context.Context, r *Maintained, dryRun bool) error {
	progress.Sayf(ctx, "check %s", m.remote)
	damage, err := m.findDamage(ctx)
	if err != nil {
		return err
	}
	if damage != "" {
		r.Damage = damage
		return m.heal(ctx, r, dryRun)
	}
	// A mirror that could not be refreshed is still worth repacking.
	changed, refreshErr := m.catchUp(ctx, dryRun)
	if changed {
		r.Actions = append(r.Actions, Refreshed)
	}
	if !m.lease.Exists() {
		r.Actions = append(r.Actions, Evicted)
		return refreshErr
	}
	packs, _ := fs.Glob(os.DirFS(m.lease.Path()), "objects/pack/*.pack") // the pattern is well formed
	if !changed && len(packs) <= 1 {
		return refreshErr
	}
	repacked, repackErr := m.repack(ctx, dryRun)
	if repacked {
		r.Actions = append(r.Actions, Repacked)
	}
	return errors.Join(refreshErr, repackErr)
}

// catchUp refreshes a complete mirror, and reports whether it changed or, in a dry run, would.
func (m *Mirror) catchUp(ctx context.Context, dryRun bool) (changed bool, err error) {
	switch {
	case !m.complete:
		// A mirror of single commits has nothing that can change upstream.
		return false, nil
	case dryRun:
		return m.isStale(ctx)
	default:
		return m.refresh(ctx)
	}
}
