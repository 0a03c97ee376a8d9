package bank

import (
	"context"
	"slices"
)

// Revocations lists the revocations that the bank's keys signed, the oldest first.
func (v *View) Revocations(ctx context.Context) ([]Record, error) {
	// The pattern only spares reading every admission. Each key's first record comes with the one before it.
	const clause = `seq <= ?1 AND (record LIKE '%"kind":"revoke"%' OR record LIKE '%"kind":"key"%'
		OR seq + 1 IN (SELECT seq FROM ledger WHERE record LIKE '%"kind":"key"%')) ORDER BY seq DESC`
	return v.signedRecords(ctx, clause, Revoke)
}

// History lists the admissions and revocations that the bank's keys signed, the oldest first. It reads every record.
func (v *View) History(ctx context.Context) ([]Record, error) {
	return v.signedRecords(ctx, "seq <= ? ORDER BY seq DESC", Admit, Revoke)
}

// signedRecords returns the records of some kinds among the rows that a clause chooses. Those must run from
// the head downwards, and include each key's first record and the one before it.
func (v *View) signedRecords(ctx context.Context, clause string, kinds ...Kind) ([]Record, error) {
	var records []Record
	key := v.Head.Key
	// vouched is the hash by which the last good record names the one before it. Checking that is far quicker than
	// checking a signature, and is the only proof of an earlier key.
	vouched := v.HeadHash
	for r, err := range rows(ctx, v.Tx, clause, v.Head.Seq) {
		if err != nil {
			return nil, err
		}
		linked := r.hasRecord() && Sum(r.body) == vouched
		if !linked && !r.signedBy(key) {
			continue
		}
		key = r.Key
		vouched = r.Prev
		if slices.Contains(kinds, r.Kind) {
			records = append(records, r.Record)
		}
	}
	slices.Reverse(records)
	return records, nil
}
