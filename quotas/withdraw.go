package quotas

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"os"
	"slices"

	"genie/quotas/statedb"
)

// Keys lists the entries that are in the index, on the disk, or both.
func (b *Budget) Keys(ctx context.Context) ([]string, error) {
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
	return slices.Compact(keys), nil
}

// WithdrawIf asks whether the entry is damaged, if it is in the index or on the disk, and never while it
// is being published. If so, it frees the key even though other leases hold it, and returns the entry's
// files as a draft, so that those who have them open can finish. Otherwise the draft is nil.
// A row that a crash left without its folder is no damage, and is left to [Budget.Reconcile].
func (l *Lease) WithdrawIf(ctx context.Context, damaged func() (bool, error)) (*Draft, error) {
	unlock, err := l.b.Exclude(ctx, "publish "+l.key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	entry, err := l.b.Get(ctx, l.key)
	indexed := !errors.Is(err, ErrNotFound)
	if indexed && err != nil {
		return nil, err
	}
	moving, err := l.b.isMoving(ctx, l.key)
	if err != nil {
		return nil, err
	}
	expectsFolder := indexed && !moving
	if !expectsFolder && !l.Exists() {
		return nil, nil
	}
	if yes, err := damaged(); !yes || err != nil {
		return nil, err
	}
	d, err := l.b.claimDraft(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.take(ctx, l, entry.Bytes); err != nil {
		d.Discard()
		return nil, err
	}
	return d, nil
}

// take moves the lease's entry, and its charge, to the draft. Its family, if it has one, keeps that charge too
// until it is reconciled, since damaged files no longer say what they were charged.
func (d *Draft) take(ctx context.Context, l *Lease, size int64) error {
	err := statedb.Update(ctx, d.b.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "INSERT INTO drafts VALUES (?, ?)", d.name, size); err != nil {
			return err
		}
		return joinFamily(ctx, tx, d.name, l.key)
	})
	if err != nil {
		return err
	}
	if err := os.Rename(l.Path(), d.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.b.remove(ctx, l.key)
}

// AwaitOthers waits for a moment at which no other lease holds the key.
func (l *Lease) AwaitOthers(ctx context.Context) error {
	offset := entryOffset(l.key)
	return poll(ctx, func() (bool, error) {
		_, held, err := l.lock.find(offset, offset+1)
		return !held, err
	})
}
