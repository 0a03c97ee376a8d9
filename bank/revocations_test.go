package bank

import (
	"slices"
	"testing"

	"genie/internal/testbed"
)

func TestRevocationsAndHistoryAreThoseThatTheBanksKeysSigned(t *testing.T) {
	l := newLedger(t)
	for _, id := range []string{"early", "late", "kept"} {
		l.admit(id, "flake")
	}
	l.revoke("early")
	l.startKey(l.handOver())
	l.revoke("late")
	l.admit("newest", "flake")
	// A stranger signs with a key of their own, over an admission, and past the end.
	stranger := newKey(t)
	for _, seq := range []int64{4, l.head.Seq + 1} {
		l.put(Record{Seq: seq, Kind: Revoke, DocumentID: "kept", Key: public(stranger)}, "", stranger)
	}
	testbed.Check(t, l.Read(t.Context(), func(v *View) error {
		records, err := v.Revocations(t.Context())
		var ids []string
		for _, r := range records {
			ids = append(ids, r.DocumentID)
		}
		if !slices.Equal(ids, []string{"early", "late"}) {
			t.Errorf("%q", ids)
		}
		return err
	}))
	// The stranger also signs an admission.
	l.put(Record{Seq: 4, Kind: Admit, DocumentID: "forged", Key: public(stranger)}, "", stranger)
	testbed.Check(t, l.Read(t.Context(), func(v *View) error {
		records, err := v.History(t.Context())
		var got []string
		for _, r := range records {
			got = append(got, string(r.Kind)+" "+r.DocumentID)
		}
		if !slices.Equal(got, []string{"admit early", "admit late", "revoke early", "revoke late", "admit newest"}) {
			t.Errorf("%q", got)
		}
		return err
	}))
}
