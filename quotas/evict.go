package quotas

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/quotas/statedb"
)

// Errors for which a caller has its own words.
var (
	ErrNotFound = errors.New("not found")
	ErrInUse    = errors.New("in use")
)

// FullError means that evicting all that can be evicted would not make enough room.
type FullError struct {
	Max   int64
	Short int64 // how much would still be missing
}

func (e *FullError) Error() string {
	return fmt.Sprintf("the quota of %s is %s short, and nothing more can be evicted because the rest is in use",
		humanize.IBytes(uint64(e.Max)), humanize.IBytes(uint64(e.Short)))
}

// spaceMutex is held from adding up the index to charging it, so two writers cannot take the same room.
const spaceMutex = "space"

// Evict removes an entry, or returns [ErrNotFound] or [ErrInUse].
func (b *Budget) Evict(ctx context.Context, key string) error {
	l, err := b.Hold(ctx, key)
	if err != nil {
		return err
	}
	defer l.Release()
	if _, err := b.Get(ctx, key); err != nil && !l.Exists() {
		return err
	}
	return l.Evict(ctx)
}

// Trim evicts the doomed entries, then others down to the maximum, which may have
// been lowered. It returns what went, and what each freed. With a [*FullError] it went as far as it could.
func (b *Budget) Trim(ctx context.Context, dryRun bool, doomed ...string) ([]Entry, error) {
	unlock, err := b.Exclude(ctx, spaceMutex)
	if err != nil {
		return nil, err
	}
	defer unlock()
	var evicted []Entry
	err = b.withVictims(ctx, 0, doomed, func(victims []Entry, full error) error {
		evicted = victims
		if dryRun {
			return full
		}
		return errors.Join(full, b.removeAll(ctx, victims))
	})
	return evicted, err
}

func (b *Budget) makeRoom(ctx context.Context, extra int64) error {
	// A long-running process must not evict to make room for what a dead one left.
	if err := b.sweep(ctx); err != nil {
		return err
	}
	return b.withVictims(ctx, extra, nil, func(victims []Entry, full error) error {
		if full != nil {
			return full
		}
		return b.removeAll(ctx, victims)
	})
}

// withVictims locks the doomed entries, and the oldest others whose removal leaves room for extra,
// and calls f. Entries that are held are passed over; if that leaves too little, f gets a [*FullError].
func (b *Budget) withVictims(
	ctx context.Context, extra int64, doomed []string, f func(victims []Entry, full error) error,
) error {
	u, err := b.Use(ctx)
	if err != nil {
		return err
	}
	short := u.Bytes + extra - b.max
	if short <= 0 && len(doomed) == 0 {
		return nil
	}
	keys, err := b.oldestFirst(ctx)
	if err != nil {
		return err
	}
	lock, err := b.openLocks()
	if err != nil {
		return err
	}
	defer lock.close()
	var victims []Entry
	gains := b.newGains()
	others := slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(doomed, key) })
	for i, key := range slices.Concat(doomed, others) {
		isDoomed := i < len(doomed)
		if short <= 0 && !isDoomed {
			break
		}
		e, ok, err := b.lockVictim(ctx, lock, key)
		if err != nil {
			return err
		}
		if !ok {
			continue
		}
		e.Bytes, err = gains.of(ctx, e)
		if err != nil {
			return err
		}
		victims = append(victims, e)
		short -= e.Bytes
	}
	if short > 0 {
		return f(victims, &FullError{Max: b.max, Short: short})
	}
	return f(victims, nil)
}

// lockVictim locks an entry for eviction. It reports false if the entry is held, or has gone already.
func (b *Budget) lockVictim(ctx context.Context, lock lockFile, key string) (Entry, bool, error) {
	free, err := lock.try(unix.F_WRLCK, entryOffset(key))
	if err != nil || !free {
		return Entry{}, false, err
	}
	e, err := b.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		b.forget(key)
		return Entry{}, false, nil
	}
	return e, err == nil, err
}

// oldestFirst replays the uses since the last call, whichever process made them.
func (b *Budget) oldestFirst(ctx context.Context) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	rows, err := b.db.QueryContext(ctx, "SELECT key, tick FROM entries WHERE tick > ? ORDER BY tick", b.seen)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var key string
		if err := rows.Scan(&key, &b.seen); err != nil {
			return nil, err
		}
		b.order.Add(key, struct{}{})
	}
	return b.order.Keys(), rows.Err()
}

func (b *Budget) forget(key string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.order.Remove(key)
}

func (b *Budget) removeAll(ctx context.Context, entries []Entry) error {
	for _, e := range entries {
		if err := b.remove(ctx, e.Key); err != nil {
			return err
		}
	}
	return nil
}

// remove makes an entry a draft again, so that a half-deleted folder is never seen under its key.
func (b *Budget) remove(ctx context.Context, key string) error {
	unlock, err := b.lockFamilyOf(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := b.claimDraft(ctx)
	if err != nil {
		return err
	}
	defer d.lock.close()
	if b.Evicting != nil && b.exists(key) {
		b.Evicting(ctx, key)
	}
	ctx = context.WithoutCancel(ctx)
	if err := d.retire(ctx, key); err != nil {
		return err
	}
	return b.removeDraft(ctx, d.name)
}

// retire makes the entry's folder the draft's, which is charged what deleting it would free.
// The caller has locked the entry's family.
func (d *Draft) retire(ctx context.Context, key string) error {
	b := d.b
	e, err := b.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	d.bytes, err = b.newGains().of(ctx, e)
	if err != nil {
		return err
	}
	// A disk too full for the mark must not stop a removal.
	_ = statedb.Update(ctx, b.db, func(tx *sql.Tx) error { return markMoving(ctx, tx, key) })
	err = b.evenIfFull(ctx, func() error {
		if err := os.Rename(b.Path(key), d.Path()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return statedb.Update(ctx, b.db, func(tx *sql.Tx) error { return d.succeed(ctx, tx, key) })
	})
	if err != nil {
		return err
	}
	b.forget(key)
	return nil
}

// succeed puts the draft in the entry's place in the index. Its family keeps what the draft is not charged.
func (d *Draft) succeed(ctx context.Context, tx *sql.Tx, key string) error {
	if err := joinFamily(ctx, tx, d.name, key); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO drafts VALUES (?, ?);
		UPDATE families SET bytes = bytes - ? WHERE name = (SELECT family FROM members WHERE name = ?);
		DELETE FROM entries WHERE key = ?`, d.name, d.bytes, d.bytes, key, key)
	return err
}
