package threads

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"genie/internal/audit"
	"genie/quotas/statedb"
)

// Closing is how root or the owner closes a thread.
type Closing struct {
	Accepted bool `json:"accepted"`
	// Answer is the Seq of the accepted reply; the last reply if zero.
	Answer int64 `json:"answer"`
}

// End closes a thread, which ends its evaluations. Closing it again changes nothing,
// except that acceptance may follow any other reason. [Store.Archive] should come next.
func (s *Store) End(ctx context.Context, id string, c Closing) (Thread, error) {
	if c.Accepted || c.Answer != 0 {
		return s.end(ctx, id, ending{why: Accepted, answer: c.Answer})
	}
	return s.end(ctx, id, ending{why: Asked})
}

type ending struct {
	why       Reason
	answer    int64 // for Accepted
	idleSince int64 // for Idle: a thread that was active after this stays open
}

func (s *Store) end(ctx context.Context, id string, e ending) (Thread, error) {
	const statement = `UPDATE threads SET closed = ?1, closings = closings + 1, revision = revision + 1,
			active = iif(?1 = 'accepted', ?2, active) -- accepting counts as activity
		WHERE id = ?3
			AND (?1 != 'idle' OR active <= ?4) -- it is still idle
			AND (closed = '' OR ?1 = 'accepted' AND closed != ?1) -- it is open, or is now accepted after all
	`
	var t Thread
	var changed int64
	err := s.updateEvenIfFull(ctx, statedb.Record, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, statement, e.why, s.now(), id, e.idleSince)
		if err != nil {
			return err
		}
		changed, _ = result.RowsAffected() // SQLite always knows
		if e.why == Accepted {
			if err := accept(ctx, tx, id, e.answer); err != nil {
				return err
			}
		}
		t, err = get(ctx, tx, id)
		return err
	})
	if err != nil {
		return Thread{}, err
	}
	if changed > 0 {
		s.audit(ctx, id, "closed", string(e.why))
	}
	return t, nil
}

func (s *Store) audit(ctx context.Context, id, outcome, detail string) {
	s.opts.Audit.Note(audit.InThread(ctx, id), audit.Thread, id, outcome, detail)
}

func archiveFolder(id string) string { return "threads/" + hashOf(id) + "/" }

// ArchiveKey is where a thread's transcript goes. Each life of a thread has its own, so none replaces another.
func (t Thread) ArchiveKey() string {
	return archiveFolder(t.ID) + t.Created.Format("20060102T150405.000Z") + ".json"
}

// Archive uploads a thread as it is now, if there is a bucket. After a failure, [Store.Sweep] tries again.
func (s *Store) Archive(ctx context.Context, id string) (Thread, error) {
	if s.opts.Archive == nil {
		return s.Get(ctx, id)
	}
	// One upload at a time, or an older transcript could land last.
	leave, err := s.exclude(ctx, "archive", id)
	if err != nil {
		return Thread{}, err
	}
	defer leave()
	transcript, err := s.Transcript(ctx, id)
	if err != nil {
		return Thread{}, err
	}
	t := transcript.Thread
	uploadErr := s.upload(ctx, transcript)
	t.Archived = uploadErr == nil
	if t.Archived {
		s.audit(ctx, id, "archived", t.ArchiveKey())
	}
	// A failed try is noted too, so that the next sweep starts with other threads.
	noteErr := s.updateEvenIfFull(ctx, statedb.Cache, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx,
			"UPDATE threads SET tried = ?, archived = iif(?, ?, archived) WHERE id = ? AND created = ?",
			s.now(), t.Archived, t.revision, id, t.Created.UnixMilli())
		return err
	})
	return t, errors.Join(uploadErr, noteErr)
}

func (s *Store) upload(ctx context.Context, t Transcript) error {
	t.Thread.Archived = true // as it is for whoever reads the copy
	data, err := json.Marshal(t)
	if err != nil {
		return err
	}
	return s.opts.Archive.Put(ctx, t.Thread.ArchiveKey(), data)
}
