// Package bank is the read side of the memory bank.
//
// The bank is a hash-chained ledger of signed records in SQLite. Nothing in the
// file is trusted: an entry is returned only if its text, byte for byte, is what
// the owner's key admitted and the newest signed record still lists it. A reader
// remembers the newest record that it has seen, and refuses a ledger that does
// not continue from it. Nothing here signs, or writes to the bank.
package bank

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	"github.com/mattn/go-sqlite3"

	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/quotas/statedb"
)

// The files in a bank's folder.
const (
	LedgerFile    = "bank.db"
	PublicKeyFile = "bank.pub"
)

// Format is the ledger's format version.
const Format = 1

// ErrNoBank means that there is no ledger, and that none has ever been seen.
var ErrNoBank = errors.New("there is no bank yet; genie-bank-review init makes one")

// Bank is one reader's way to a bank. It holds nothing open, so it sees each
// change at once, and is safe for concurrent use.
type Bank struct {
	Dir string
	// Key alone is believed, if it is set. Otherwise the key in Dir is, the first
	// time, and from then on only that key and those to which it handed over.
	Key PublicKey
	// MarkFile keeps the newest record seen. It belongs where the bank's writers cannot reach.
	// Without one, an older copy of the ledger goes unnoticed, and can bring back a revoked entry.
	MarkFile string
	// Hindsight, if set, ranks the entries.
	Hindsight *hindsight.Client
	// Warn hears of what does not stop a read. It may be nil.
	Warn func(error)
}

// Path is the ledger's file.
func (b Bank) Path() string { return filepath.Join(b.Dir, LedgerFile) }

func (b Bank) warn(err error) {
	if b.Warn != nil && err != nil {
		b.Warn(err)
	}
}

// TamperedError means that the ledger as a whole cannot be believed.
type TamperedError struct {
	Path  string
	Cause error
}

func (e *TamperedError) Error() string {
	return fmt.Sprintf("the bank %s cannot be trusted: %v; run genie-bank-review verify", e.Path, e.Cause)
}

// Connect opens a ledger with an SQLite open mode (ro, rw or rwc).
//
// The journal is the rollback kind, since a reader of a WAL file may need to write beside it.
func Connect(path, mode string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	const options = "_busy_timeout=30000&_sync=EXTRA&_stmt_cache_size=8&mode="
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: options + mode}
	db, err := sql.Open("sqlite3", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// transact runs f on one snapshot of the ledger, which nothing has checked yet.
func (b Bank) transact(ctx context.Context, mode string, f func(*sql.Tx) error) error {
	if _, err := os.Stat(b.Path()); errors.Is(err, fs.ErrNotExist) {
		return b.explainMissing()
	}
	db, err := Connect(b.Path(), mode)
	if err != nil {
		return err
	}
	defer db.Close()
	err = statedb.Update(ctx, db, func(tx *sql.Tx) error {
		var format int
		if err := tx.QueryRowContext(ctx, "PRAGMA user_version").Scan(&format); err != nil {
			return err
		}
		if format > Format {
			return fmt.Errorf("the bank %s has format %d: %w", b.Path(), format, statedb.ErrNewer)
		}
		return f(tx)
	})
	return b.explain(err)
}

func (b Bank) tampered(cause error) error { return &TamperedError{b.Path(), cause} }

// explainMissing tells a bank that was never made from one that was taken away.
func (b Bank) explainMissing() error {
	seen, err := b.readMark()
	if err == nil && seen.Seq <= 0 {
		return fault.BadRequest.Errorf("%s: %w", b.Dir, ErrNoBank)
	}
	gone := b.tampered(fmt.Errorf("it is gone, but %s shows that it was there", b.MarkFile))
	return errors.Join(err, gone)
}

// explain says what a failed transaction means for the bank.
func (b Bank) explain(err error) error {
	failure, ok := errors.AsType[sqlite3.Error](err)
	switch {
	case errors.Is(err, errTree):
		return b.tampered(err)
	case !ok:
		return err
	case failure.ExtendedCode == sqlite3.ErrReadonlyRollback:
		return fmt.Errorf(
			"a write to the bank %s was cut off; its owner undoes it by running genie-bank-review verify", b.Path())
	case failure.Code == sqlite3.ErrCorrupt, failure.Code == sqlite3.ErrNotADB:
		return b.tampered(err)
	case failure.Code == sqlite3.ErrError: // such as a missing table
		return b.tampered(err)
	}
	return fmt.Errorf("the bank %s: %w", b.Path(), err)
}

// Read runs f on the bank as it is now.
func (b Bank) Read(ctx context.Context, f func(*View) error) error { return b.Visit(ctx, "ro", f) }

// Peek reports whether Read would succeed, and leaves the mark as it is.
func (b Bank) Peek(ctx context.Context) error {
	seen, err := b.readMark()
	if err != nil {
		return err
	}
	return b.transact(ctx, "ro", func(tx *sql.Tx) error {
		_, err := b.view(ctx, tx, seen)
		return err
	})
}

// Visit is Read in a given open mode, for the code that writes.
func (b Bank) Visit(ctx context.Context, mode string, f func(*View) error) error {
	// The mark is read first. If it were read later, another reader could have moved it past the snapshot.
	seen, err := b.readMark()
	if err != nil {
		return err
	}
	var v *View
	err = b.transact(ctx, mode, func(tx *sql.Tx) (err error) {
		if v, err = b.view(ctx, tx, seen); err != nil {
			return err
		}
		// Noted even if f fails, and again below if f has added to the ledger.
		seen = b.advance(seen, v)
		return f(v)
	})
	if err != nil {
		return err
	}
	b.advance(seen, v)
	return nil
}

// StoredKey is the public key in the bank's folder.
func (b Bank) StoredKey() (key PublicKey, err error) {
	key, err = readPublicKey(filepath.Join(b.Dir, PublicKeyFile))
	if err != nil {
		return "", fmt.Errorf("the bank's %s: %w; set bank.publicKey, or run genie-bank-review repair",
			PublicKeyFile, err)
	}
	return key, nil
}

func readPublicKey(path string) (PublicKey, error) {
	const maxBytes = 1024
	data, err := textfile.ReadFile(path, maxBytes)
	if err != nil {
		return "", err
	}
	key := PublicKey(bytes.TrimSpace(data))
	return key, key.Check()
}
