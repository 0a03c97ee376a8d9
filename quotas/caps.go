package quotas

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// CapSchema is the table that a [Cap] needs in its caller's database.
const CapSchema = `
CREATE TABLE uses (name TEXT NOT NULL, time INTEGER NOT NULL);
CREATE INDEX uses_by_name ON uses (name, time);
CREATE INDEX uses_by_time ON uses (time);`

// Cap allows each name so many uses in any one window of time.
type Cap struct {
	Max    int
	Window time.Duration
}

// SpentError means that a cap has no use left.
type SpentError struct{ RetryAfter time.Duration }

func (e *SpentError) Error() string {
	return fmt.Sprintf("none is left for another %s", e.RetryAfter.Round(time.Second))
}

// Take counts one use, in the transaction that acts on it, and returns how many remain.
func (c Cap) Take(ctx context.Context, tx *sql.Tx, name string, now time.Time) (left int, err error) {
	windowStart := now.Add(-c.Window)
	if _, err := tx.ExecContext(ctx, "DELETE FROM uses WHERE time <= ?", windowStart.UnixMilli()); err != nil {
		return 0, err
	}
	var used int
	var oldest int64
	err = tx.QueryRowContext(ctx, "SELECT count(*), coalesce(min(time), ?) FROM uses WHERE name = ?",
		now.UnixMilli(), name).Scan(&used, &oldest)
	if err != nil {
		return 0, err
	}
	if used >= c.Max {
		return 0, &SpentError{RetryAfter: time.UnixMilli(oldest).Add(c.Window).Sub(now)}
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO uses VALUES (?, ?)", name, now.UnixMilli())
	return c.Max - used - 1, err
}
