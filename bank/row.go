package bank

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"fmt"
	"iter"
)

// row is a row of the ledger. Nothing in it is believed until it is checked.
type row struct {
	seq             int64
	body, signature []byte
	text            string
	// Record is zero if the body is malformed or belongs at another place.
	Record
}

// rowColumns bound what a planted row can make a reader load, and give each column its type.
const rowColumns = `seq, substr(CAST(record AS BLOB), 1, 8192), substr(CAST(signature AS BLOB), 1, 65),
	coalesce(substr(CAST(text AS TEXT), 1, 131072), '')`

func scanRow(scan func(...any) error) (row, error) {
	var r row
	if err := scan(&r.seq, &r.body, &r.signature, &r.text); err != nil {
		return r, err
	}
	err := json.Unmarshal(r.body, &r.Record)
	if err != nil || r.Seq != r.seq {
		r.Record = Record{}
	}
	return r, nil
}

// rows reads the ledger. Only a constant may be given as the clause.
func rows(ctx context.Context, tx *sql.Tx, clause string, seq int64) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		query := "SELECT " + rowColumns + " FROM ledger WHERE " + clause //nolint:gosec // constants
		found, err := tx.QueryContext(ctx, query, seq)
		if err != nil {
			yield(row{}, err)
			return
		}
		defer found.Close()
		for found.Next() {
			if !yield(scanRow(found.Scan)) {
				return
			}
		}
		if err := found.Err(); err != nil {
			yield(row{}, err)
		}
	}
}

func (r row) hasRecord() bool { return r.Seq > 0 }

func (r row) textIntact() bool { return Sum([]byte(r.text)) == r.Text }

func (r row) signedBy(key PublicKey) bool {
	raw := key.raw()
	return r.Key == key && raw != nil && ed25519.Verify(raw, Message(r.body), r.signature)
}

// name is how an audit refers to the row.
func (r row) name() string {
	if r.DocumentID == "" {
		return fmt.Sprintf("record %d", r.seq)
	}
	return fmt.Sprintf("record %d (%.100s)", r.seq, r.DocumentID)
}

// asEntry checks nothing.
func (r row) asEntry() Entry {
	return Entry{DocumentID: r.DocumentID, Text: r.text, ApprovedBy: r.Operator, ApprovedAt: r.Time, Record: r.Seq}
}
