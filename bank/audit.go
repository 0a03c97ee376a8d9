package bank

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// Audit is the outcome of reading the whole ledger.
type Audit struct {
	Records  int64     `json:"records"`
	Entries  int       `json:"entries"`
	Key      PublicKey `json:"public_key"`
	Problems []string  `json:"problems"`
}

// Notef adds a problem.
func (a *Audit) Notef(format string, args ...any) {
	a.Problems = append(a.Problems, fmt.Sprintf(format, args...))
}

// Replay is what the ledger's records add up to.
type Replay struct {
	Tree    *Tree
	Current map[string]Entry // those whose text is intact
	Known   map[string]bool  // every document that was ever admitted
}

// Verify checks every record, and what is derived from them, and names each that is wrong.
func (b Bank) Verify(ctx context.Context, mode string) (Audit, error) {
	a := Audit{Problems: []string{}}
	err := b.Visit(ctx, mode, func(v *View) error {
		a.Records, a.Key = v.Head.Seq, v.Head.Key
		replay, err := v.Replay(ctx, &a)
		if err != nil {
			return err
		}
		if a.Entries = len(replay.Current); replay.Tree.Root != v.Head.Root {
			a.Notef("the records do not add up to what the newest one says; restore the bank from a backup")
			return nil
		}
		return errors.Join(replay.compareTree(ctx, v.Tx, &a), replay.compareSearch(ctx, v.Tx, &a))
	})
	if tampered, ok := errors.AsType[*TamperedError](err); ok {
		a.Notef("%v", tampered.Cause)
		// No head can be believed, but the rows that are wrong in themselves can still be named.
		_ = b.transact(ctx, mode, func(tx *sql.Tx) error {
			_, err := (&View{Tx: tx, Head: Record{Seq: 1 << 62}}).Replay(ctx, &a)
			return err
		})
		err = nil
	}
	return a, err
}

// Replay applies the records up to the head, and notes the rows that are wrong. The
// head's signature covers an unbroken chain, so earlier keys need no other proof.
func (v *View) Replay(ctx context.Context, a *Audit) (Replay, error) {
	replay := Replay{EmptyTree(), map[string]Entry{}, map[string]bool{}}
	var last row
	for r, err := range rows(ctx, v.Tx, "seq >= ? ORDER BY seq", -1<<63) {
		if err != nil {
			return replay, err
		}
		name := fmt.Sprintf("record %d", r.seq)
		if r.DocumentID != "" {
			name += fmt.Sprintf(" (%.100s)", r.DocumentID)
		}
		if r.seq > v.Head.Seq || r.seq < 1 {
			a.Notef("%s was not written by the bank's key; genie-bank-review repair removes it", name)
			continue
		}
		switch {
		case r.seq != last.seq+1:
			a.Notef("the records from %d to %d are missing", last.seq+1, r.seq-1)
		case r.seq > 1 && last.Seq > 0 && r.Seq > 0 && r.Prev != Sum(last.body):
			a.Notef("%s does not follow from record %d", name, last.seq)
		}
		if last = r; !r.signedBy(r.Key) {
			a.Notef("%s was altered or put in another's place: its signature does not verify", name)
		}
		if err := replay.Tree.Apply(r.Record); err != nil {
			return replay, err
		}
		if delete(replay.Current, r.DocumentID); r.Kind == Admit {
			replay.Known[r.DocumentID] = true
		}
		if r.Kind == Admit && Sum([]byte(r.text)) == r.Text {
			replay.Current[r.DocumentID] = Entry{r.DocumentID, r.text, r.Operator, r.Time, r.Seq}
		} else if r.Kind == Admit || r.text != "" {
			a.Notef("%s has a text that was not approved", name)
		}
	}
	return replay, nil
}

func (r Replay) compareTree(ctx context.Context, tx *sql.Tx, a *Audit) error {
	load := treeLoader(ctx, tx)
	for path, want := range r.Tree.Changed {
		got, err := load(path)
		if err != nil {
			return err
		}
		if !bytes.Equal(got, want) {
			a.Notef("the tree of current entries was altered; genie-bank-review repair rebuilds it")
			break
		}
	}
	return nil
}

func (r Replay) compareSearch(ctx context.Context, tx *sql.Tx, a *Audit) error {
	unindexed := map[int64]Entry{}
	for _, e := range r.Current {
		unindexed[e.Record] = e
	}
	indexed, err := tx.QueryContext(ctx, "SELECT docid, coalesce(title, ''), coalesce(body, '') FROM search")
	if err != nil {
		return err
	}
	defer indexed.Close()
	for indexed.Next() {
		var seq int64
		var title, body string
		if err := indexed.Scan(&seq, &title, &body); err != nil {
			return err
		}
		e, ok := unindexed[seq]
		if wantTitle, wantBody := SearchColumns(e); !ok || title != wantTitle || body != wantBody {
			a.Notef("row %d of the search index matches no approved entry; genie-bank-review repair rebuilds it", seq)
		}
		delete(unindexed, seq)
	}
	for _, seq := range slices.Sorted(maps.Keys(unindexed)) {
		a.Notef("record %d (%s) is missing from the search index; genie-bank-review repair rebuilds it", seq, unindexed[seq].DocumentID)
	}
	return indexed.Err()
}
