package quotas

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

const block = 4096

// Cost is what a file of this length, or a folder or link (length 0), is
// charged: whole blocks, so that a million empty files are not free.
func Cost(length int64) int64 { return max((length+block-1)/block, 1) * block }

// Measure is the cost of a folder and all in it. Files may come and go meanwhile.
func Measure(dir string) (total int64, err error) {
	return measure(dir, func(*syscall.Stat_t) bool { return true })
}

// measure leaves out the regular files that do not count.
func measure(dir string, counts func(*syscall.Stat_t) bool) (total int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		var cost int64
		if err == nil {
			cost, err = costOf(d, counts)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		total += cost
		return err
	})
	return total, err
}

func costOf(d fs.DirEntry, counts func(*syscall.Stat_t) bool) (int64, error) {
	if !d.Type().IsRegular() {
		return Cost(0), nil
	}
	info, err := d.Info()
	if err != nil {
		return 0, err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); ok && !counts(st) {
		return 0, nil
	}
	return Cost(info.Size()), nil
}

// linkCount is how often each file with several links has been met, by its inode.
type linkCount map[uint64]uint32

// isFirst counts a link, and reports whether the file is met for the first time.
func (c linkCount) isFirst(st *syscall.Stat_t) bool {
	// Its other links may have gone since it was met.
	if st.Nlink <= 1 && c[st.Ino] == 0 {
		return true
	}
	c[st.Ino]++
	return c[st.Ino] == 1
}

// isLast counts a link, and reports whether the file has no others than those that have been met.
func (c linkCount) isLast(st *syscall.Stat_t) bool {
	if st.Nlink <= 1 {
		return true
	}
	c[st.Ino]++
	return c[st.Ino] == uint32(st.Nlink)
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
