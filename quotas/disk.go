package quotas

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"genie/quotas/statedb"
)

const block = 4096

// Cost is what a file of this length, or a folder or link (length 0), is
// charged: whole blocks, so that a million empty files are not free.
func Cost(length int64) int64 { return max((length+block-1)/block, 1) * block }

// Measure is the cost of a folder and all in it. Files may come and go meanwhile.
func Measure(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		var length int64
		if err == nil && d.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = d.Info(); err == nil {
				length = info.Size()
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		total += Cost(length)
		return err
	})
	return total, err
}

// Sync puts all that was written to the draft on the disk, so that a power cut
// cannot publish half of it. It is one call however many files there are.
func (d *Draft) Sync() error {
	f, err := os.Open(d.Path())
	if err != nil {
		return err
	}
	defer f.Close()
	if err := unix.Syncfs(int(f.Fd())); err != nil {
		return fmt.Errorf("sync %s: %w", d.Path(), err)
	}
	return nil
}

func (b *Budget) remeasure(ctx context.Context, key string) error {
	size, err := Measure(b.Path(key))
	if err != nil {
		return err
	}
	_, err = b.db.ExecContext(ctx, "UPDATE entries SET bytes = ? WHERE key = ?", size, key)
	return err
}

// Correction is a difference between the index and the disk. A size of 0 means absent.
type Correction struct {
	Key           string
	Indexed, Real int64
}

// Reconcile brings the index into line with the disk. Entries in use are left for another time.
func (b *Budget) Reconcile(ctx context.Context, dryRun bool) (corrections []Correction, err error) {
	keys, err := statedb.Column[string](ctx, b.db, "SELECT key FROM entries")
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(b.Path(""))
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		keys = append(keys, folder.Name())
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		c, err := b.reconcile(ctx, key, dryRun)
		if err != nil && !errors.Is(err, ErrInUse) {
			return corrections, err
		}
		if err == nil && c.Indexed != c.Real {
			corrections = append(corrections, c)
		}
	}
	return corrections, nil
}

func (b *Budget) reconcile(ctx context.Context, key string, dryRun bool) (Correction, error) {
	l, err := b.Hold(ctx, key)
	if err != nil {
		return Correction{}, err
	}
	defer l.Release()
	// The first look shuts nobody out; the second, which is acted on, does.
	c, err := b.compare(ctx, key)
	if err != nil || c.Indexed == c.Real || dryRun {
		return c, err
	}
	err = l.alone(func() error {
		switch c, err = b.compare(ctx, key); {
		case err != nil:
			return err
		case c.Real == 0:
			return b.remove(ctx, key)
		case c.Indexed == 0:
			return statedb.Update(ctx, b.db, func(tx *sql.Tx) error { return insert(ctx, tx, key, c.Real) })
		default:
			return b.remeasure(ctx, key)
		}
	})
	return c, err
}

func (b *Budget) compare(ctx context.Context, key string) (Correction, error) {
	e, err := b.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return Correction{}, err
	}
	size, err := Measure(b.Path(key))
	return Correction{key, e.Bytes, size}, err
}
