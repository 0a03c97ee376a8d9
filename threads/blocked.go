package threads

import (
	"context"
	"database/sql"
	"strings"

	"genie/quotas/statedb"
)

// blank is what a reply may gain or lose at its ends and still be the same.
const blank = " \t\r\n"

// erase takes a blocked text out of whatever holds it, except the asker's own
// messages. It does not wait for the event, which a full transcript would refuse.
func (s *Store) erase(ctx context.Context, id string, n Note) error {
	const statement = `UPDATE events SET event = json_set(json_remove(event, '$.text'), '$.blocked', json('true'))
		WHERE thread = ? AND event ->> 'role' IS NOT 'asker' AND event ->> 'text' IS NOT NULL
		AND (trim(event ->> 'text', ?) = ? OR event ->> 'kind' = 'message' AND event ->> 'id' = ?)
		RETURNING seq`
	var erased []int64
	err := s.update(ctx, statedb.Record, func(tx *sql.Tx) (err error) {
		erased, err = statedb.Column[int64](ctx, tx, statement, id, blank, strings.Trim(n.Text, blank), n.ID)
		if err != nil || len(erased) == 0 {
			return err
		}
		_, err = tx.ExecContext(ctx, "UPDATE threads SET revision = revision + 1, draft = '' WHERE id = ?", id)
		return err
	})
	if err != nil || len(erased) == 0 {
		return err
	}
	// The old text is still in the write-ahead log until this.
	_, err = s.opened.durable.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	return err
}

// withhold returns a note without its text, if that is blocked now or was before. The thread must exist.
func withhold(ctx context.Context, tx *sql.Tx, id string, n Note) (Note, error) {
	if n.Text == "" {
		return n, nil
	}
	hash := hashOf(strings.Trim(n.Text, blank))
	if n.blocks() {
		if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO blocked VALUES (?, ?)", id, hash); err != nil {
			return Note{}, err
		}
	} else if n.Role != Asker {
		const wasBlocked = "SELECT EXISTS (SELECT 1 FROM blocked WHERE thread = ? AND hash = ?)"
		if err := tx.QueryRowContext(ctx, wasBlocked, id, hash).Scan(&n.Blocked); err != nil {
			return Note{}, err
		}
	}
	// A draft that got no verdict may yet pass, so it is left out here and not remembered.
	unreviewed := n.Direction == Out && n.Verdict == Unavailable
	if n.blocks() || unreviewed {
		n.Text = ""
	}
	return n, nil
}
