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
	Bank  bank.Bank
	Queue review.Queue
	// Screen checks each entry again. Nil means the stock rules, with no private markers or repositories.
	Screen *screen.Screen
	// Key is set by [Owner.UseKey] or [Owner.Init]. Without one, signing and Repair are refused.
	Key      Key
	Operator string
}

// UseKey loads the key, and from then on believes only what it signed.
func (o *Owner) UseKey(path string) (err error) {
	if o.Key, err = LoadKey(path); err != nil {
		return err
	}
	o.Bank.Key = o.Key.Public()
	o.Bank.MarkFile = MarkFile(path)
	return nil
}

// now is the time as records and decisions hold it.
func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

// currentEntry returns nil if the document has no entry that verifies.
func currentEntry(ctx context.Context, b bank.Bank, documentID string) (e *bank.Entry, err error) {
	err = b.Read(ctx, func(v *bank.View) error {
		e, err = v.Get(ctx, documentID)
		return err
	})
	return e, err
}

func checkNote(what, note string) error {
	if len(note) > MaxNoteBytes || printable.Line(note) != note {
		return fault.BadRequest.Errorf("%s must be one line of at most %d bytes", what, MaxNoteBytes)
	}
	return nil
}

const lockRetry = 5 * time.Millisecond

// withLock checks the operator's name, and runs f with other reviewers shut out.
func (o Owner) withLock(ctx context.Context, f func() error) error {
	if err := checkNote("--operator", o.Operator); err != nil {
		return err
	}
	lock := flock.New(o.Bank.Dir, flock.SetFlag(os.O_RDONLY))
	_, err := lock.TryLockContext(ctx, lockRetry)
	if errors.Is(err, os.ErrNotExist) {
		return fault.BadRequest.Errorf("%s: %w", o.Bank.Dir, bank.ErrNoBank)
	}
	if err != nil {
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
			cause := errors.New("it ends in rows that this key did not sign")
			return &bank.TamperedError{Path: o.Bank.Path(), Cause: cause}
		}
		if err := f(&Change{View: v, key: o.Key, operator: o.Operator}); err != nil {
			return err
		}
		return saveTree(ctx, v.Tx, v.Tree)
	})
}

func saveTree(ctx context.Context, tx *sql.Tx, t *bank.Tree) error {
	// An empty node is a nil slice, which the driver sends as NULL.
	const insert = "INSERT OR REPLACE INTO tree VALUES (?, coalesce(?, x''))"
	for _, path := range t.Paths() {
		if _, err := tx.ExecContext(ctx, insert, path, t.Changed[path]); err != nil {
			return err
		}
	}
	return nil
}

// append completes a record, signs it and adds it.
func (c *Change) append(ctx context.Context, r bank.Record, text string) error {
	if c.key.private == nil {
		return errNoKey
	}
	r.Seq = c.Head.Seq + 1
	r.Prev = c.HeadHash
	r.Operator = c.operator
	r.Time = now()
	r.Key = c.key.Public()
	if err := c.Tree.Apply(r); err != nil {
		return err
	}
	r.Root = c.Tree.Root
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	signature := ed25519.Sign(c.key.private, bank.Message(body))
	_, err = c.Tx.ExecContext(ctx, "INSERT INTO ledger VALUES (?, ?, ?, ?)", r.Seq, string(body), signature, text)
	if err != nil {
		return err
	}
	c.Head = r
	c.HeadHash = bank.Sum(body)
	return nil
}

// unindex takes a document's current entry out of the search index, and reports whether there is one.
func (c *Change) unindex(ctx context.Context, documentID string) (bool, error) {
	seq, err := c.Current(documentID)
	if err != nil || seq == 0 {
		return false, err
	}
	_, err = c.Tx.ExecContext(ctx, "DELETE FROM search WHERE docid = ?", seq)
	return true, err
}

func index(ctx context.Context, tx *sql.Tx, e bank.Entry) error {
	title, body := bank.SearchColumns(e)
	_, err := tx.ExecContext(ctx, "INSERT OR REPLACE INTO search (docid, title, body) VALUES (?, ?, ?)",
		e.Record, title, body)
	return err
}

// Admit makes text the document's current entry.
func (c *Change) Admit(ctx context.Context, documentID, text string) error {
	if _, err := c.unindex(ctx, documentID); err != nil {
		return err
	}
	r := bank.Record{Kind: bank.Admit, DocumentID: documentID, Text: bank.Sum([]byte(text))}
	if err := c.append(ctx, r, text); err != nil {
		return err
	}
	return index(ctx, c.Tx, bank.Entry{DocumentID: documentID, Text: text, Record: c.Head.Seq})
}

func (c *Change) revoke(ctx context.Context, documentID, reason string) error {
	current, err := c.unindex(ctx, documentID)
	if err != nil {
		return err
	}
	if !current {
		return fault.BadRequest.Errorf("the bank has no entry with the document id %.120q; "+
			"genie-bank-review list --bank shows those it has", documentID)
	}
	return c.append(ctx, bank.Record{Kind: bank.Revoke, DocumentID: documentID, Reason: reason}, "")
}

// Revoke ends a document's entry, and returns the record that says so.
func (o Owner) Revoke(ctx context.Context, documentID, reason string) (r bank.Record, err error) {
	if err := checkNote("the reason", reason); err != nil {
		return r, err
	}
	err = o.withLock(ctx, func() error {
		return o.Write(ctx, func(c *Change) error {
			if err := c.revoke(ctx, documentID, reason); err != nil {
				return err
			}
			r = c.Head
			return nil
		})
	})
	if err != nil {
		return r, fmt.Errorf("nothing was revoked: %w", err)
	}
	return r, nil
}
