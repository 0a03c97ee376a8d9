package nix

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"path"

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
const (
	storeSchemaVersion = "10"
	storeSchema        = `
CREATE TABLE ValidPaths (id INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, path TEXT NOT NULL UNIQUE,
	hash TEXT NOT NULL, registrationTime INTEGER NOT NULL, deriver TEXT, narSize INTEGER,
	ultimate INTEGER, sigs TEXT, ca TEXT);
CREATE TABLE Refs (referrer INTEGER NOT NULL REFERENCES ValidPaths ON DELETE CASCADE,
	reference INTEGER NOT NULL REFERENCES ValidPaths, PRIMARY KEY (referrer, reference));
CREATE TABLE DerivationOutputs (drv INTEGER NOT NULL REFERENCES ValidPaths ON DELETE CASCADE,
	id TEXT NOT NULL, path TEXT NOT NULL, PRIMARY KEY (drv, id));
CREATE INDEX DerivationOutputsByPath ON DerivationOutputs (path);`

	fetcherCacheSchema = `CREATE TABLE Cache (domain TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	timestamp INTEGER NOT NULL, PRIMARY KEY (domain, key))`
)

// store returns what makes the sources valid paths in an otherwise empty store.
func (n Nix) store(sources []Source) ([]sandbox.Mount, []sandbox.File, error) {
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
		mounts = append(mounts, sandbox.Mount{Source: s.Dir, Target: storePath})
		validPaths = append(validPaths, []driver.Value{storePath, hash, s.Size, contentAddress})
	}
	const insert = "INSERT INTO ValidPaths (path, hash, narSize, ca, registrationTime) VALUES (?, ?, ?, ?, 1)"
	db, err := database(storeSchema, insert, validPaths)
	if err != nil {
		return nil, nil, err
	}
	files := []sandbox.File{
		{Path: "/nix/var/nix/db/db.sqlite", Data: db},
		{Path: "/nix/var/nix/db/schema", Data: []byte(storeSchemaVersion)},
	}
	if name := n.fetcherCache(); name != "" {
		cache, err := fetcherCacheOf(sources)
		if err != nil {
			return nil, nil, err
		}
		files = append(files, sandbox.File{Path: sandbox.Home + "/.cache/nix/" + name, Data: cache})
	}
	return mounts, files, nil
}

// fetcherCacheOf tells Nix the store path of each source's fingerprint.
func fetcherCacheOf(sources []Source) ([]byte, error) {
	var rows [][]driver.Value
	for _, s := range sources {
		// Nix compares keys as text, so the fields must be in its order. That is alphabetical, as a map's are.
		key, err := json.Marshal(map[string]string{
			"fingerprint": s.Fingerprint, "method": "nar", "name": "source", "path": "/", "store": storeDir,
		})
		if err != nil {
			return nil, err
		}
		rows = append(rows, []driver.Value{string(key), `{"storePath":"` + path.Base(s.Hash.StorePath()) + `"}`})
	}
	return database(fetcherCacheSchema, "INSERT OR IGNORE INTO Cache VALUES ('fetchToStore', ?, ?, 1)", rows)
}

// fetcherCache names the file without which newer versions read every source
// again on each run. A version that ignores our entries is slower, never wrong.
func (n Nix) fetcherCache() string {
	switch {
	case n.minor < finalInputs:
		return ""
	case n.minor < 26:
		return "fetcher-cache-v2.sqlite"
	case n.minor < 30:
		return "fetcher-cache-v3.sqlite"
	default:
		return "fetcher-cache-v4.sqlite"
	}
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
