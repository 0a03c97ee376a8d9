package inputs

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/therootcompany/xz"

	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/fault"
	"genie/internal/progress"
	"genie/mirrors"
)

const (
	// maxWindow bounds a decompressor's memory. It is what `xz -9` needs.
	maxWindow = 64 << 20
	// maxURLBytes leaves room for a signed query.
	maxURLBytes = 4096
)

// Tarball prepares a tar archive, downloaded through the egress policy, that has the wanted hash.
func (s *Store) Tarball(ctx context.Context, rawURL string, want nix.Hash) (*Tree, error) {
	u, err := url.Parse(rawURL)
	if err != nil || len(rawURL) > maxURLBytes || u.User != nil || (u.Scheme != "https" && u.Scheme != "http") {
		return nil, fault.BadRequest.Errorf(
			"%.200q is not an https or http URL without credentials", mirrors.Redact(rawURL))
	}
	return s.once(ctx, fmt.Sprintf("tarball %s %s", u, want), func() (*Tree, error) {
		t, err := s.download(ctx, u, want)
		// The query is left out, since it may be a signature.
		s.opts.Audit.Note(ctx, audit.Fetch, u.Scheme+"://"+u.Host+u.EscapedPath(), audit.Outcome(err), "a tarball")
		return t, err
	})
}

func (s *Store) download(ctx context.Context, u *url.URL, want nix.Hash) (*Tree, error) {
	progress.Sayf(ctx, "download %s", u)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	client := http.Client{Transport: s.opts.Egress.NewSession()}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("download %s: HTTP status %d", u, resp.StatusCode)
	}
	return s.build(ctx, u.String(), &want, func(unpack *unpacker) error {
		stream, err := decompress(io.LimitReader(resp.Body, s.maxTreeBytes()))
		if err != nil {
			return err
		}
		defer stream.Close()
		// Headers alone, which create nothing, could otherwise inflate for ever.
		if err := unpack.addAll(tar.NewReader(io.LimitReader(stream, 2*s.maxTreeBytes()))); err != nil {
			return err
		}
		return unpack.stripTop()
	})
}

// decompress goes by the content, as Nix does.
func decompress(r io.Reader) (io.ReadCloser, error) {
	stream := bufio.NewReaderSize(r, 64<<10)
	magic, _ := stream.Peek(6) // a short stream fails as tar
	starts := func(s string) bool { return bytes.HasPrefix(magic, []byte(s)) }
	switch {
	case starts("\x1f\x8b"):
		return gzip.NewReader(stream)
	case starts("\xfd7zXZ\x00"):
		r, err := xz.NewReader(stream, maxWindow)
		return io.NopCloser(r), err
	case starts("\x28\xb5\x2f\xfd"):
		r, err := zstd.NewReader(stream, zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return r.IOReadCloser(), nil
	case starts("BZh"):
		return io.NopCloser(bzip2.NewReader(stream)), nil
	case starts("PK\x03\x04"):
		return nil, errors.New("a zip file is left for Nix to unpack")
	}
	return io.NopCloser(stream), nil
}
