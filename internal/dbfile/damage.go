package dbfile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/mattn/go-sqlite3"
)

// What to do about a damaged database, by what it holds.
const (
	IndexRemedy  = "it is only an index: stop the service, remove it, and run genie-worker mirrors maintain"
	RecordRemedy = "stop the service, and restore it from a backup, or remove it to start afresh"
)

var (
	errEmptied = errors.New("it has been emptied")
	errUnsound = errors.New("it is damaged")
)

// IsDamage reports whether err says that a database is not as SQLite left it.
func IsDamage(err error) bool {
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		return e.Code == sqlite3.ErrNotADB || e.Code == sqlite3.ErrCorrupt
	}
	return errors.Is(err, errEmptied) || errors.Is(err, errUnsound)
}

// FolderLock is shared by whoever opens a database, and held alone by whoever makes or migrates it.
func FolderLock(database string) *flock.Flock {
	return flock.New(filepath.Dir(database), flock.SetFlag(os.O_RDONLY))
}

// BeforeOpening refuses a database that was emptied, which SQLite would take for a new one.
// One that was removed may start afresh. The caller shares the [FolderLock].
func BeforeOpening(database string) error {
	err := checkLength(database)
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(reservePath(database))
	}
	return err
}

func checkLength(database string) error {
	const smallestPage = 512
	info, err := os.Stat(database)
	if err != nil || info.Size() >= smallestPage {
		return err
	}
	if _, err := os.Stat(reservePath(database)); err == nil {
		return errEmptied
	}
	return nil
}

// Depth is how much of a database [Check] reads.
type Depth int

// The depths.
const (
	Glance    Depth = iota // the header and each table's first row, whatever the size
	EveryPage              // all of it
)

// Check reads a database anew, since a connection that is open answers from its cache.
func Check(ctx context.Context, database string, depth Depth) error {
	database, err := filepath.Abs(database)
	if err != nil {
		return err
	}
	lock := FolderLock(database)
	defer lock.Close()
	if err := lock.RLock(); err != nil {
		return err
	}
	if err := checkLength(database); err != nil {
		return err
	}
	if err := checkHeader(ctx, database); err != nil {
		return err
	}
	db, err := connect(database, "mode=rw&_query_only=on")
	if err != nil {
		return err
	}
	defer db.Close()
	if depth == EveryPage {
		return checkPages(ctx, db)
	}
	return checkTables(ctx, db)
}

func connect(database, options string) (*sql.DB, error) {
	dsn := url.URL{Scheme: "file", Path: database, RawQuery: options}
	return sql.Open("sqlite3", dsn.String())
}

// checkHeader reads the file's own header, which a copy in the write-ahead log would stand in for.
// It takes no lock, so any other failure may be only a writer's work half done.
func checkHeader(ctx context.Context, database string) error {
	db, err := connect(database, "mode=ro&immutable=1")
	if err != nil {
		return err
	}
	defer db.Close()
	_, err = db.ExecContext(ctx, "PRAGMA user_version")
	if e, ok := errors.AsType[sqlite3.Error](err); ok && e.Code == sqlite3.ErrNotADB {
		return err
	}
	return nil
}

func checkTables(ctx context.Context, db *sql.DB) error {
	const firstRows = `SELECT coalesce('SELECT ' ||
		group_concat(format('EXISTS (SELECT * FROM "%w" NOT INDEXED)', name), ' + '), 'SELECT 0')
		FROM sqlite_schema WHERE type = 'table'`
	var query string
	if err := db.QueryRowContext(ctx, firstRows).Scan(&query); err != nil {
		return err
	}
	var tablesWithRows int
	return db.QueryRowContext(ctx, query).Scan(&tablesWithRows)
}

func checkPages(ctx context.Context, db *sql.DB) error {
	var finding string
	if err := db.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&finding); err != nil {
		return err
	}
	if finding != "ok" {
		return fmt.Errorf("%w: SQLite finds %.200q", errUnsound, finding)
	}
	return nil
}
