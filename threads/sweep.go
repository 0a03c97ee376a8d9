package threads

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"genie/quotas/statedb"
)

// Swept counts what a sweep did.
type Swept struct {
	Closed    int `json:"closed"`
	Archived  int `json:"archived"`
	Collected int `json:"collected"`
}

// Sweep closes idle threads, archives closed ones, and collects those that are due.
// A step that fails does not stop the next. It is safe in several processes at once.
func (s *Store) Sweep(ctx context.Context) (Swept, error) {
	closeBy := s.now() - s.opts.CloseAfter.Milliseconds()
	collectBy := s.now() - s.opts.CollectAfter.Milliseconds()
	closed, closeErr := s.closeIdle(ctx, closeBy)
	archived, archiveErr := s.archiveClosed(ctx, collectBy)
	collected, collectErr := s.collectDue(ctx, collectBy)
	trashErr := os.RemoveAll(s.trash())
	return Swept{closed, archived, collected}, errors.Join(closeErr, archiveErr, collectErr, trashErr)
}

func (s *Store) closeIdle(ctx context.Context, idleSince int64) (int, error) {
	return s.each(ctx, "closed = '' AND active <= ?", idleSince, func(id string) (bool, error) {
		t, err := s.end(ctx, id, ending{why: Idle, idleSince: idleSince})
		return t.Reason == Idle, err
	})
}

// archiveClosed leaves out the threads that collectDue is about to archive.
func (s *Store) archiveClosed(ctx context.Context, collectBy int64) (int, error) {
	if s.opts.Archive == nil {
		return 0, nil
	}
	const unarchived = "closed != '' AND archived < revision AND (active > ? OR distill > 0) ORDER BY tried"
	return s.each(ctx, unarchived, collectBy, func(id string) (bool, error) {
		t, err := s.Archive(ctx, id)
		return t.Archived, err
	})
}

func (s *Store) collectDue(ctx context.Context, collectBy int64) (int, error) {
	const due = "closed != '' AND active <= ? AND distill = 0 ORDER BY tried"
	return s.each(ctx, due, collectBy, func(id string) (bool, error) {
		t, err := s.Archive(ctx, id)
		if err != nil {
			return false, err
		}
		if resumed := !t.closed() || t.Active.UnixMilli() > collectBy; resumed {
			return false, nil
		}
		return s.collect(ctx, t)
	})
}

// maxFailures ends a step of a sweep, since a bucket that is down would fail every thread in a row.
const maxFailures = 3

// each calls f on the threads that a condition on a time picks, and counts those for which f did something.
func (s *Store) each(ctx context.Context, condition string, at int64, f func(id string) (bool, error)) (int, error) {
	ids, err := s.ids(ctx, condition, at)
	if err != nil {
		return 0, err
	}
	count := 0
	var failures []error
	for _, id := range ids {
		done, err := f(id)
		switch {
		case errors.Is(err, ErrNotFound): // another process has collected it
		case err != nil:
			failures = append(failures, fmt.Errorf("the thread %s: %w", id, err))
		case done:
			count++
		}
		if len(failures) == maxFailures {
			break
		}
	}
	return count, errors.Join(failures...)
}

func (s *Store) trash() string { return filepath.Join(s.opts.Dir, "trash") }

// collect removes a thread, unless it has changed since it was read. The files go under
// the database's write lock, so that a new thread of the same id cannot lose its own.
func (s *Store) collect(ctx context.Context, t Thread) (gone bool, err error) {
	const statement = "DELETE FROM threads WHERE id = ? AND revision = ? AND created = ? RETURNING id"
	var deleted []string
	err = s.updateEvenIfFull(ctx, statedb.Record, func(tx *sql.Tx) (err error) {
		deleted, err = statedb.Column[string](ctx, tx, statement, t.ID, t.revision, t.Created.UnixMilli())
		if err != nil || len(deleted) == 0 {
			return err
		}
		return s.discardCheckouts(t.ID)
	})
	if err != nil || len(deleted) == 0 {
		return false, err
	}
	s.audit(ctx, t.ID, "collected", "")
	return true, nil
}

// discardCheckouts only moves them to the trash, since the write lock is held.
func (s *Store) discardCheckouts(id string) error {
	if _, err := os.Lstat(s.CheckoutsDir(id)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := os.MkdirAll(s.trash(), 0o700); err != nil {
		return err
	}
	return os.Rename(s.CheckoutsDir(id), filepath.Join(s.trash(), rand.Text()))
}
