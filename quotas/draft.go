package quotas

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"genie/quotas/statedb"
)

// Draft is a folder being written. It must be discarded, even after it was published.
type Draft struct {
	b     *Budget
	name  string
	lock  lockFile
	bytes int64
}

// NewDraft makes an empty folder, charged nothing yet.
func (b *Budget) NewDraft(ctx context.Context) (*Draft, error) {
	d, err := b.claimDraft(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(d.Path(), 0o755); err != nil {
		d.lock.close()
		return nil, err
	}
	return d, nil
}

func (b *Budget) claimDraft(ctx context.Context) (*Draft, error) {
	name := rand.Text()
	lock, err := b.acquire(ctx, unix.F_WRLCK, draftOffset(name))
	return &Draft{b: b, name: name, lock: lock}, err
}

// Path is the draft's folder.
func (d *Draft) Path() string { return d.b.draftPath(d.name) }

// Grow raises the draft's charge to size, evicting entries to make room. If
// that would not be enough, it evicts nothing and returns a [*FullError].
func (d *Draft) Grow(ctx context.Context, size int64) error {
	if size <= d.bytes {
		return nil
	}
	unlock, err := d.b.Exclude(ctx, spaceMutex)
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.b.makeRoom(ctx, size-d.bytes); err != nil {
		return err
	}
	if _, err := d.b.db.ExecContext(ctx, "INSERT OR REPLACE INTO drafts VALUES (?, ?)", d.name, size); err != nil {
		return err
	}
	d.bytes = size
	return nil
}

// Reserve is Grow for a writer that calls it often. It takes a little extra
// while that evicts nothing, so that most calls cost nothing.
func (d *Draft) Reserve(ctx context.Context, size int64) error {
	if size <= d.bytes {
		return nil
	}
	u, err := d.b.Use(ctx)
	if err != nil {
		return err
	}
	const (
		maxExtra      = 8 << 20
		spareFraction = 8 // of what is spare, so that other writers find room too
		quotaFraction = 1024
	)
	spare := u.Max - u.Bytes - (size - d.bytes)
	if spare > 0 {
		return d.Grow(ctx, size+min(spare/spareFraction, maxExtra))
	}
	// Evictions are needed anyway; a little more spares doing them file by file.
	if err := d.Grow(ctx, size+u.Max/quotaFraction); err == nil {
		return nil
	}
	return d.Grow(ctx, size)
}

// Publish makes the draft, of the given size, the lease's entry and the most
// recently used. An entry that exists already is taken to be the same, and kept.
func (d *Draft) Publish(ctx context.Context, l *Lease, size int64) error {
	if err := d.Grow(ctx, size); err != nil {
		return err
	}
	unlock, err := d.b.Exclude(ctx, "publish "+l.key)
	if err != nil {
		return err
	}
	defer unlock()
	if l.Exists() {
		if kept, err := d.yieldIfShared(ctx, l); kept || err != nil {
			return err
		}
	}
	err = d.transfer(ctx, func(tx *sql.Tx) error {
		if err := disown(ctx, tx, l.key); err != nil {
			return err
		}
		if err := insert(ctx, tx, l.key, size); err != nil {
			return err
		}
		if err := joinFamily(ctx, tx, l.key, d.name); err != nil {
			return err
		}
		return markMoving(ctx, tx, l.key)
	})
	if err != nil {
		return err
	}
	if !l.Exists() {
		if err := os.Rename(d.Path(), l.Path()); err != nil {
			return err
		}
	}
	d.b.unmarkMoving(ctx, l.key)
	return nil
}

// yieldIfShared leaves an entry its own charge if either it or the draft shares files, since their sizes then differ.
func (d *Draft) yieldIfShared(ctx context.Context, l *Lease) (yielded bool, err error) {
	ours, oursErr := familyOf(ctx, d.b.db, d.name)
	theirs, theirsErr := familyOf(ctx, d.b.db, l.key)
	if err := errors.Join(oursErr, theirsErr); err != nil || (ours.name == "" && theirs.name == "") {
		return false, err
	}
	e, err := d.b.Get(ctx, l.key)
	if errors.Is(err, ErrNotFound) {
		e.Bytes, err = measure(l.Path(), linkCount{}.isFirst)
	}
	if err != nil {
		return false, err
	}
	return true, statedb.Update(ctx, d.b.db, func(tx *sql.Tx) error { return insert(ctx, tx, l.key, e.Bytes) })
}

// insert indexes an entry as the most recently used. A row that is there already is
// updated, not replaced, so that it keeps its notes.
func insert(ctx context.Context, tx *sql.Tx, key string, size int64) error {
	_, err := tx.ExecContext(ctx,
		"INSERT INTO entries VALUES (?1, ?2, 0, 0) ON CONFLICT DO UPDATE SET bytes = ?2", key, size)
	if err != nil {
		return err
	}
	return touch(ctx, tx, key)
}

// Merge lets move take files from the draft into the lease's entry, which keeps its recency.
func (d *Draft) Merge(ctx context.Context, l *Lease, move func() error) error {
	size, err := Measure(d.Path())
	if err != nil {
		return err
	}
	if err := d.Grow(ctx, size); err != nil {
		return err
	}
	err = d.transfer(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE entries SET bytes = bytes + ? WHERE key = ?", size, l.key)
		return err
	})
	if err != nil {
		return err
	}
	if err := move(); err != nil {
		return err
	}
	if err := os.RemoveAll(d.Path()); err != nil {
		return err
	}
	return d.b.remeasure(context.WithoutCancel(ctx), l.key)
}

// Replace swaps the draft for the lease's entry, which keeps its recency. It
// returns [ErrInUse] if another lease holds the entry.
func (d *Draft) Replace(ctx context.Context, l *Lease) error {
	return l.alone(func() error {
		return d.Merge(ctx, l, func() error {
			return unix.Renameat2(unix.AT_FDCWD, d.Path(), unix.AT_FDCWD, l.Path(), unix.RENAME_EXCHANGE)
		})
	})
}

// transfer moves the draft's charge to an entry before the files follow.
func (d *Draft) transfer(ctx context.Context, charge func(*sql.Tx) error) error {
	return statedb.Update(ctx, d.b.db, func(tx *sql.Tx) error {
		if err := charge(tx); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "DELETE FROM drafts WHERE name = ?", d.name)
		return err
	})
}

// Discard removes whatever is left of the draft. What it cannot remove is left to the next sweep.
func (d *Draft) Discard() {
	_ = d.b.removeDraft(context.Background(), d.name)
	d.lock.close()
}

func (b *Budget) removeDraft(ctx context.Context, name string) error {
	if err := os.RemoveAll(b.draftPath(name)); err != nil {
		return err
	}
	return b.evenIfFull(ctx, func() error {
		_, err := b.db.ExecContext(ctx, "DELETE FROM drafts WHERE name = ?", name)
		return err
	})
}

// sweep removes the drafts whose writers have died.
func (b *Budget) sweep(ctx context.Context) error {
	names, err := statedb.Column[string](ctx, b.db, "SELECT name FROM drafts")
	if err != nil {
		return err
	}
	folders, err := os.ReadDir(b.draftPath(""))
	if err != nil {
		return err
	}
	for _, folder := range folders {
		names = append(names, folder.Name())
	}
	if len(names) == 0 {
		return nil
	}
	lock, err := b.openLocks()
	if err != nil {
		return err
	}
	defer lock.close()
	for _, name := range names {
		abandoned, lockErr := lock.try(unix.F_WRLCK, draftOffset(name))
		err = errors.Join(err, lockErr)
		if abandoned {
			err = errors.Join(err, b.removeDraft(ctx, name))
		}
	}
	return err
}
