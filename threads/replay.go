package threads

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"genie/internal/fault"
	"genie/quotas/statedb"
)

// Replay is what became of the earlier lives of a thread that was collected.
type Replay string

// The states. A thread has none until a message finds both an archive and a guard.
const (
	ReplayPending Replay = "pending" // the archive or the guard is down; the asker's next message tries again
	ReplayNone    Replay = "none"    // the archive has no earlier life
	ReplayDone    Replay = "done"
)

// Settled reports whether there is nothing more to replay.
func (r Replay) Settled() bool { return r == ReplayNone || r == ReplayDone }

// maxLives bounds how many archived transcripts one replay reads.
const maxLives = 8

// Screener returns those of the archived events that may be read again, and notes on how it decided.
type Screener func(context.Context, []Event) ([]Event, []Note, error)

// Replay puts what screen passes of a thread's earlier lives before its own events, with
// negative numbers. That happens once and whole: after an error it is pending, and nothing has changed.
func (s *Store) Replay(ctx context.Context, id string, screen Screener) error {
	if s.opts.Archive == nil {
		return fault.BadRequest.Errorf("there is no archive to replay from; set Options.Archive")
	}
	leave, err := s.exclude(ctx, "replay", id)
	if err != nil {
		return err
	}
	defer leave()
	t, err := s.Get(ctx, id)
	if err != nil || t.Replay.Settled() {
		return err
	}
	if err := s.setReplay(ctx, t, ReplayPending); err != nil {
		return err
	}
	archived, tier, err := s.earlierLives(ctx, t)
	if err != nil {
		return err
	}
	if tier == "" {
		return s.setReplay(ctx, t, ReplayNone)
	}
	passed, notes, err := screen(ctx, archived)
	if err != nil {
		return err
	}
	return s.update(ctx, statedb.Record, func(tx *sql.Tx) error {
		if err := prepend(ctx, tx, id, passed); err != nil {
			return err
		}
		for _, n := range notes {
			n.SenderTier = tier
			if _, err := s.insert(ctx, tx, id, n); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE threads
			SET replay = ?, revision = revision + 1, tier = iif(? = 'trusted', tier, 'public') WHERE id = ?`,
			ReplayDone, tier, id)
		return err
	})
}

// prepend numbers the events so that the last is -1.
func prepend(ctx context.Context, tx *sql.Tx, id string, events []Event) (err error) {
	for i, e := range events {
		e.Note, err = withhold(ctx, tx, id, e.Note)
		if err != nil {
			return err
		}
		e.Seq = int64(i - len(events))
		e.Replayed = true
		e.Outcome = nil            // whoever can write to the bucket could have made it up
		data, _ := json.Marshal(e) // it was read from JSON
		_, err = tx.ExecContext(ctx, "INSERT INTO events VALUES (?, ?, NULL, ?)", id, e.Seq, string(data))
		if err != nil {
			return err
		}
	}
	return nil
}

// setReplay needs no sync: a state that is lost only means one more look at the archive.
func (s *Store) setReplay(ctx context.Context, t Thread, r Replay) error {
	return s.exec(ctx, statedb.Cache, "UPDATE threads SET replay = ? WHERE id = ?", r, t.ID)
}

// earlierLives goes back until a life that includes the ones before it.
// The tier is their lowest, or none if there is no life.
func (s *Store) earlierLives(ctx context.Context, t Thread) (events []Event, tier Tier, err error) {
	keys, err := s.opts.Archive.List(ctx, archiveFolder(t.ID))
	if err != nil {
		return nil, "", err
	}
	earlier := slices.DeleteFunc(keys, func(key string) bool { return key >= t.ArchiveKey() })
	newest := earlier[max(0, len(earlier)-maxLives):]
	for _, key := range slices.Backward(newest) {
		life, err := s.readLife(ctx, t.ID, key)
		if err != nil {
			return nil, "", err
		}
		events = append(life.Events, events...)
		if life.Thread.Tier != Trusted {
			tier = Public
		} else if tier == "" {
			tier = Trusted
		}
		if life.Thread.Replay.Settled() {
			break
		}
	}
	return events, tier, nil
}

func (s *Store) readLife(ctx context.Context, id, key string) (Transcript, error) {
	data, err := s.opts.Archive.Get(ctx, key)
	if err != nil {
		return Transcript{}, err
	}
	var life Transcript
	err = json.Unmarshal(data, &life)
	badEvent := slices.ContainsFunc(life.Events, func(e Event) bool { return e.check() != nil })
	if err != nil || life.Format != archiveFormat || life.Thread.ID != id || badEvent {
		return Transcript{}, fmt.Errorf(
			"the archive's %s is damaged or from a newer release; upgrade, or remove it", key)
	}
	return life, nil
}
