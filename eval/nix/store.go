package nix

import (
	"database/sql/driver"
	"fmt"

	"github.com/mattn/go-sqlite3"

	"genie/sandbox"
)

// Source is a prepared tree that an evaluation may see.
type Source struct {
	Archive
	Dir         string // on the host
	Fingerprint string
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
	seen := map[Hash]bool{}
	for _, s := range sources {
		if seen[s.Hash] {
			continue
		}
		seen[s.Hash] = true
		storePath := s.Hash.StorePath()
		hash, contentAddress := fmt.Sprintf("sha256:%x", s.Hash[:]), "fixed:r:sha256:"+s.Hash.Base32()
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
