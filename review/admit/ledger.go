// Package admit is the only code that signs, or writes to the bank or to
// Hindsight. It is never linked into genie-worker.
package admit

import (
	"context"
	"crypto/ed25519"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"genie/bank"
	"genie/internal/fault"
	"genie/internal/printable"
	"genie/review"
	"genie/review/screen"
)

// MaxNoteBytes limits an operator's name, and a reason.
const MaxNoteBytes = 500

// Owner is a person with the key, at work on a bank and its queue.
type Owner struct {
	Bank     bank.Bank
	Queue    review.Queue
	Screen   *screen.Screen
	Key      Key
	Operator string
}

// UseKey loads the key, and from then on believes only what it signed.
func (o *Owner) UseKey(path string) (err error) {
	if o.Key, err = LoadKey(path); err == nil {
		o.Bank.Key, o.Bank.MarkFile = o.Key.Public(), MarkFile(path)
	}
	return err
}

func checkNote(what, note string) error {
	if len(note) > MaxNoteBytes || printable.Line(note) != note {
		return fault.BadRequest.Errorf("%s must be one line of at most %d bytes", what, MaxNoteBytes)
	}
	return nil
}

// alone runs f with other reviewers shut out.
func (o Owner) alone(ctx context.Context, f func() error) error {
	if err := checkNote("--operator", o.Operator); err != nil {
		return err
	}
	lock := flock.New(o.Bank.Dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, os.ErrNotExist) {
		return fault.BadRequest.Errorf("%s: %w", o.Bank.Dir, bank.ErrNoBank)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	return f()
}

// Change is an open transaction on the ledger.
type Change struct {
	*bank.View
	key      Key
	operator string
}

// Write commits what f appends, all or nothing.
func (o Owner) Write(ctx context.Context, f func(*Change) error) error {
	return o.Bank.Visit(ctx, "rw", func(v *bank.View) error {
		if v.Strays > 0 {
			return &bank.TamperedError{Path: o.Bank.Path(), Cause: errors.New("it ends in rows that this key did not sign")}
		}
		if err := f(&Change{v, o.Key, o.Operator}); err != nil {
			return err
		}
		return saveTree(ctx, v.Tx, v.Tree)
	})
}

func saveTree(ctx context.Context, tx *sql.Tx, t *bank.Tree) error {
	for _, path := range t.Paths() {
		if _, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO tree VALUES (?, coalesce(?, x''))", path, t.Changed[path]); err != nil {
			return err
		}
	}
	return nil
}

// append completes a record, signs it and adds it.
func (c *Change) append(ctx context.Context, r bank.Record, text string) error {
	r.Seq, r.Prev = c.Head.Seq+1, c.HeadHash
	r.Operator, r.Time, r.Key = c.operator, time.Now().UTC().Truncate(time.Second), c.key.Public()
	if err := c.Tree.Apply(r); err != nil {
		return err
	}
	r.Root = c.Tree.Root
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = c.Tx.ExecContext(ctx, "INSERT INTO ledger VALUES (?, ?, ?, ?)", r.Seq, string(body), ed25519.Sign(c.key.private, bank.Message(body)), text)
	c.Head, c.HeadHash = r, bank.Sum(body)
	return err
}

// unindex takes a document's current entry out of the search index, and reports whether there is one.
func (c *Change) unindex(ctx context.Context, documentID string) (bool, error) {
	seq, err := c.Current(documentID)
	if seq > 0 {
		_, err = c.Tx.ExecContext(ctx, "DELETE FROM search WHERE docid = ?", seq)
	}
	return seq > 0, err
}

func index(ctx context.Context, tx *sql.Tx, e bank.Entry) error {
	title, body := bank.SearchColumns(e)
	_, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO search (docid, title, body) VALUES (?, ?, ?)", e.Record, title, body)
	return err
}

// Admit makes text the document's current entry.
func (c *Change) Admit(ctx context.Context, documentID, text string) error {
	if _, err := c.unindex(ctx, documentID); err != nil {
		return err
	}
	if err := c.append(ctx, bank.Record{Kind: bank.Admit, DocumentID: documentID, Text: bank.Sum([]byte(text))}, text); err != nil {
		return err
	}
	return index(ctx, c.Tx, bank.Entry{DocumentID: documentID, Text: text, Record: c.Head.Seq})
}

// Revoke ends a document's entry, and returns the record that says so.
func (o Owner) Revoke(ctx context.Context, documentID, reason string) (r bank.Record, err error) {
	if err := checkNote("the reason", reason); err != nil {
		return r, err
	}
	err = o.alone(ctx, func() error {
		return o.Write(ctx, func(c *Change) error {
			if current, err := c.unindex(ctx, documentID); err != nil {
				return err
			} else if !current {
				return fault.BadRequest.Errorf("the bank has no entry with the document id %.120q; genie-bank-review list --bank shows those it has", documentID)
			}
			err := c.append(ctx, bank.Record{Kind: bank.Revoke, DocumentID: documentID, Reason: reason}, "")
			r = c.Head
			return err
		})
	})
	if err != nil {
		return r, fmt.Errorf("nothing was revoked: %w", err)
	}
	return r, nil
}
