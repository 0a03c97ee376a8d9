package nix

import (
	"cmp"
	"crypto/sha256"
	"database/sql/driver"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"genie/internal/lazy"
	"genie/sandbox"
)

// Source is a prepared tree that an evaluation may see.
type Source struct {
	Archive
	Dir         string // on the host
	Fingerprint string

	name    string // of its store path, if that is not "source"
	content Hash   // set for a file that is known by its bytes
}

var storeName = lazy.Regexp(`^[\w+?=-][\w+.?=-]{0,210}$`)

// address is the source's store path, and the content address from which that follows.
func (s Source) address() (storePath, contentAddress string) {
	name := cmp.Or(s.name, sourceName)
	if s.content == (Hash{}) {
		return storePathOf("source", s.Hash, name), "fixed:r:sha256:" + s.Hash.Base32()
	}
	output := sha256.Sum256(fmt.Appendf(nil, "fixed:out:sha256:%x:", s.content[:]))
	return storePathOf("output:out", output, name), "fixed:sha256:" + s.content.Base32()
}

// storeSchema is the layout of Nix's store database at version 10, which every
// release since 2.0 reads. Having `nix-store --load-db` write it would cost as
// much as the evaluation itself.
//
// Each derivation is a transaction, so the pages are small and the indexes few. Nix lets
// the write-ahead log grow to 40,000 pages, which count against the evaluation's memory.
const (
	storeSchemaVersion = "10"
	storeSchema        = `
PRAGMA page_size = 1024;
CREATE TABLE ValidPaths (id INTEGER PRIMARY KEY NOT NULL, path TEXT NOT NULL UNIQUE,
	hash TEXT NOT NULL, registrationTime INTEGER NOT NULL, deriver TEXT, narSize INTEGER,
	ultimate INTEGER, sigs TEXT, ca TEXT);
CREATE TABLE Refs (referrer INTEGER NOT NULL REFERENCES ValidPaths ON DELETE CASCADE,
	reference INTEGER NOT NULL REFERENCES ValidPaths, PRIMARY KEY (referrer, reference)) WITHOUT ROWID;
CREATE TABLE DerivationOutputs (drv INTEGER NOT NULL REFERENCES ValidPaths ON DELETE CASCADE,
	id TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (drv, id)) WITHOUT ROWID;`
)

// store returns what makes the sources valid paths in an otherwise empty store.
func store(sources []Source) ([]sandbox.Mount, []sandbox.File, error) {
	var mounts []sandbox.Mount
	var validPaths [][]driver.Value
	seen := map[string]bool{}
	for _, s := range sources {
		storePath, contentAddress := s.address()
		if seen[storePath] {
			continue
		}
		seen[storePath] = true
		hash := fmt.Sprintf("sha256:%x", s.Hash[:])
		if s.Dir != "" {
			mounts = append(mounts, sandbox.Mount{Source: s.Dir, Target: storePath})
		}
		validPaths = append(validPaths, []driver.Value{storePath, hash, s.Size, contentAddress})
	}
	const insert = "INSERT INTO ValidPaths (path, hash, narSize, ca, registrationTime) VALUES (?, ?, ?, ?, 1)"
	db, err := database(storeSchema, insert, validPaths)
	if err != nil {
		return nil, nil, err
	}
	// These two bytes of the header say that the file has a write-ahead log, which spares Nix the change.
	db[18], db[19] = 2, 2
	files := []sandbox.File{
		{Path: "/nix/var/nix/db/db.sqlite", Data: db},
		{Path: "/nix/var/nix/db/schema", Data: []byte(storeSchemaVersion)},
	}
	return mounts, files, nil
}

// database builds an SQLite file in memory.
func database(schema, insert string, rows [][]driver.Value) ([]byte, error) {
	opened, err := new(sqlite3.SQLiteDriver).Open(":memory:")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	conn, ok := opened.(*sqlite3.SQLiteConn)
	if !ok {
		return nil, fmt.Errorf("the SQLite driver returned a %T", opened)
	}
	if _, err := conn.Exec(schema, nil); err != nil {
		return nil, err
	}
	for _, row := range rows {
		if _, err := conn.Exec(insert, row); err != nil {
			return nil, err
		}
	}
	return conn.Serialize("main")
}
