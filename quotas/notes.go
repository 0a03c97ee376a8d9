package quotas

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"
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
