package admit

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"genie/bank"
	"genie/bank/rank"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/quotas/statedb"
)

const (
	ledgerSchema = `CREATE TABLE ledger (seq INTEGER PRIMARY KEY, record TEXT NOT NULL, ` +
		`signature BLOB NOT NULL, text TEXT NOT NULL);`
	// derivedSchema can be made again from the ledger.
	derivedSchema = `
DROP TABLE IF EXISTS tree;
DROP TABLE IF EXISTS search;
CREATE TABLE tree (path TEXT PRIMARY KEY, node BLOB NOT NULL);
` + rank.Schema
)

// Init makes a key and an empty bank. It replaces neither.
func (o *Owner) Init(ctx context.Context, keyFile string) error {
	if _, err := os.Stat(o.Bank.Dir); err != nil {
		if err := makeDir(o.Bank.Dir); err != nil {
			return err
		}
	}
	return o.withLock(ctx, func() (err error) {
		if _, err := os.Lstat(o.Bank.Path()); err == nil {
			return fault.BadRequest.Errorf("there is a bank at %s already; "+
				"to give it a new key, run genie-bank-review rekey", o.Bank.Path())
		}
		if o.Key, err = createKey(keyFile); err != nil {
			return err
		}
		if err := o.create(ctx); err != nil {
			return errors.Join(err, os.Remove(keyFile)) // it has signed nothing that lasts
		}
		return o.UseKey(keyFile)
	})
}

// create builds the ledger under another name, so that no reader sees half of one.
func (o Owner) create(ctx context.Context) error {
	draft := o.Bank.Path() + ".new"
	if err := o.writeDraft(ctx, draft); err != nil {
		return err
	}
	if err := os.Chmod(draft, 0o644); err != nil {
		return err
	}
	if err := o.publishKey(); err != nil {
		return err
	}
	if err := os.Rename(draft, o.Bank.Path()); err != nil {
		return err
	}
	return durable.SyncDir(o.Bank.Dir)
}

// writeDraft makes a ledger with its key's record, in place of what an earlier try left.
func (o Owner) writeDraft(ctx context.Context, draft string) error {
	for _, leftover := range []string{draft, draft + "-journal"} {
		if err := os.RemoveAll(leftover); err != nil {
			return err
		}
	}
	db, err := bank.Connect(draft, "rwc")
	if err != nil {
		return err
	}
	err = statedb.Update(ctx, db, func(tx *sql.Tx) error {
		setFormat := fmt.Sprintf("PRAGMA user_version = %d", bank.Format)
		if _, err := tx.ExecContext(ctx, ledgerSchema+derivedSchema+setFormat); err != nil {
			return err
		}
		c := Change{View: &bank.View{Tx: tx, Tree: bank.EmptyTree()}, key: o.Key, operator: o.Operator}
		return c.append(ctx, bank.Record{Kind: bank.NewKey}, "")
	})
	return errors.Join(err, db.Close())
}

func (o Owner) publishKey() error {
	if o.Key.private == nil {
		return errNoKey
	}
	return durable.Write(filepath.Join(o.Bank.Dir, bank.PublicKeyFile), []byte(o.Key.Public()+"\n"), 0o644)
}

// Rekey makes a new key and has it vouch for the bank as it is. If the owner has the
// old key, that hands over to the new one, and workers follow by themselves.
func (o *Owner) Rekey(ctx context.Context, newKeyFile string) error {
	return o.withLock(ctx, func() error {
		err := o.Write(ctx, func(c *Change) error { return c.rekey(ctx, newKeyFile) })
		if err != nil {
			return err
		}
		if err := o.UseKey(newKeyFile); err != nil {
			return err
		}
		publishErr := o.publishKey()
		// Reading leaves the new key its mark.
		markErr := o.Bank.Read(ctx, func(*bank.View) error { return nil })
		return errors.Join(publishErr, markErr)
	})
}

func (c *Change) rekey(ctx context.Context, newKeyFile string) error {
	next, err := createKey(newKeyFile)
	if err != nil {
		return err
	}
	if c.key.private != nil {
		if err := c.append(ctx, bank.Record{Kind: bank.Handover, Successor: next.Public()}, ""); err != nil {
			return err
		}
	}
	c.key = next
	return c.append(ctx, bank.Record{Kind: bank.NewKey}, "")
}

// Repair removes rows that the key did not sign from the ledger's end, and rebuilds what is derived. It signs nothing.
func (o Owner) Repair(ctx context.Context) error {
	return o.withLock(ctx, func() error {
		return o.Bank.Visit(ctx, "rw", func(v *bank.View) error { return o.repair(ctx, v) })
	})
}

func (o Owner) repair(ctx context.Context, v *bank.View) error {
	replay, err := v.Replay(ctx, new(bank.Audit))
	if err != nil {
		return err
	}
	if replay.Tree.Root != v.Head.Root {
		return fault.Refused.Errorf("signed records are missing or altered, which no repair can undo; "+
			"restore %s from a backup", o.Bank.Path())
	}
	const deleteStrays = "DELETE FROM ledger WHERE seq NOT BETWEEN 1 AND ?;"
	if _, err := v.Tx.ExecContext(ctx, deleteStrays+derivedSchema, v.Head.Seq); err != nil {
		return err
	}
	for _, e := range replay.Current {
		if err := index(ctx, v.Tx, e); err != nil {
			return err
		}
	}
	treeErr := saveTree(ctx, v.Tx, replay.Tree)
	publishErr := o.publishKey()
	return errors.Join(treeErr, publishErr)
}
