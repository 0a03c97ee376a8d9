package inputs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
)

// Tarball prepares a tar or zip archive, downloaded through the egress policy, that has the wanted hash.
func (s *Store) Tarball(ctx context.Context, rawURL string, want nix.Hash) (*Tree, error) {
	return s.locked(ctx, rawURL, true, want)
}

// File prepares a download that is not unpacked, and has the wanted hash. The tree is a regular file.
func (s *Store) File(ctx context.Context, rawURL string, want nix.Hash) (*Tree, error) {
	return s.locked(ctx, rawURL, false, want)
}

// resource is something to download.
type resource struct {
	url    *url.URL
	unpack bool
}

// kind is the input's type in a lock file.
func (r resource) kind() string {
	if r.unpack {
		return "tarball"
	}
	return "file"
}

func (r resource) origin(hash nix.Hash) string { return fmt.Sprintf("%s %s %s", r.kind(), r.url, hash) }

func (s *Store) locked(ctx context.Context, rawURL string, unpack bool, want nix.Hash) (*Tree, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	r := resource{u, unpack}
	return s.once(ctx, r.origin(want), func() (*Tree, error) {
		d := download{resource: r, reading: reading{want: &want}}
		t, err := s.download(ctx, &d)
		if !errors.Is(err, ErrMismatch) || !d.repeats {
			return t, err
		}
		// This is too rare to keep a copy of every download for.
		t, otherErr := s.download(ctx, &download{resource: r, reading: reading{want: &want, inOrder: true}})
		if errors.Is(otherErr, ErrMismatch) || fault.KindOf(otherErr) == fault.BadRequest {
			return nil, err
		}
		return t, otherErr
	})
}

// download is one attempt to fetch a resource. It is filled in with what the attempt finds.
type download struct {
	resource
	reading
	etag      string // if it is set beforehand and still holds, the attempt ends in errUnchanged
	immutable string
}

func (s *Store) download(ctx context.Context, d *download) (*Tree, error) {
	shown := withoutQuery(d.url)
	t, err := s.receive(ctx, d)
	if errors.Is(err, errUnchanged) {
		s.opts.Audit.Note(ctx, audit.Fetch, shown, audit.Outcome(nil), "an unchanged "+d.kind())
		return nil, err
	}
	s.opts.Audit.Note(ctx, audit.Fetch, shown, audit.Outcome(err), "a "+d.kind())
	if err != nil {
		return nil, fmt.Errorf("download %.200s: %w", shown, err)
	}
	return t, nil
}

func (s *Store) receive(ctx context.Context, d *download) (*Tree, error) {
	resp, err := s.get(ctx, d.url, d.etag)
	if err != nil {
		return nil, err
	}
	defer resp.body.Close()
	d.etag, d.immutable = resp.etag, resp.immutable
	d.namedZip = strings.HasSuffix(strings.ToLower(d.url.Path), ".zip")
	return s.build(ctx, withoutQuery(d.url), d.want, func(u *unpacker) error {
		body, err := decode(bounded(ctx, resp.body, u.meter), resp.encoding)
		if err != nil {
			return err
		}
		if !d.unpack {
			return u.loneFile(body)
		}
		nearest, err := s.nearestTarball(ctx, d.resource)
		if err != nil {
			return err
		}
		if err := u.shareWith(ctx, nearest); err != nil {
			return err
		}
		u.wrapped = true
		return u.archive(ctx, body, &d.reading)
	})
}

// loneFile makes the tree a regular file.
func (u *unpacker) loneFile(content io.Reader) error {
	const name = "file"
	if err := u.streamed(name, content); err != nil {
		return err
	}
	return u.promote(name)
}

// streamed adds a file whose size is not known beforehand to the tree's top.
func (u *unpacker) streamed(name string, content io.Reader) error {
	f, err := os.OpenFile(filepath.Join(u.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	size, err := u.spool(f, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	u.spooled = 0
	return u.admit(name, size)
}

// spool copies a stream to a file in the draft, taking room from the quota before each write.
func (u *unpacker) spool(to io.Writer, from io.Reader) (size int64, err error) {
	for {
		n, readErr := from.Read(u.buf)
		size += int64(n)
		u.spooled = quotas.Cost(size)
		if u.meter.bytes+u.spooled > u.meter.maxBytes {
			return 0, u.meter.tooManyBytes()
		}
		if err := u.charge(); err != nil {
			return 0, err
		}
		if _, err := to.Write(u.buf[:n]); err != nil {
			return 0, err
		}
		if errors.Is(readErr, io.EOF) {
			return size, nil
		}
		if readErr != nil {
			return 0, readErr
		}
	}
}
