package threads

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/google/renameio/v2"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/quotas"
	"genie/quotas/statedb"
)

// MaxFileBytes limits a file that is read or written in a checkout.
const MaxFileBytes = 4 << 20

func hashOf(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id))) }

// CheckoutsDir is the folder of the thread's own checkouts. It may not exist.
func (s *Store) CheckoutsDir(id string) string {
	return filepath.Join(s.opts.Dir, "checkouts", hashOf(id))
}

// GrowCheckouts lets write add about so many bytes to a thread's checkouts, if the
// quotas allow. Nothing is evicted to make room, since a checkout may hold edits.
func (s *Store) GrowCheckouts(ctx context.Context, id string, extra int64, write func(*os.Root) error) error {
	dir := s.CheckoutsDir(id)
	if err := errors.Join(os.MkdirAll(dir, 0o700), s.charge(ctx, id, extra)); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(write(root), s.charge(context.WithoutCancel(ctx), id, 0))
}

// charge measures afresh, since root may have written there by itself.
func (s *Store) charge(ctx context.Context, id string, extra int64) error {
	size, err := quotas.Measure(s.CheckoutsDir(id))
	if size += extra; err != nil {
		return err
	}
	return s.update(ctx, statedb.Cache, func(tx *sql.Tx) error {
		var others int64
		if err := tx.QueryRowContext(ctx, "SELECT coalesce(sum(checkouts), 0) FROM threads WHERE checkouts > 0 AND id != ?", id).Scan(&others); err != nil {
			return err
		}
		switch {
		case extra > 0 && size > s.opts.CheckoutsMax:
			return fault.Limit.Errorf("the thread's checkouts would take more than %s; remove one, or raise threads.checkoutsMax", humanize.IBytes(uint64(s.opts.CheckoutsMax)))
		case extra > 0 && size+others > s.opts.CheckoutsTotalMax:
			return fault.Limit.Errorf("all threads' checkouts would take more than %s; wait until some are collected, or raise threads.checkoutsTotalMax", humanize.IBytes(uint64(s.opts.CheckoutsTotalMax)))
		}
		_, err := tx.ExecContext(ctx, "UPDATE threads SET checkouts = ? WHERE id = ?", size, id)
		return err
	})
}

// badPath blames the caller for a path that is missing, leads out of the checkouts, or is not a file.
func badPath(err error) error {
	if _, ofPath := errors.AsType[*fs.PathError](err); ofPath && !statedb.IsFull(err) {
		return fault.BadRequest.Errorf("in the thread's checkouts: %w", err)
	}
	return err
}

// WriteFile replaces a file in a thread's checkouts, and keeps its mode.
func (s *Store) WriteFile(ctx context.Context, id, name string, data []byte) error {
	return badPath(s.GrowCheckouts(ctx, id, quotas.Cost(int64(len(data))), func(root *os.Root) error {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if info, err := root.Lstat(name); err == nil && info.IsDir() {
			return &fs.PathError{Op: "write", Path: name, Err: syscall.EISDIR}
		}
		return renameio.WriteFile(name, data, 0o644, renameio.WithRoot(root))
	}))
}

// Remove removes a file, a folder or a whole checkout.
func (s *Store) Remove(ctx context.Context, id, name string) error {
	return badPath(s.GrowCheckouts(ctx, id, 0, func(root *os.Root) error { return root.RemoveAll(name) }))
}

// HasFile returns an error unless the name is in a thread's checkouts.
func (s *Store) HasFile(id, name string) error {
	root, err := os.OpenRoot(s.CheckoutsDir(id))
	if err == nil {
		defer root.Close()
		_, err = root.Lstat(name)
	}
	return badPath(err)
}

// ReadFile reads a file in a thread's checkouts.
func (s *Store) ReadFile(id, name string) ([]byte, error) {
	f, err := os.OpenInRoot(s.CheckoutsDir(id), name)
	if err != nil {
		return nil, badPath(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, fault.Limit.Errorf("%.200q: %w", name, &textfile.TooLargeError{Limit: MaxFileBytes})
	}
	return data, badPath(err)
}
