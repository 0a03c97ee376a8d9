package threads

import (
	"context"
	"database/sql"
	"errors"

	"genie/quotas/statedb"
)

// MaxResults is how many results a thread keeps. The oldest go first.
const MaxResults = 200

// Result returns what the thread keeps under a key, or nil.
func (s *Store) Result(ctx context.Context, id, key string) ([]byte, error) {
	return read(s, func(q statedb.Querier) (result []byte, err error) {
		err = q.QueryRowContext(ctx, "SELECT result FROM results WHERE thread = ? AND key = ?", id, key).Scan(&result)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		}
		return result, err
	})
}

// KeepResult stores a result, unless the thread has gone.
func (s *Store) KeepResult(ctx context.Context, id, key string, result []byte) error {
	return s.update(ctx, statedb.Cache, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT OR REPLACE INTO results SELECT id, ?, ? FROM threads WHERE id = ?;
			DELETE FROM results WHERE rowid IN (SELECT rowid FROM results WHERE thread = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)`,
			key, result, id, id, MaxResults)
		return err
	})
}
