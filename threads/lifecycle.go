package threads

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"genie/internal/audit"
	"genie/internal/fault"
	"genie/quotas"
	"genie/quotas/statedb"
)

// ErrClosed ends the work of a thread that closed meanwhile.
var ErrClosed = errors.New("the thread was closed")

// watchInterval is how soon work notices that its thread closed, perhaps in another process.
const watchInterval = 100 * time.Millisecond

// Watch returns a context that ends, with [ErrClosed], when the thread next closes.
func (s *Store) Watch(ctx context.Context, t Thread) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for tick := time.Tick(watchInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if now, err := s.Get(ctx, t.ID); errors.Is(err, ErrNotFound) || err == nil && (now.closings != t.closings || !now.Created.Equal(t.Created)) {
				cancel(fault.BadRequest.Wrap(ErrClosed))
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Closing is how root or the operator closes a thread.
type Closing struct {
	Accepted bool `json:"accepted"`
	// Answer is the Seq of the accepted reply; the last reply if zero.
	Answer int64 `json:"answer"`
}

// End closes a thread, which ends its evaluations. Closing it again changes nothing,
// except that acceptance may follow any other reason. [Store.Archive] should come next.
func (s *Store) End(ctx context.Context, id string, c Closing) (Thread, error) {
	if c.Accepted || c.Answer != 0 {
		return s.end(ctx, id, Accepted, c.Answer, 0)
	}
	return s.end(ctx, id, Asked, 0, 0)
}

// end does not close as idle a thread that was active after idleSince.
func (s *Store) end(ctx context.Context, id string, why Reason, answer, idleSince int64) (t Thread, err error) {
	var changed int64
	err = s.update(ctx, statedb.Record, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, `UPDATE threads SET closed = ?1, closings = closings + 1, revision = revision + 1, active = iif(?1 = 'accepted', ?2, active)
			WHERE id = ?3 AND (?1 != 'idle' OR active <= ?4) AND (closed = '' OR ?1 = 'accepted' AND closed != ?1)`, why, s.now(), id, idleSince)
		if err == nil && why == Accepted {
			err = accept(ctx, tx, id, answer)
		}
		if err == nil {
			changed, _ = result.RowsAffected() // SQLite always knows
			t, err = get(ctx, tx, id)
		}
		return err
	})
	if err == nil && changed > 0 {
		s.opts.Audit.Note(audit.InThread(ctx, id), audit.Thread, id, "closed", string(why))
	}
	return t, err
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
	leave, err := quotas.Queue{Path: filepath.Join(s.opts.Dir, "archive.lock"), Slots: 1}.Take(ctx, id)
	if err != nil {
		return Thread{}, err
	}
	defer leave()
	t, err := s.Transcript(ctx, id)
	if err != nil {
		return Thread{}, err
	}
	t.Thread.Archived = true
	data, err := json.Marshal(t)
	if err == nil {
		err = s.opts.Archive.Put(ctx, t.Thread.ArchiveKey(), data)
	}
	if t.Thread.Archived = err == nil; err == nil {
		s.opts.Audit.Note(audit.InThread(ctx, id), audit.Thread, id, "archived", t.Thread.ArchiveKey())
	}
	return t.Thread, errors.Join(err, s.update(ctx, statedb.Cache, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE threads SET tried = ?, archived = iif(?, ?, archived) WHERE id = ? AND created = ?",
			s.now(), t.Thread.Archived, t.Thread.revision, id, t.Thread.Created.UnixMilli())
		return err
	}))
}

// Swept counts what a sweep did.
type Swept struct {
	Closed    int `json:"closed"`
	Archived  int `json:"archived"`
	Collected int `json:"collected"`
}

// maxFailures ends a step of a sweep, since a bucket that is down would fail every thread in turn.
const maxFailures = 3

// Sweep closes idle threads, archives closed ones, and collects those that are due. It is safe in several processes at once.
func (s *Store) Sweep(ctx context.Context) (swept Swept, err error) {
	closeBy, collectBy := s.now()-s.opts.CloseAfter.Milliseconds(), s.now()-s.opts.CollectAfter.Milliseconds()
	err = s.each(ctx, &swept.Closed, "closed = '' AND active <= ?", closeBy, func(id string) (bool, error) {
		t, err := s.end(ctx, id, Idle, 0, closeBy)
		return t.Reason == Idle, err
	})
	if s.opts.Archive != nil {
		err = errors.Join(err, s.each(ctx, &swept.Archived, "closed != '' AND archived < revision AND (active > ? OR distill > 0) ORDER BY tried", collectBy, func(id string) (bool, error) {
			t, err := s.Archive(ctx, id)
			return t.Archived, err
		}))
	}
	err = errors.Join(err, s.each(ctx, &swept.Collected, "closed != '' AND active <= ? AND distill = 0 ORDER BY tried", collectBy, func(id string) (bool, error) {
		t, err := s.Archive(ctx, id)
		if err != nil || t.Reason == "" || t.Active.UnixMilli() > collectBy {
			return false, err
		}
		return s.collect(ctx, t)
	}))
	return swept, errors.Join(err, os.RemoveAll(s.trash()))
}

// each calls f on the threads that a constant condition picks, and counts those for which it did something.
func (s *Store) each(ctx context.Context, count *int, condition string, by int64, f func(id string) (bool, error)) error {
	ids, err := read(s, func(q statedb.Querier) ([]string, error) {
		return statedb.Column[string](ctx, q, "SELECT id FROM threads WHERE "+condition, by)
	})
	var failures []error
	for _, id := range ids {
		if done, err := f(id); err != nil && !errors.Is(err, ErrNotFound) {
			if failures = append(failures, fmt.Errorf("the thread %s: %w", id, err)); len(failures) == maxFailures {
				break
			}
		} else if done {
			*count++
		}
	}
	return errors.Join(append(failures, err)...)
}

func (s *Store) trash() string { return filepath.Join(s.opts.Dir, "trash") }

// collect removes a thread, unless it has changed since it was read. The files go under
// the database's write lock, so that a new thread of the same id cannot lose its own.
func (s *Store) collect(ctx context.Context, t Thread) (gone bool, err error) {
	err = s.update(ctx, statedb.Record, func(tx *sql.Tx) error {
		ids, err := statedb.Column[string](ctx, tx, "DELETE FROM threads WHERE id = ? AND revision = ? AND created = ? RETURNING id", t.ID, t.revision, t.Created.UnixMilli())
		if gone = len(ids) > 0; !gone {
			return err
		}
		if _, err := os.Lstat(s.CheckoutsDir(t.ID)); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return errors.Join(os.MkdirAll(s.trash(), 0o700), os.Rename(s.CheckoutsDir(t.ID), filepath.Join(s.trash(), rand.Text())))
	})
	if gone = gone && err == nil; gone {
		s.opts.Audit.Note(audit.InThread(ctx, t.ID), audit.Thread, t.ID, "collected", "")
	}
	return gone, err
}
