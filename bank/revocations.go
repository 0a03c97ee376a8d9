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
	var revocations []Record
	key := v.Head.Key
	var lastOfEarlierKey Hash
	for r, err := range rows(ctx, v.Tx, clause, v.Head.Seq) {
		if err != nil {
			return nil, err
		}
		if Sum(r.body) == lastOfEarlierKey {
			key = r.Key
		}
		if !r.signedBy(key) {
			continue
		}
		if r.Kind == NewKey {
			lastOfEarlierKey = r.Prev
		}
		if r.Kind == Revoke {
			revocations = append(revocations, r.Record)
		}
	}
	slices.Reverse(revocations)
	return revocations, nil
}
