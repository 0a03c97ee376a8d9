package quotas

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const block = 4096

// Cost is what a file of this length, or a folder or link (length 0), is
// charged: whole blocks, so that a million empty files are not free.
func Cost(length int64) int64 { return max((length+block-1)/block, 1) * block }

// Measure is the cost of a folder and all in it. Files may come and go meanwhile.
func Measure(dir string) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		var length int64
		if err == nil {
			length, err = lengthOf(d)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		total += Cost(length)
		return err
	})
	return total, err
}

// lengthOf is 0 for anything but a regular file.
func lengthOf(d fs.DirEntry) (int64, error) {
	if !d.Type().IsRegular() {
		return 0, nil
	}
	info, err := d.Info()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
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
