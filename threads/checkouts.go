package threads

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"

	"genie/internal/fault"
	"genie/internal/realpath"
	"genie/quotas"
	"genie/quotas/statedb"
)

func hashOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// CheckoutsDir is the folder of the thread's own checkouts. It may not exist.
func (s *Store) CheckoutsDir(id string) string {
	return filepath.Join(s.opts.Dir, "checkouts", hashOf(id))
}

// Checkout is a clone that root may edit.
type Checkout struct {
	WorktreeSubdir string `json:"worktreeSubdir"`
	Rev            string `json:"rev"`
	Path           string `json:"path"`
}

// Commit is a fetched commit that is ready to be cloned.
type Commit struct {
	ID    string
	Bytes int64 // about what a clone takes on the disk
	// CloneTo makes dir a git checkout of it, whole or not at all.
	CloneTo func(dir string) error
}

// Fetcher brings a commit, and calls add while it holds it.
type Fetcher func(ctx context.Context, add func(Commit) error) error

const maxCheckoutNameBytes = 100

// Clone adds a checkout to a thread's files, in its turn and within the quotas.
// fetch is called only once the name is known to be free.
func (s *Store) Clone(ctx context.Context, id string, sender Tier, name string, fetch Fetcher) (Checkout, error) {
	if name == "" || len(name) > maxCheckoutNameBytes || strings.ContainsAny(name, "/\x00") || name[0] == '.' {
		return Checkout{}, fault.BadRequest.Errorf(
			"subdir must be one name of at most %d bytes that does not start with a dot", maxCheckoutNameBytes)
	}
	dir, err := filepath.Abs(filepath.Join(s.CheckoutsDir(id), name))
	if err != nil {
		return Checkout{}, err
	}
	checkout := Checkout{WorktreeSubdir: name, Path: dir}
	err = s.inTurn(ctx, id, sender, s.update, func(ctx context.Context) error {
		if _, err := os.Lstat(dir); err == nil {
			return fault.BadRequest.Errorf(
				"the checkout %q: %w; evaluate it as it is, or give another subdir", name, fs.ErrExist)
		}
		return fetch(ctx, func(commit Commit) error {
			checkout.Rev = commit.ID
			return s.grow(ctx, id, commit.Bytes, func(*os.Root) error { return commit.CloneTo(dir) })
		})
	})
	return checkout, err
}

// Locate returns the real paths of a thread's checkouts, and of a folder that must be within them.
func (s *Store) Locate(id, folder string) (checkouts, dir string, err error) {
	absent := fault.BadRequest.Errorf("the thread's checkouts have no folder %q", folder)
	checkouts, err = realpath.Of(s.CheckoutsDir(id))
	if err != nil {
		return "", "", absent
	}
	dir, err = filepath.EvalSymlinks(filepath.Join(checkouts, folder))
	if err != nil || !strings.HasPrefix(dir+"/", checkouts+"/") {
		return "", "", absent
	}
	return checkouts, dir, nil
}

// grow lets write add about so many bytes to a thread's checkouts, if the quotas
// allow. Nothing is evicted to make room, since a checkout may hold edits.
func (s *Store) grow(ctx context.Context, id string, extra int64, write func(*os.Root) error) error {
	if err := os.MkdirAll(s.CheckoutsDir(id), 0o700); err != nil {
		return err
	}
	if err := s.charge(ctx, id, extra); err != nil {
		return err
	}
	checkouts, err := os.OpenRoot(s.CheckoutsDir(id))
	if err != nil {
		return err
	}
	defer checkouts.Close()
	writeErr := write(checkouts)
	// The estimate gives way to the real size, even after a failure.
	return errors.Join(writeErr, s.remeasure(ctx, id))
}

// charge measures afresh, since root may have written there by itself.
func (s *Store) charge(ctx context.Context, id string, extra int64) error {
	size, err := quotas.Measure(s.CheckoutsDir(id))
	if err != nil {
		return err
	}
	size += extra
	return s.update(ctx, statedb.Cache, func(tx *sql.Tx) error {
		if err := s.checkRoom(ctx, tx, id, size); err != nil {
			return err
		}
		return setCheckoutBytes(ctx, tx, id, size)
	})
}

// remeasure records what the checkouts take after a change, even one that was cancelled.
func (s *Store) remeasure(ctx context.Context, id string) error {
	ctx = context.WithoutCancel(ctx)
	size, err := quotas.Measure(s.CheckoutsDir(id))
	if err != nil {
		return err
	}
	return s.updateEvenIfFull(ctx, statedb.Cache, func(tx *sql.Tx) error { return setCheckoutBytes(ctx, tx, id, size) })
}

func setCheckoutBytes(ctx context.Context, tx *sql.Tx, id string, size int64) error {
	_, err := tx.ExecContext(ctx, "UPDATE threads SET checkouts = ? WHERE id = ?", size, id)
	return err
}

func (s *Store) checkRoom(ctx context.Context, tx *sql.Tx, id string, size int64) error {
	const othersBytes = "SELECT coalesce(sum(checkouts), 0) FROM threads WHERE checkouts > 0 AND id != ?"
	var others int64
	if err := tx.QueryRowContext(ctx, othersBytes, id).Scan(&others); err != nil {
		return err
	}
	switch {
	case size > s.opts.CheckoutsMax:
		return fault.Limit.Errorf("the thread's checkouts would take more than %s; "+
			"remove one, or raise threads.checkoutsMax", humanize.IBytes(uint64(s.opts.CheckoutsMax)))
	case size+others > s.opts.CheckoutsTotalMax:
		return fault.Limit.Errorf("all threads' checkouts would take more than %s; "+
			"wait until some are collected, or raise threads.checkoutsTotalMax",
			humanize.IBytes(uint64(s.opts.CheckoutsTotalMax)))
	}
	return nil
}
