package bank

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math"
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
	err := b.Visit(ctx, mode, func(v *View) error { return v.verify(ctx, &a) })
	tampered, ok := errors.AsType[*TamperedError](err)
	if !ok {
		return a, err
	}
	a.Notef("%v", tampered.Cause)
	// No head can be believed, but the rows that are wrong in themselves can still be named.
	_ = b.transact(ctx, mode, func(tx *sql.Tx) error {
		const pastEveryRow = 1 << 62
		headless := View{Tx: tx, Head: Record{Seq: pastEveryRow}}
		_, err := headless.Replay(ctx, &a)
		return err
	})
	return a, nil
}

func (v *View) verify(ctx context.Context, a *Audit) error {
	a.Records = v.Head.Seq
	a.Key = v.Head.Key
	replay, err := v.Replay(ctx, a)
	if err != nil {
		return err
	}
	a.Entries = len(replay.Current)
	if replay.Tree.Root != v.Head.Root {
		a.Notef("the records do not add up to what the newest one says; restore the bank from a backup")
		return nil
	}
	treeErr := replay.compareTree(ctx, v.Tx, a)
	searchErr := replay.compareSearch(ctx, v.Tx, a)
	return errors.Join(treeErr, searchErr)
}

// Replay applies the records up to the head, and notes the rows that are wrong. The
// head's signature covers an unbroken chain, so earlier keys need no other proof.
func (v *View) Replay(ctx context.Context, a *Audit) (Replay, error) {
	replay := Replay{Tree: EmptyTree(), Current: map[string]Entry{}, Known: map[string]bool{}}
	var last row
	for r, err := range rows(ctx, v.Tx, "seq >= ? ORDER BY seq", math.MinInt64) {
		if err != nil {
			return replay, err
		}
		if r.seq > v.Head.Seq || r.seq < 1 {
			a.Notef("%s was not written by the bank's key; genie-bank-review repair removes it", r.name())
			continue
		}
		a.checkLink(last, r)
		last = r
		if !r.signedBy(r.Key) {
			a.Notef("%s was altered or put in another's place: its signature does not verify", r.name())
		}
		if err := replay.apply(r, a); err != nil {
			return replay, err
		}
	}
	return replay, nil
}

// checkLink notes a break in the chain between two neighbouring rows.
func (a *Audit) checkLink(last, next row) {
	switch {
	case next.seq != last.seq+1:
		a.Notef("the records from %d to %d are missing", last.seq+1, next.seq-1)
	case last.hasRecord() && next.hasRecord() && next.Prev != Sum(last.body):
		a.Notef("%s does not follow from record %d", next.name(), last.seq)
	}
}

// apply adds one row, and notes a text that its record does not vouch for.
func (r Replay) apply(next row, a *Audit) error {
	if err := r.Tree.Apply(next.Record); err != nil {
		return err
	}
	delete(r.Current, next.DocumentID)
	admits := next.Kind == Admit
	if admits {
		r.Known[next.DocumentID] = true
	}
	switch {
	case admits && next.textIntact():
		r.Current[next.DocumentID] = next.asEntry()
	case admits || next.text != "":
		a.Notef("%s has a text that was not approved", next.name())
	}
	return nil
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
		wantTitle, wantBody := SearchColumns(e)
		if !ok || title != wantTitle || body != wantBody {
			a.Notef("row %d of the search index matches no approved entry; genie-bank-review repair rebuilds it", seq)
		}
		delete(unindexed, seq)
	}
	for _, seq := range slices.Sorted(maps.Keys(unindexed)) {
		a.Notef("record %d (%s) is missing from the search index; genie-bank-review repair rebuilds it",
			seq, unindexed[seq].DocumentID)
	}
	return indexed.Err()
}
