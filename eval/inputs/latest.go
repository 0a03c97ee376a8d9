package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// freshTime is how long an unlocked download is used without asking its server. It is Nix's tarball-ttl.
const freshTime = time.Hour

// Download is what Nix writes in a lock file for a URL, beside the tree's hash. It leaves out a zero.
type Download struct {
	URL                    string // the server's immutable one, if it names one
	Rev                    string
	RevCount, LastModified int64
}

// latest is what a URL last gave.
type latest struct {
	Tree     record
	Download Download
	ETag     string
	Checked  time.Time
}

func (l *latest) fresh() bool {
	age := time.Since(l.Checked)
	return age >= 0 && age < freshTime
}

// Latest prepares what a URL gives today, as a tarball or else as a file. The URL is an input's url
// attribute, and is asked for as it stands. For an hour the server is not asked again, and after
// that only whether its ETag has changed.
func (s *Store) Latest(ctx context.Context, rawURL string, unpack bool) (*Tree, Download, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, Download{}, err
	}
	r := resource{u, unpack}
	name := fmt.Sprintf("latest %s %s", r.kind(), rawURL)
	if s.atHand {
		return s.latestAtHand(ctx, name)
	}
	unlock, err := s.budget.Exclude(ctx, name)
	if err != nil {
		return nil, Download{}, err
	}
	defer unlock()
	old, known, err := s.recallLatest(ctx, name)
	if err != nil {
		return nil, Download{}, err
	}
	if known.fresh() {
		return old, known.Download, nil
	}
	got := download{resource: r, etag: known.ETag}
	t, err := s.unlessTooLarge(ctx, name, func() (*Tree, error) { return s.download(ctx, &got) })
	if errors.Is(err, errUnchanged) {
		return s.keepLatest(ctx, name, r, old, known.Download, known.ETag)
	}
	if old != nil {
		old.Release()
	}
	if err != nil {
		return nil, Download{}, err
	}
	d := Download{URL: rawURL, LastModified: got.newest}
	if unpack && got.immutable != "" {
		d, err = parseImmutable(got.immutable, got.newest)
	}
	if err != nil {
		t.Release()
		return nil, Download{}, err
	}
	return s.keepLatest(ctx, name, r, t, d, got.etag)
}

func (s *Store) latestAtHand(ctx context.Context, name string) (*Tree, Download, error) {
	t, known, err := s.recallLatest(ctx, name)
	if known.fresh() {
		return t, known.Download, nil
	}
	if t != nil {
		t.Release()
	}
	return nil, Download{}, cmp.Or(err, ErrNotAtHand)
}

// recallLatest returns no tree and an empty note unless the store has both.
func (s *Store) recallLatest(ctx context.Context, name string) (*Tree, *latest, error) {
	known, err := readNote[latest](ctx, s, name)
	if known == nil || known.Download.URL == "" {
		return nil, &latest{}, err
	}
	t, err := s.hold(ctx, known.Tree)
	if t == nil {
		return nil, &latest{}, err
	}
	return t, known, nil
}

// keepLatest notes what the resource has just given, so that a lock made of it needs no download either.
func (s *Store) keepLatest(
	ctx context.Context, name string, r resource, t *Tree, d Download, etag string,
) (*Tree, Download, error) {
	notes := map[string]string{
		name:             noteOf(&latest{t.record, d, etag, time.Now()}),
		r.origin(t.Hash): noteOf(&t.record),
	}
	// A server may speak for its own URLs alone.
	if u, err := parseURL(d.URL); err == nil && u.Scheme == r.url.Scheme && u.Host == r.url.Host {
		notes[resource{u, r.unpack}.origin(t.Hash)] = noteOf(&t.record)
	}
	for name, note := range notes {
		if err := s.budget.Attach(ctx, t.lease.Key(), name, note); err != nil {
			t.Release()
			return nil, Download{}, explainFull(err)
		}
	}
	return t, d, nil
}
