package threads

import (
	"context"
	"database/sql"
	"errors"

	"genie/quotas/statedb"
)

// maxResults is how many results a thread keeps. The oldest go first.
const maxResults = 200

// Result returns what the thread keeps under a key, or nil.
func (s *Store) Result(ctx context.Context, id, key string) ([]byte, error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	var result []byte
	err = db.QueryRowContext(ctx, "SELECT result FROM results WHERE thread = ? AND key = ?", id, key).Scan(&result)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	return result, err
}

// KeepResult stores a result, unless the thread has gone.
func (s *Store) KeepResult(ctx context.Context, id, key string, result []byte) error {
	return s.update(ctx, statedb.Cache, func(tx *sql.Tx) error { return keepResult(ctx, tx, id, key, result) })
}

func keepResult(ctx context.Context, tx *sql.Tx, id, key string, result []byte) error {
	const statement = `INSERT OR REPLACE INTO results SELECT id, ?, ? FROM threads WHERE id = ?;
		DELETE FROM results WHERE rowid IN
			(SELECT rowid FROM results WHERE thread = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)`
	_, err := tx.ExecContext(ctx, statement, key, result, id, id, maxResults)
	return err
}

// DropResults forgets every thread's results, in a way that survives a power cut.
func (s *Store) DropResults(ctx context.Context) error {
	return s.exec(ctx, statedb.Record, "DELETE FROM results")
}
