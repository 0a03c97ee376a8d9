package bank

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// Entry is an approved memory.
type Entry struct {
	DocumentID string    `json:"document_id"`
	Text       string    `json:"text"`
	ApprovedBy string    `json:"approved_by"`
	ApprovedAt time.Time `json:"approved_at"`
	Record     int64     `json:"record"` // its place in the ledger
}

// Title is the text's first line, without its Markdown.
func (e Entry) Title() string {
	first, _, _ := strings.Cut(e.Text, "\n")
	return strings.TrimPrefix(first, "# ")
}

// View is a snapshot of the ledger whose newest signed record has been checked.
type View struct {
	Tx       *sql.Tx
	Head     Record
	HeadHash Hash
	Tree     *Tree
	// Strays counts the rows after Head, which the key did not sign.
	Strays int
}

// rows reads the ledger. Only a constant may be given as the clause.
func rows(ctx context.Context, tx *sql.Tx, clause string, seq int64) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		found, err := tx.QueryContext(ctx, "SELECT "+rowColumns+" FROM ledger WHERE "+clause, seq) //nolint:gosec // constants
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

// view reads the records since seen, and no others.
func (b Bank) view(ctx context.Context, tx *sql.Tx, seen mark) (*View, error) {
	linked, followed, err := follow(ctx, tx, seen)
	if err != nil {
		return nil, err
	}
	key := cmp.Or(b.Key, followed)
	if key == "" {
		if key, err = b.StoredKey(); err != nil {
			return nil, err
		}
	}
	v := &View{Tx: tx}
	for r, err := range rows(ctx, tx, "seq >= ? ORDER BY seq DESC", seen.Seq) {
		if err != nil {
			return nil, err
		}
		if r.signedBy(key) {
			v.Head, v.HeadHash = r.Record, Sum(r.body)
			break
		}
		v.Strays++
	}
	switch {
	case seen.Seq > 0 && (linked < seen.Seq || linked < v.Head.Seq):
		return nil, b.tampered(fmt.Errorf("it does not continue from record %d, which %s notes as seen, so it is an older or altered copy", seen.Seq, b.MarkFile))
	case v.Head.Kind == Handover || v.Head.Seq == 0 && followed != "" && followed != key:
		return nil, fmt.Errorf("the bank's key was replaced by %s; use that one (--key-file, bank.publicKey)", cmp.Or(followed, v.Head.Successor))
	case v.Head.Seq == 0:
		return nil, b.tampered(fmt.Errorf("its newest records are not signed by the key %s", key))
	}
	v.Tree = newTree(v.Head.Root, treeLoader(ctx, tx))
	return v, nil
}

func treeLoader(ctx context.Context, tx *sql.Tx) func(string) ([]byte, error) {
	return func(path string) (node []byte, err error) {
		err = tx.QueryRowContext(ctx, "SELECT substr(CAST(node AS BLOB), 1, 1048576) FROM tree WHERE path = ?", path).Scan(&node)
		if errors.Is(err, sql.ErrNoRows) {
			return nil, nil
		}
		return node, err
	}
}

// follow returns how far the chain runs unbroken from the mark, and the key that is in force there.
func follow(ctx context.Context, tx *sql.Tx, seen mark) (linked int64, key PublicKey, err error) {
	if seen.Seq == 0 {
		return 0, "", nil
	}
	key, last := seen.Key, seen.Hash
	for r, err := range rows(ctx, tx, "seq >= ? ORDER BY seq", seen.Seq) {
		if err != nil {
			return 0, "", err
		}
		if linked == 0 && Sum(r.body) != last || linked > 0 && (r.Prev != last || r.Seq != linked+1) {
			break
		}
		if r.Kind == Handover && r.signedBy(key) {
			key = r.Successor
		}
		linked, last = r.Seq, Sum(r.body)
	}
	return linked, key, nil
}

// Current is the number of the record that admitted a document, even if its row has been damaged, or 0.
func (v *View) Current(documentID string) (int64, error) {
	seq, _, err := v.Tree.find(documentID)
	return seq, err
}

// Get returns a document's current entry, or nil if it has none that verifies.
func (v *View) Get(ctx context.Context, documentID string) (*Entry, error) {
	seq, err := v.Current(documentID)
	if seq == 0 {
		return nil, err
	}
	return v.at(ctx, seq)
}

func (v *View) at(ctx context.Context, seq int64) (*Entry, error) {
	r, err := scanRow(v.Tx.QueryRowContext(ctx, "SELECT "+rowColumns+" FROM ledger WHERE seq = ?", seq).Scan)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return v.entry(r)
}

// entry is the one place where a row becomes an Entry. The tree vouches for the row's key, which may be an earlier one.
func (v *View) entry(r row) (*Entry, error) {
	seq, digest, err := v.Tree.find(r.DocumentID)
	if err != nil || seq == 0 || digest != r.Digest() || Sum([]byte(r.text)) != r.Text || !r.signedBy(r.Key) {
		return nil, err
	}
	return &Entry{r.DocumentID, r.text, r.Operator, r.Time, r.Seq}, nil
}

// All lists the current entries, oldest first.
func (v *View) All(ctx context.Context) ([]Entry, error) {
	entries := []Entry{}
	for r, err := range rows(ctx, v.Tx, "seq <= ? ORDER BY seq", v.Head.Seq) {
		var e *Entry
		if err == nil {
			e, err = v.entry(r)
		}
		if err != nil {
			return nil, err
		}
		if e != nil {
			entries = append(entries, *e)
		}
	}
	return entries, nil
}
