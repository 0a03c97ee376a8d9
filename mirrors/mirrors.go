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
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
	"genie/quotas/statedb"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// Options configure a [Store].
type Options struct {
	Dir          string
	PerRepoMax   int64
	TotalMax     int64
	FetchTimeout time.Duration // for each run of git
	MemoryMax    int64         // likewise
	Rewrite      Rewrites
	Egress       egress.Policy
	Sandbox      *sandbox.Runner
	Audit        *audit.Log
}

// Store is the set of mirrors. Any number of goroutines and processes may share one folder.
type Store struct {
	opts   Options
	budget *quotas.Budget
}

// Open opens or creates a store, and clears what crashed fetches left.
func Open(ctx context.Context, o Options) (*Store, error) {
	budget, err := quotas.OpenBudget(ctx, o.Dir, o.TotalMax)
	if err != nil {
		return nil, err
	}
	budget.Evicting = func(ctx context.Context, key string) {
		l, _, _ := readLabel(budget.Path(key)) // a damaged mirror goes by its key
		o.Audit.Note(ctx, audit.Eviction, cmp.Or(l.URL, key), "evicted", "a mirror")
	}
	return &Store{o, budget}, nil
}

// Close closes the index.
func (s *Store) Close() error { return s.budget.Close() }

// labelFile makes each mirror describe itself, so the index can be rebuilt from the disk.
const labelFile = "genie.json"

type label struct {
	Format int    `json:"format"`
	URL    string `json:"url"`
	// Complete means every branch and tag with its history, not just the commits asked for.
	Complete bool `json:"complete"`
}

const labelFormat = 1

func readLabel(dir string) (label, Remote, error) {
	var l label
	data, err := os.ReadFile(filepath.Join(dir, labelFile))
	if err != nil {
		return l, Remote{}, err
	}
	if err := json.Unmarshal(data, &l); err != nil {
		return l, Remote{}, fmt.Errorf("%s: %w", labelFile, err)
	}
	if l.Format > labelFormat {
		return l, Remote{}, fmt.Errorf("%s: %w", dir, statedb.ErrNewer)
	}
	r, err := parseRemote(l.URL)
	return l, r, err
}

// Mirror is a lease on one repository's mirror, which may be empty so far. It
// is for one goroutine, and must be released.
type Mirror struct {
	s        *Store
	lease    *quotas.Lease
	remote   Remote
	complete bool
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
	m := &Mirror{s: s, lease: lease, remote: r}
	m.reload()
	return m, nil
}

// reload prefers the spelling that has worked before. Without a label the next fetch writes one.
func (m *Mirror) reload() {
	l, r, err := readLabel(m.lease.Path())
	if m.complete = err == nil && l.Complete; err == nil && r.key() == m.remote.key() {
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

// Info describes a mirror.
type Info struct {
	URL      string    `json:"url"` // empty if the mirror is damaged
	Path     string    `json:"path"`
	Bytes    int64     `json:"bytes"`
	LastUsed time.Time `json:"last_used"`
	Complete bool      `json:"complete"`
}

// Listing is the mirrors, the most recently used first, and their quotas.
type Listing struct {
	Mirrors       []Info `json:"mirrors"`
	TotalBytes    int64  `json:"total_bytes"`
	InFlightBytes int64  `json:"in_flight_bytes"`
	TotalMax      int64  `json:"total_max"`
	PerRepoMax    int64  `json:"per_repo_max"`
}

func (s *Store) info(e quotas.Entry) (_ Info, onDisk bool) {
	dir := s.budget.Path(e.Key)
	l, _, _ := readLabel(dir) // maintenance reports a bad label
	_, err := os.Lstat(dir)
	return Info{l.URL, dir, e.Bytes, e.LastUsed, l.Complete}, !errors.Is(err, fs.ErrNotExist)
}

// List describes the store.
func (s *Store) List(ctx context.Context) (Listing, error) {
	entries, err := s.budget.List(ctx)
	if err != nil {
		return Listing{}, err
	}
	use, err := s.budget.Use(ctx)
	list := Listing{[]Info{}, use.Bytes, use.InFlight, use.Max, s.opts.PerRepoMax}
	for _, e := range entries {
		if info, onDisk := s.info(e); onDisk {
			list.Mirrors = append(list.Mirrors, info)
		}
	}
	return list, err
}

// Use is how much of the quota is taken.
func (s *Store) Use(ctx context.Context) (quotas.Use, error) { return s.budget.Use(ctx) }

// Lookup describes one mirror.
func (s *Store) Lookup(ctx context.Context, r Remote) (Info, error) {
	e, err := s.budget.Get(ctx, r.key())
	if errors.Is(err, quotas.ErrNotFound) {
		return Info{}, noMirror(r)
	}
	info, _ := s.info(e)
	return info, err
}

func noMirror(r Remote) error {
	return fault.BadRequest.Errorf("there is no mirror of %s; `genie-worker mirrors list` shows those there are", r)
}

// Fetch brings every branch and tag of a repository into its mirror.
func (s *Store) Fetch(ctx context.Context, r Remote) (Info, error) {
	m, err := s.Lease(ctx, r)
	if err != nil {
		return Info{}, err
	}
	defer m.Release()
	if err := m.writing(ctx, func() error { _, err := m.refresh(ctx); return err }); err != nil {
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
	switch err := s.budget.Evict(ctx, r.key()); {
	case errors.Is(err, quotas.ErrNotFound): // another process removed it after the lookup
		return Info{}, noMirror(r)
	case errors.Is(err, quotas.ErrInUse):
		return info, fault.Worker.Errorf("the mirror of %s is %w; try again when its fetch or evaluation has ended", r, err)
	default:
		return info, err
	}
}
