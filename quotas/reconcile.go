package quotas

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"slices"

	"genie/quotas/statedb"
)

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
		if errors.Is(err, ErrInUse) {
			continue
		}
		if err != nil {
			return corrections, err
		}
		if c.Indexed != c.Real {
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
		c, err = b.compare(ctx, key)
		switch {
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
	return Correction{Key: key, Indexed: e.Bytes, Real: size}, err
}
