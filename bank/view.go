package bank

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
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
	// Score is how well it matches a query, from 0 to 1. Only a search sets it.
	Score float64 `json:"score,omitempty"`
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

// view finds the head and checks it against the mark. It reads only the records since the mark.
func (b Bank) view(ctx context.Context, tx *sql.Tx, seen mark) (*View, error) {
	linked, followedKey, err := follow(ctx, tx, seen)
	if err != nil {
		return nil, err
	}
	key := cmp.Or(b.Key, followedKey)
	if key == "" {
		if key, err = b.StoredKey(); err != nil {
			return nil, err
		}
	}
	v := &View{Tx: tx}
	if err := v.findHead(ctx, key, seen.Seq); err != nil {
		return nil, err
	}
	chainBroken := seen.Seq > 0 && linked < max(seen.Seq, v.Head.Seq)
	noHead := v.Head.Seq == 0
	otherKeyInForce := followedKey != "" && followedKey != key
	switch {
	case chainBroken:
		return nil, b.tampered(fmt.Errorf("it does not continue from record %d, which %s notes as seen, "+
			"so it is an older or altered copy", seen.Seq, b.MarkFile))
	case v.Head.Kind == Handover, noHead && otherKeyInForce:
		successor := cmp.Or(followedKey, v.Head.Successor)
		return nil, fmt.Errorf("the bank's key was replaced by %s; use that one (--key-file, bank.publicKey)",
			successor)
	case noHead:
		return nil, b.tampered(fmt.Errorf("its newest records are not signed by the key %s", key))
	}
	v.Tree = newTree(v.Head.Root, treeLoader(ctx, tx))
	return v, nil
}

// findHead looks back as far as oldest for the newest record that key signed. Head stays zero if there is none.
func (v *View) findHead(ctx context.Context, key PublicKey, oldest int64) error {
	for r, err := range rows(ctx, v.Tx, "seq >= ? ORDER BY seq DESC", oldest) {
		if err != nil {
			return err
		}
		if r.signedBy(key) {
			v.Head = r.Record
			v.HeadHash = Sum(r.body)
			return nil
		}
		v.Strays++
	}
	return nil
}

func treeLoader(ctx context.Context, tx *sql.Tx) func(string) ([]byte, error) {
	// The query bounds what a planted node can make a reader load.
	const query = "SELECT substr(CAST(node AS BLOB), 1, 1048576) FROM tree WHERE path = ?"
	// To watch a context the driver starts a goroutine, which costs more than one row does. tx watches it anyway.
	ctx = context.WithoutCancel(ctx)
	return func(path string) (node []byte, err error) {
		err = tx.QueryRowContext(ctx, query, path).Scan(&node)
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
	key = seen.Key
	lastHash := seen.Hash
	for r, err := range rows(ctx, tx, "seq >= ? ORDER BY seq", seen.Seq) {
		if err != nil {
			return 0, "", err
		}
		hash := Sum(r.body)
		isMarked := linked == 0 && hash == seen.Hash
		isNext := linked > 0 && r.Prev == lastHash && r.Seq == linked+1
		if !isMarked && !isNext {
			break
		}
		if r.Kind == Handover && r.signedBy(key) {
			key = r.Successor
		}
		linked = r.Seq
		lastHash = hash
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
	if err != nil || seq == 0 {
		return nil, err
	}
	return v.at(ctx, seq)
}

func (v *View) at(ctx context.Context, seq int64) (*Entry, error) {
	const query = "SELECT " + rowColumns + " FROM ledger WHERE seq = ?"
	r, err := scanRow(v.Tx.QueryRowContext(context.WithoutCancel(ctx), query, seq).Scan) // as in treeLoader
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return v.entry(r)
}

// entry returns nil unless the row is its document's current entry, intact. All that a recall returns passes here.
func (v *View) entry(r row) (*Entry, error) {
	seq, digest, err := v.Tree.find(r.DocumentID)
	if err != nil {
		return nil, err
	}
	// The digest covers the row's key, so the tree vouches for that key even if it is an earlier one.
	current := seq != 0 && digest == r.Digest()
	if !current || !r.textIntact() || !r.signedBy(r.Key) {
		return nil, nil
	}
	e := r.asEntry()
	return &e, nil
}

// All lists the current entries, oldest first.
func (v *View) All(ctx context.Context) ([]Entry, error) {
	entries := []Entry{}
	for r, err := range rows(ctx, v.Tx, "seq <= ? ORDER BY seq", v.Head.Seq) {
		if err != nil {
			return nil, err
		}
		e, err := v.entry(r)
		if err != nil {
			return nil, err
		}
		if e != nil {
			entries = append(entries, *e)
		}
	}
	return entries, nil
}
