package mirrors

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"genie/internal/fault"
	"genie/quotas"
)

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
	info := Info{URL: l.URL, Path: dir, Bytes: e.Bytes, LastUsed: e.LastUsed, Complete: l.Complete}
	return info, !errors.Is(err, fs.ErrNotExist)
}

// List describes the store.
func (s *Store) List(ctx context.Context) (Listing, error) {
	entries, err := s.budget.List(ctx)
	if err != nil {
		return Listing{}, err
	}
	use, err := s.budget.Use(ctx)
	if err != nil {
		return Listing{}, err
	}
	list := Listing{
		Mirrors:       []Info{},
		TotalBytes:    use.Bytes,
		InFlightBytes: use.InFlight,
		TotalMax:      use.Max,
		PerRepoMax:    s.opts.PerRepoMax,
	}
	for _, e := range entries {
		if info, onDisk := s.info(e); onDisk {
			list.Mirrors = append(list.Mirrors, info)
		}
	}
	return list, nil
}

// Use is how much of the quota is taken.
func (s *Store) Use(ctx context.Context) (quotas.Use, error) { return s.budget.Use(ctx) }

// Lookup describes one mirror.
func (s *Store) Lookup(ctx context.Context, r Remote) (Info, error) {
	e, err := s.budget.Get(ctx, r.key())
	if errors.Is(err, quotas.ErrNotFound) {
		return Info{}, noMirror(r)
	}
	if err != nil {
		return Info{}, err
	}
	info, _ := s.info(e)
	return info, nil
}

func noMirror(r Remote) error {
	return fault.BadRequest.Errorf("there is no mirror of %s; `genie-worker mirrors list` shows those there are", r)
}
