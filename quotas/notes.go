package quotas

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"genie/quotas/statedb"
)

// Attach keeps a small fact under name for as long as the entry lasts.
func (b *Budget) Attach(ctx context.Context, key, name, value string) error {
	_, err := b.db.ExecContext(ctx, "INSERT OR REPLACE INTO notes VALUES (?, ?, ?, NULL)", name, value, key)
	return err
}

// Remember keeps a small fact under name for a while.
func (b *Budget) Remember(ctx context.Context, name, value string, ttl time.Duration) error {
	now := time.Now()
	_, err := b.db.ExecContext(ctx, `DELETE FROM notes WHERE entry IS NULL AND expires <= ?;
		INSERT OR REPLACE INTO notes VALUES (?, ?, NULL, ?)`, now.UnixMilli(), name, value, now.Add(ttl).UnixMilli())
	return err
}

// Recall returns what was attached or remembered under name, or "".
func (b *Budget) Recall(ctx context.Context, name string) (value string, err error) {
	err = b.db.QueryRowContext(ctx, "SELECT value FROM notes WHERE name = ? AND (expires IS NULL OR expires > ?)",
		name, time.Now().UnixMilli()).Scan(&value)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return "", fmt.Errorf("read the index in %s: %w", b.dir, err)
	}
	return value, nil
}

// Note is a fact that is attached to an entry.
type Note struct{ Key, Name, Value string }

// afterAnyText ends the range of names that start with a prefix. No UTF-8 has the byte.
const afterAnyText = "\xff"

// Attached lists the notes whose names start with prefix, those of the most recently used entry first.
func (b *Budget) Attached(ctx context.Context, prefix string) (notes []Note, err error) {
	rows, err := b.db.QueryContext(ctx, `SELECT key, name, value FROM notes CROSS JOIN entries ON key = entry
		WHERE name >= ? AND name < ? ORDER BY tick DESC`, prefix, prefix+afterAnyText)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var n Note
		if err := rows.Scan(&n.Key, &n.Name, &n.Value); err != nil {
			return nil, err
		}
		notes = append(notes, n)
	}
	return notes, rows.Err()
}

// Notes lists the names of what is attached to the entry.
func (l *Lease) Notes(ctx context.Context) ([]string, error) {
	return statedb.Column[string](ctx, l.b.db,
		"SELECT name FROM notes WHERE entry = ? AND name != ?", l.key, movingNote(l.key))
}

// Detach removes the entry's notes whose names start with prefix.
func (l *Lease) Detach(ctx context.Context, prefix string) error {
	return l.b.evenIfFull(ctx, func() error {
		_, err := l.b.db.ExecContext(ctx,
			"DELETE FROM notes WHERE entry = ? AND name >= ? AND name < ?", l.key, prefix, prefix+afterAnyText)
		return err
	})
}
