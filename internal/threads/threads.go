// Package threads keeps what is known of each chat thread.
//
// A thread's tier falls to public when a public sender's text enters it, and never rises.
package threads

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"unicode"

	"genie/internal/fault"
	"genie/internal/printable"
	"genie/quotas/statedb"
)

// Tier is how far a sender or thread is trusted.
type Tier string

// The tiers.
const (
	Public  Tier = "public"
	Trusted Tier = "trusted"
)

// MaxIDBytes is Matrix's own limit on an event id.
const MaxIDBytes = 255

// CheckID refuses what cannot be a thread's id.
func CheckID(id string) error {
	if len(id) > MaxIDBytes {
		return fault.BadRequest.Errorf("the thread id is longer than %d bytes", MaxIDBytes)
	}
	if id == "" || printable.Line(id) != id || strings.ContainsFunc(id, unicode.IsSpace) {
		return fault.BadRequest.Errorf("the thread id %q must be visible characters with no spaces, such as $abc:example.org", id)
	}
	return nil
}

const format1 = `CREATE TABLE threads (
	id   TEXT PRIMARY KEY,
	tier TEXT NOT NULL CHECK (tier IN ('public', 'trusted'))
) WITHOUT ROWID`

// Store is the threads. Any number of goroutines and processes may share one folder.
type Store struct {
	dir string
	db  *sql.DB
}

// Open opens or creates the store in dir.
func Open(ctx context.Context, dir string) (*Store, error) {
	db, err := statedb.Open(ctx, filepath.Join(dir, "threads.db"), statedb.Record, format1)
	if err != nil {
		return nil, err
	}
	return &Store{dir, db}, nil
}

// Close closes the store.
func (s *Store) Close() error { return s.db.Close() }

// Enter records that a sender's text entered a thread, creating it if it is new, and returns its tier.
func (s *Store) Enter(ctx context.Context, id string, sender Tier) (tier Tier, err error) {
	// Most calls change nothing, and a read needs no sync.
	err = s.db.QueryRowContext(ctx, "SELECT tier FROM threads WHERE id = ?", id).Scan(&tier)
	if errors.Is(err, sql.ErrNoRows) || tier == Trusted && sender == Public {
		err = s.db.QueryRowContext(ctx, `INSERT INTO threads (id, tier) VALUES (?1, ?2)
			ON CONFLICT DO UPDATE SET tier = iif(?2 = 'public', ?2, tier) RETURNING tier`, id, sender).Scan(&tier)
	}
	return tier, err
}

// CheckoutsDir is the folder of the thread's own checkouts. It may not exist.
func (s *Store) CheckoutsDir(id string) string {
	return filepath.Join(s.dir, "checkouts", fmt.Sprintf("%x", sha256.Sum256([]byte(id))))
}
