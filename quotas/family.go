package quotas

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"os"

	"genie/quotas/statedb"
)

// A family is the entries and drafts that may have hard links to the same files. Each member is charged what it
// added to the disk. When one goes, the family keeps the charge for the files that the others still have. So a
// family and its members add up to what they take together, though no row need be the size of a folder.
const budgetFormat2 = `
CREATE TABLE families (name TEXT PRIMARY KEY, bytes INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE members (name TEXT PRIMARY KEY, family TEXT NOT NULL) WITHOUT ROWID; -- a key, or a draft's name
CREATE TRIGGER entry_leaves AFTER DELETE ON entries BEGIN
	UPDATE families SET bytes = bytes + old.bytes WHERE name = (SELECT family FROM members WHERE name = old.key);
	DELETE FROM members WHERE name = old.key;
END;
CREATE TRIGGER draft_leaves AFTER DELETE ON drafts BEGIN
	DELETE FROM members WHERE name = old.name;
END;
CREATE TRIGGER family_ends AFTER DELETE ON members BEGIN
	DELETE FROM families WHERE name = old.family AND NOT EXISTS (SELECT 1 FROM members WHERE family = old.family);
END;
`

// family is one as the index has it. The zero value is that of an entry which shares nothing.
type family struct {
	name    string
	members int
	bytes   int64 // its own charge and its entries'
}

func familyOf(ctx context.Context, q statedb.Querier, member string) (family, error) {
	const query = `SELECT f.name, count(*), f.bytes + coalesce(sum(e.bytes), 0)
		FROM families f JOIN members m ON m.family = f.name LEFT JOIN entries e ON e.key = m.name
		WHERE f.name = (SELECT family FROM members WHERE name = ?) GROUP BY f.name`
	var f family
	err := q.QueryRowContext(ctx, query, member).Scan(&f.name, &f.members, &f.bytes)
	if errors.Is(err, sql.ErrNoRows) {
		return family{}, nil
	}
	return f, err
}

// joinFamily puts a newcomer in a member's family, if it has one.
func joinFamily(ctx context.Context, tx *sql.Tx, newcomer, member string) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO members SELECT ?, family FROM members WHERE name = ?", newcomer, member)
	return err
}

// Share opens the lease's folder, and permits the draft to make hard links to its files while the lease lasts.
// Those need not be counted in the draft's size. No file of either may be written again, and neither may be
// merged into or replaced. A draft shares with one entry at most. If that has gone, the error is [ErrNotFound].
func (d *Draft) Share(ctx context.Context, l *Lease) (*os.File, error) {
	// The folder that is opened must be the one that the index speaks of.
	unlock, err := d.b.Exclude(ctx, "publish "+l.key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if _, err := d.b.Get(ctx, l.key); err != nil {
		return nil, err
	}
	if !l.Exists() {
		return nil, ErrNotFound
	}
	err = statedb.Update(ctx, d.b.db, func(tx *sql.Tx) error {
		if err := foundFamily(ctx, tx, l.key); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO drafts VALUES (?, 0)", d.name); err != nil {
			return err
		}
		return joinFamily(ctx, tx, d.name, l.key)
	})
	if err != nil {
		return nil, err
	}
	return os.Open(l.Path())
}

// foundFamily gives the entry a family, unless it has one.
func foundFamily(ctx context.Context, tx *sql.Tx, key string) error {
	f, err := familyOf(ctx, tx, key)
	if err != nil || f.name != "" {
		return err
	}
	name := rand.Text()
	_, err = tx.ExecContext(ctx,
		"INSERT INTO families VALUES (?, 0); INSERT INTO members VALUES (?, ?)", name, key, name)
	return err
}

// disown takes a row that has lost its folder out of its family, which keeps its charge.
func disown(ctx context.Context, tx *sql.Tx, key string) error {
	_, err := tx.ExecContext(ctx, `
		UPDATE families SET bytes = bytes + coalesce((SELECT bytes FROM entries WHERE key = ?), 0)
			WHERE name = (SELECT family FROM members WHERE name = ?);
		DELETE FROM members WHERE name = ?`, key, key, key)
	return err
}

// lockFamilyOf keeps the member's relatives from leaving. Two that left at once would each take the other for
// the keeper of their common files, which would then stay charged.
func (b *Budget) lockFamilyOf(ctx context.Context, member string) (unlock func(), err error) {
	f, err := familyOf(ctx, b.db, member)
	if err != nil {
		return nil, err
	}
	if f.name == "" {
		return func() {}, nil
	}
	unlock, err = b.Exclude(ctx, "family "+f.name)
	if err != nil {
		return nil, err
	}
	// Nor may a dead writer's links pass for a keeper's. If they stay, the index only overstates.
	_ = b.sweep(ctx)
	return unlock, nil
}

// gains works out what the removal of one entry after another would free.
type gains struct {
	b     *Budget
	left  map[string]family // what would remain of each
	links linkCount
}

func (b *Budget) newGains() gains { return gains{b: b, left: map[string]family{}, links: linkCount{}} }

// of is what the entry would free, once those that were asked about before it have gone.
func (g gains) of(ctx context.Context, e Entry) (int64, error) {
	f, err := familyOf(ctx, g.b.db, e.Key)
	if err != nil || f.name == "" {
		return e.Bytes, err
	}
	if left, met := g.left[f.name]; met {
		f = left
	}
	gain := f.bytes
	if f.members > 1 {
		// What cannot be read must still be removable, and stays charged until it is reconciled.
		unshared, _ := measure(g.b.Path(e.Key), g.links.isLast)
		gain = min(unshared, f.bytes)
	}
	g.left[f.name] = family{name: f.name, members: f.members - 1, bytes: f.bytes - gain}
	return gain, nil
}
