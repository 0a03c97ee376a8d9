package quotas

import (
	"context"
	"database/sql"
	"errors"

	"genie/quotas/statedb"
)

// Correction is a difference between the index and the disk. A size of 0 means absent.
// Entries that share files are corrected together, under the first of their keys.
type Correction struct {
	Key           string
	Indexed, Real int64
}

// Reconcile brings the index into line with the disk. Entries in use are left for another time.
func (b *Budget) Reconcile(ctx context.Context, dryRun bool) (corrections []Correction, err error) {
	keys, err := b.Keys(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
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
	ofFamilies, err := b.reconcileFamilies(ctx, dryRun)
	return append(corrections, ofFamilies...), err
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
	f, err := familyOf(ctx, b.db, key)
	if err != nil {
		return Correction{}, err
	}
	if f.name != "" && b.exists(key) {
		return Correction{}, nil // it is measured with its family
	}
	size, err := measure(b.Path(key), linkCount{}.isFirst)
	return Correction{Key: key, Indexed: e.Bytes, Real: size}, err
}

func (b *Budget) reconcileFamilies(ctx context.Context, dryRun bool) (corrections []Correction, err error) {
	firsts, err := statedb.Column[string](ctx, b.db,
		"SELECT min(key) FROM entries JOIN members ON name = key GROUP BY family ORDER BY 1")
	if err != nil {
		return nil, err
	}
	for _, key := range firsts {
		c, err := b.reconcileFamilyOf(ctx, key, dryRun)
		if err != nil {
			return corrections, err
		}
		if c.Indexed != c.Real {
			corrections = append(corrections, c)
		}
	}
	return corrections, nil
}

// reconcileFamilyOf leaves a family that has a draft for another time. One that joins meanwhile has its own charge.
func (b *Budget) reconcileFamilyOf(ctx context.Context, key string, dryRun bool) (Correction, error) {
	unlock, err := b.lockFamilyOf(ctx, key)
	if err != nil {
		return Correction{}, err
	}
	defer unlock()
	var f family
	var members []string
	err = statedb.Update(ctx, b.db, func(tx *sql.Tx) (err error) {
		f, err = familyOf(ctx, tx, key)
		if err != nil {
			return err
		}
		members, err = statedb.Column[string](ctx, tx, "SELECT name FROM members WHERE family = ?", f.name)
		return err
	})
	if err != nil {
		return Correction{}, err
	}
	c := Correction{Key: key, Indexed: f.bytes}
	links := linkCount{}
	for _, member := range members {
		if !b.exists(member) {
			return Correction{}, nil
		}
		size, err := measure(b.Path(member), links.isFirst)
		// A damaged entry is withdrawn without waiting for its family's lock.
		if err != nil || !b.exists(member) {
			return Correction{}, err
		}
		c.Real += size
	}
	if dryRun || c.Indexed == c.Real {
		return c, nil
	}
	_, err = b.db.ExecContext(ctx, "UPDATE families SET bytes = bytes + ? WHERE name = ?", c.Real-c.Indexed, f.name)
	return c, err
}
