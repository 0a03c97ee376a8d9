package mirrors

import (
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // git's own checksum, against damage rather than forgery
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"genie/quotas"
)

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

// verifyTrailer checks the checksum that ends a pack or its index.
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
	if err != nil {
		return err
	}
	if !bytes.Equal(trailer, sum.Sum(nil)) {
		return errors.New("wrong checksum")
	}
	return nil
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
		return nil
	}
	if ctx.Err() != nil {
		return err
	}
	if evictErr := m.lease.Evict(ctx); evictErr == nil {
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
