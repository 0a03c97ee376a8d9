package nix

import (
	"database/sql/driver"
	"encoding/json"
	"path"
	"strings"

	"genie/sandbox"
)

const fetcherCacheSchema = `CREATE TABLE Cache (domain TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
	timestamp INTEGER NOT NULL, PRIMARY KEY (domain, key))`

// cacheRow is one thing that Nix would have remembered of a fetch.
type cacheRow struct {
	domain string
	// Nix compares keys as text, so the fields must be in its order. That is alphabetical, as a map's are in JSON.
	key   map[string]string
	value cacheValue
}

// cacheValue has the fields that the domains use between them.
type cacheValue struct {
	StorePath    string `json:"storePath,omitempty"`
	Hash         Hash   `json:"hash,omitzero"`
	NarHash      Hash   `json:"narHash,omitzero"`
	TreeHash     string `json:"treeHash,omitempty"`
	RevCount     int64  `json:"revCount,omitempty"`
	LastModified *int64 `json:"lastModified,omitempty"`
}

// sourceRows tell Nix the tree of each source's fingerprint. Without them it reads every source again on each run.
func (n Nix) sourceRows(sources []Source) []cacheRow {
	var rows []cacheRow
	for _, s := range sources {
		key := map[string]string{"fingerprint": s.Fingerprint, "method": "nar", "path": "/"}
		if n.minor >= hashedPaths {
			rows = append(rows, cacheRow{"sourcePathToHash", key, cacheValue{Hash: s.Hash}})
			continue
		}
		key["name"], key["store"] = "source", storeDir
		rows = append(rows, cacheRow{"fetchToStore", key, cacheValue{StorePath: path.Base(s.Hash.StorePath())}})
	}
	return rows
}

// fetcherCache is the file with the rows, if this Nix has use for one. One that ignores it is slower, never wrong.
func (n Nix) fetcherCache(rows []cacheRow) ([]sandbox.File, error) {
	if n.minor < finalInputs {
		return nil, nil
	}
	var values [][]driver.Value
	for _, row := range rows {
		var key strings.Builder
		keys := json.NewEncoder(&key)
		keys.SetEscapeHTML(false) // a URL's & must be spelled as Nix spells it
		if err := keys.Encode(row.key); err != nil {
			return nil, err
		}
		value, err := json.Marshal(row.value)
		if err != nil {
			return nil, err
		}
		values = append(values, []driver.Value{row.domain, strings.TrimSpace(key.String()), string(value)})
	}
	data, err := database(fetcherCacheSchema, "INSERT OR IGNORE INTO Cache VALUES (?, ?, ?, 1)", values)
	if err != nil {
		return nil, err
	}
	return []sandbox.File{{Path: sandbox.Home + "/.cache/nix/" + n.fetcherCacheName(), Data: data}}, nil
}

func (n Nix) fetcherCacheName() string {
	switch {
	case n.minor < 25, n.minor == 25 && n.patch < 3:
		return "fetcher-cache-v2.sqlite"
	case n.minor < 31:
		return "fetcher-cache-v3.sqlite"
	default:
		return "fetcher-cache-v4.sqlite"
	}
}
