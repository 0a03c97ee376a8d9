package quotas

import (
	"context"
	"path/filepath"

	"golang.org/x/sys/unix"

	"genie/internal/durable"
)

// Lease keeps one key's entry from being evicted or replaced. The entry need not exist yet.
type Lease struct {
	b    *Budget
	key  string
	lock lockFile
}

func (b *Budget) openLocks() (lockFile, error) { return openLockFile(filepath.Join(b.dir, "locks")) }

func entryOffset(key string) int64  { return offsetOf("entry " + key) }
func draftOffset(name string) int64 { return offsetOf("draft " + name) }

func (b *Budget) acquire(ctx context.Context, kind int16, offset int64) (lockFile, error) {
	lock, err := b.openLocks()
	if err != nil {
		return lockFile{}, err
	}
	if err := lock.wait(ctx, kind, offset); err != nil {
		lock.close()
		return lockFile{}, err
	}
	return lock, nil
}

// Hold leases a key. It does not count as use; [Budget.Touch] does.
func (b *Budget) Hold(ctx context.Context, key string) (*Lease, error) {
	lock, err := b.acquire(ctx, unix.F_RDLCK, entryOffset(key))
	if err != nil {
		return nil, err
	}
	return &Lease{b: b, key: key, lock: lock}, nil
}

// Exclude takes a mutex by name, so that work which many ask for at once is done once.
func (b *Budget) Exclude(ctx context.Context, name string) (unlock func(), err error) {
	lock, err := b.acquire(ctx, unix.F_WRLCK, offsetOf("mutex "+name))
	return lock.close, err
}

// Key is the leased key.
func (l *Lease) Key() string { return l.key }

// Path is the entry's folder.
func (l *Lease) Path() string { return l.b.Path(l.key) }

// Exists reports whether the entry is there.
func (l *Lease) Exists() bool { return l.b.exists(l.key) }

// Release ends the lease.
func (l *Lease) Release() { l.lock.close() }

// alone runs f with every other lease shut out, or returns [ErrInUse].
func (l *Lease) alone(f func() error) error {
	ok, err := l.lock.try(unix.F_WRLCK, entryOffset(l.key))
	if err != nil {
		return err
	}
	if !ok {
		return ErrInUse
	}
	defer l.lock.try(unix.F_RDLCK, entryOffset(l.key)) //nolint:errcheck // weakening one's own lock cannot conflict
	return f()
}

// Evict removes the entry unless another lease holds it.
func (l *Lease) Evict(ctx context.Context) error {
	return l.alone(func() error { return l.b.remove(ctx, l.key) })
}

// Reopen makes the entry a draft again, so that the next can be made of it, and returns what that is charged.
// Its files may be removed, but not written: one with other links frees nothing. The entry's notes go.
// The error is [ErrInUse] if another lease holds the entry, and [ErrNotFound] if it has gone.
func (l *Lease) Reopen(ctx context.Context) (_ *Draft, size int64, err error) {
	d, err := l.b.claimDraft(ctx)
	if err != nil {
		return nil, 0, err
	}
	if err := l.alone(func() error { return d.reopen(ctx, l) }); err != nil {
		d.Discard()
		return nil, 0, err
	}
	return d, d.bytes, nil
}

func (d *Draft) reopen(ctx context.Context, l *Lease) error {
	if _, err := d.b.Get(ctx, l.key); err != nil {
		return err
	}
	if !l.Exists() {
		return ErrNotFound
	}
	unlock, err := d.b.lockFamilyOf(ctx, l.key)
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.retire(context.WithoutCancel(ctx), l.key); err != nil {
		return err
	}
	// A power cut must not bring the folder back under its key once it has changed.
	return durable.SyncDir(d.b.Path(""))
}
