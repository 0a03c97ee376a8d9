// Package statedb opens the SQLite files that several processes share.
//
// Every file carries a format version. An older one is migrated in a single
// transaction; a newer one is refused before anything is written to it.
package statedb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3" // the driver

	"genie/internal/dbfile"
	"genie/internal/fault"
)

// Durability is what a committed transaction survives.
type Durability string

// Both survive kill -9, and neither lets a power cut corrupt the file.
const (
	// Cache may lose its last transactions to a power cut.
	Cache Durability = "NORMAL"
	// Record is on the disk when the commit returns.
	Record Durability = "FULL"
)

// ErrNewer means that a later release wrote the file.
var ErrNewer = errors.New("it was written by a newer release; upgrade, or use another state directory")

const driverOptions = "_busy_timeout=60000&_txlock=immediate&_foreign_keys=on&_secure_delete=on&_stmt_cache_size=32"

// damageRemedies says what to do about a file that SQLite cannot read.
var damageRemedies = map[Durability]string{
	Cache:  dbfile.IndexRemedy,
	Record: dbfile.RecordRemedy,
}

type openError struct {
	path  string
	cause error
}

func (e *openError) Error() string { return fmt.Sprintf("open %s: %v", e.path, e.cause) }
func (e *openError) Unwrap() error { return e.cause }

// Open opens or creates a database. formats[i] is the SQL that takes format i to format i+1.
// Beside it goes a file that holds back a little of the disk, so that it can be opened when that is full.
func Open(ctx context.Context, path string, d Durability, formats ...string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: driverOptions + "&_sync=" + string(d)}
	db, err := sql.Open("sqlite3", dsn.String())
	if err != nil {
		return nil, err
	}
	// SQLite has one writer anyway, and Go's queue is fairer than its busy loop.
	db.SetMaxOpenConns(1)
	// Even reading takes room, for the index of the write-ahead log, and what frees space must first open the file.
	err = dbfile.EvenIfFull(ctx, db, path, func() error { return migrate(ctx, db, path, formats) })
	if err != nil {
		if dbfile.IsDamage(err) {
			err = fmt.Errorf("%w; %s", err, damageRemedies[d])
		}
		return nil, errors.Join(&openError{path: path, cause: err}, db.Close())
	}
	dbfile.Reserve(path, dbfile.MinReserve)
	return db, nil
}

func migrate(ctx context.Context, db *sql.DB, path string, formats []string) error {
	// SQLite does not wait for other processes when it changes the journal mode. Even a
	// reader can be in its way, by clearing the journal of one that was killed at that step.
	lock := dbfile.FolderLock(path)
	defer lock.Close()
	if err := lock.RLock(); err != nil {
		return err
	}
	if err := dbfile.BeforeOpening(path); err != nil {
		return err
	}
	if have, err := format(ctx, db, len(formats)); err != nil || have == len(formats) {
		return err
	}
	if err := lock.Unlock(); err != nil {
		return err
	}
	if err := lock.Lock(); err != nil {
		return err
	}
	// Another process may have migrated it between the two locks.
	have, err := format(ctx, db, len(formats))
	if err != nil || have == len(formats) {
		return err
	}
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return err
	}
	return Update(ctx, db, func(tx *sql.Tx) error {
		for _, step := range formats[have:] {
			if _, err := tx.ExecContext(ctx, step); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, fmt.Sprintf("PRAGMA user_version = %d", len(formats)))
		return err
	})
}

func format(ctx context.Context, db *sql.DB, newest int) (have int, err error) {
	if err := db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&have); err != nil {
		return 0, err
	}
	if have > newest {
		return 0, fmt.Errorf("its format is %d and this release knows up to %d: %w", have, newest, ErrNewer)
	}
	return have, nil
}

// Update runs f in a write transaction, and commits if f succeeds.
func Update(ctx context.Context, db *sql.DB, f func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := f(tx); err != nil {
		_ = tx.Rollback() // f's error is the one that matters
		return err
	}
	return tx.Commit()
}

// IsFull reports whether err comes of a full disk.
func IsFull(err error) bool { return fault.DiskFull(err) }

// Explain adds the remedy to an error that comes of a full disk, or of damage that was met in an open file.
func Explain(err error) error {
	if IsFull(err) {
		return fmt.Errorf("the disk is full, and this was not stored; free some space, or lower the quotas: %w", err)
	}
	if _, named := errors.AsType[*openError](err); dbfile.IsDamage(err) && !named {
		return fmt.Errorf("%w; genie-worker doctor names the damaged file and the remedy", err)
	}
	return err
}

// Querier is a database or a transaction.
type Querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
}

// Column returns the one column of a query's rows.
func Column[T any](ctx context.Context, q Querier, query string, args ...any) (values []T, err error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var v T
		if err := rows.Scan(&v); err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, rows.Err()
}
