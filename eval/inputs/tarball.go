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
		t, _, err := s.download(ctx, r, &want, "")
		return t, err
	})
}

// received is what a download tells, beside its tree.
type received struct {
	etag, immutable string
	newest          int64 // of an archive's entries
}

// download returns errUnchanged if the resource still has the given ETag.
func (s *Store) download(ctx context.Context, r resource, want *nix.Hash, etag string) (*Tree, received, error) {
	t, got, err := s.receive(ctx, r, want, etag)
	if errors.Is(err, errUnchanged) {
		s.opts.Audit.Note(ctx, audit.Fetch, withoutQuery(r.url), audit.Outcome(nil), "an unchanged "+r.kind())
		return nil, received{}, err
	}
	s.opts.Audit.Note(ctx, audit.Fetch, withoutQuery(r.url), audit.Outcome(err), "a "+r.kind())
	if err != nil {
		return nil, received{}, fmt.Errorf("download %.200s: %w", withoutQuery(r.url), err)
	}
	return t, got, nil
}

func (s *Store) receive(ctx context.Context, r resource, want *nix.Hash, etag string) (*Tree, received, error) {
	resp, err := s.get(ctx, r.url, etag)
	if err != nil {
		return nil, received{}, err
	}
	defer resp.body.Close()
	got := received{etag: resp.etag, immutable: resp.immutable}
	t, err := s.build(ctx, withoutQuery(r.url), want, func(u *unpacker) error {
		body, err := decode(bounded(ctx, resp.body, u.meter), resp.encoding)
		if err != nil {
			return err
		}
		if !r.unpack {
			return u.loneFile(body)
		}
		namedZip := strings.HasSuffix(strings.ToLower(r.url.Path), ".zip")
		got.newest, err = u.archive(ctx, body, namedZip, want)
		return err
	})
	return t, got, err
}

// loneFile makes the tree a regular file, whose size is not known beforehand.
func (u *unpacker) loneFile(content io.Reader) error {
	const name = "file"
	f, err := os.OpenFile(filepath.Join(u.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	size, err := u.spool(f, content)
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	u.spooled = 0
	if err := u.admit(name, size); err != nil {
		return err
	}
	return u.promote(name)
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
		if err := u.reserve(); err != nil {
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
