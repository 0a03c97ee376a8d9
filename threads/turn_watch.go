package threads

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"genie/internal/fault"
)

// watchInterval is how soon work notices that its thread closed, perhaps in another process.
const watchInterval = 100 * time.Millisecond

// watcher has the work that is to end with its thread. One timer looks for all of it.
type watcher struct {
	mu      sync.Mutex
	watches map[*watch]bool // true once it has been compared with the database at version
	version databaseVersion
	looking bool // a look is due or under way
}

type watch struct {
	thread string
	life   life
	cancel context.CancelCauseFunc
}

// life changes when a thread closes, even if it has since been resumed, or collected and made again.
type life struct{ closings, created int64 }

// databaseVersion changes with every write: by other connections, and by the one that reads it.
type databaseVersion struct{ others, own int64 }

// watch returns a context that ends, with [ErrClosed], when the thread next closes.
func (s *Store) watch(ctx context.Context, t Thread) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	added := &watch{thread: t.ID, life: life{t.closings, t.Created.UnixMilli()}, cancel: cancel}
	w := &s.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.watches == nil {
		w.watches = map[*watch]bool{}
	}
	w.watches[added] = false
	if !w.looking {
		w.looking = true
		time.AfterFunc(watchInterval, s.look)
	}
	return ctx, func() {
		cancel(nil)
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.watches, added)
	}
}

// look ends the work of threads that have closed, and comes again for as long as any work is watched.
func (s *Store) look() {
	w := &s.watcher
	w.mu.Lock()
	watches := maps.Clone(w.watches)
	w.mu.Unlock()

	var err error
	if len(watches) > 0 {
		err = s.endClosed(context.Background(), watches)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for looked := range watches {
		if _, watched := w.watches[looked]; watched {
			w.watches[looked] = err == nil // after a failure, the next look tries again
		}
	}
	w.looking = len(w.watches) > 0
	if w.looking {
		time.AfterFunc(watchInterval, s.look)
	}
}

// endClosed reads no thread that was compared before, unless the database has been written since.
func (s *Store) endClosed(ctx context.Context, watches map[*watch]bool) error {
	db, err := s.reader()
	if err != nil {
		return err
	}
	var now databaseVersion
	const query = "SELECT data_version, total_changes() FROM pragma_data_version"
	if err := db.QueryRowContext(ctx, query).Scan(&now.others, &now.own); err != nil {
		return err
	}
	written := now != s.watcher.version
	s.watcher.version = now // only one look runs at a time
	var due []*watch
	var ids []string
	for w, compared := range watches {
		if written || !compared {
			due, ids = append(due, w), append(ids, w.thread)
		}
	}
	if len(due) == 0 {
		return nil
	}
	lives, err := s.lives(ctx, ids)
	if err != nil {
		return err
	}
	for _, w := range due {
		if now, exists := lives[w.thread]; !exists || now != w.life {
			w.cancel(fault.BadRequest.Wrap(ErrClosed))
		}
	}
	return nil
}

// lives leaves out the threads that are gone.
func (s *Store) lives(ctx context.Context, ids []string) (map[string]life, error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	list, err := json.Marshal(ids)
	if err != nil {
		return nil, err
	}
	rows, err := db.QueryContext(ctx,
		"SELECT id, closings, created FROM threads WHERE id IN (SELECT value FROM json_each(?))", string(list))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	lives := map[string]life{}
	for rows.Next() {
		var id string
		var l life
		if err := rows.Scan(&id, &l.closings, &l.created); err != nil {
			return nil, err
		}
		lives[id] = l
	}
	return lives, rows.Err()
}
