package admit

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"genie/bank"
	"genie/internal/testbed"
)

// filled is a bank of entries with 80 words each, drawn by Zipf's law from 50,000.
func filled(b *testing.B, entries int) *bed {
	b.Helper()
	bed := newBed(b)
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.05, 10, 50_000)
	testbed.Check(b, bed.Write(b.Context(), func(c *Change) error {
		for n := range entries {
			var text strings.Builder
			for range 80 {
				fmt.Fprintf(&text, "w%d ", zipf.Uint64())
			}
			if err := c.Admit(b.Context(), fmt.Sprint("doc-", n), "# Title\n"+text.String()); err != nil {
				return err
			}
		}
		return nil
	}))
	return bed
}

func BenchmarkBank(b *testing.B) {
	large, small := filled(b, 100_000), filled(b, 1000)
	db, err := bank.Connect(large.Bank.Path(), "ro")
	testbed.Check(b, err)
	defer db.Close()
	recall := func(bed *bed, query string) func() {
		return func() {
			r, err := bed.worker.Bank.Recall(b.Context(), query, bank.DefaultResults)
			if err != nil || len(r.Results) != bank.DefaultResults {
				b.Fatal(r, err)
			}
		}
	}
	bare := func(query string) func() {
		return func() {
			rows, err := db.QueryContext(b.Context(), bank.SearchQuery, bank.MatchExpression(query))
			testbed.Check(b, err)
			defer rows.Close()
			for rows.Next() {
				testbed.Check(b, rows.Scan(new(int64), new(sql.RawBytes)))
			}
			testbed.Check(b, rows.Err())
		}
	}
	for _, q := range []struct{ name, query string }{
		{"five mixed words", "w60 w400 w2000 w9000 w30000"},
		{"three rare words", "w5000 w12000 w20000"},
	} {
		m := testbed.Medians(41, testbed.Timed, recall(large, q.query), bare(q.query))
		testbed.Ratio(b, "recall / bare query, "+q.name, m[0], m[1], 0, 3)
	}

	n := 0
	approve := func(bed *bed) func() {
		return func() {
			n++
			p := proposal(fmt.Sprint("new-", n), "x")
			testbed.Check(b, bed.Queue.Put(p))
			c := Case{}
			c.ID = p.ID()
			_, err := bed.Approve(b.Context(), c)
			testbed.Check(b, err)
		}
	}
	large.approve("queue", "x")
	small.approve("queue", "x")
	m := testbed.Medians(41, testbed.Timed, approve(large), approve(small))
	testbed.Ratio(b, "approval at 100,000 entries / at 1,000", m[0], m[1], 0, 2)
}
