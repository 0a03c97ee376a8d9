package admit

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"genie/bank"
	"genie/internal/testbed"
)

// english takes the place of some of the words, so that a question has synonyms and subjects that the bank knows.
var english = map[uint64]string{
	0: "nix", 2: "package", 5: "error", 9: "build", 15: "flake", 25: "configuration", 40: "add", 70: "attribute",
	110: "overlay", 170: "override", 260: "loop", 390: "infinite", 410: "recursion", 700: "cycle", 900: "direnv",
}

// filled is a bank of entries with 80 words each, drawn by Zipf's law from 50,000.
func filled(b *testing.B, entries int) *bed {
	b.Helper()
	bed := newBed(b)
	zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.05, 10, 50_000)
	testbed.Check(b, bed.Write(b.Context(), func(c *Change) error {
		for n := range entries {
			var text strings.Builder
			for range 80 {
				rank := zipf.Uint64()
				text.WriteString(cmp.Or(english[rank], fmt.Sprint("w", rank)) + " ")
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
			// With no least score, five entries are always verified.
			r, err := bed.worker.Bank.RecallAbove(b.Context(), query, bank.DefaultResults, 0)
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
	var log strings.Builder
	for n := range 100 {
		fmt.Fprintf(&log, "build w%d of package w%d\n", 1000+n, 8000+n)
	}
	paste := log.String() + "error: infinite recursion encountered\n" + log.String()
	for _, q := range []struct{ name, query string }{
		{"five mixed words", "w60 w400 w2000 w9000 w30000"},
		{"three rare words", "w5000 w12000 w20000"},
		{"a question", "My flake fails with infinite recursion since I added an overlay, what is wrong?"},
		{"a misspelt question", "My flake fails with infinte recursoin since I added an overaly, what is wrong?"},
		{"a paste of 200 lines", paste},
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
