package admit

import (
	"os"
	"strings"
	"testing"

	"genie/bank"
	"genie/internal/testbed"
	"genie/review"
	"genie/review/screen"
)

// bed is an owner with a new bank, and a worker beside them.
type bed struct {
	Owner
	tb     testing.TB
	dir    string
	worker review.Inbox
}

func newBed(tb testing.TB) *bed {
	tb.Helper()
	b := &bed{tb: tb, dir: tb.TempDir()}
	b.Owner = Owner{
		Bank:     bank.Bank{Dir: b.dir + "/bank"},
		Queue:    review.Queue{Dir: b.dir + "/queue"},
		Screen:   screen.New(screen.Options{}),
		Operator: "owner",
	}
	b.worker = review.Inbox{Queue: b.Queue, Screen: b.Screen, Bank: b.Bank, MaxQueued: 100, MaxPerThread: 100}
	b.worker.Bank.MarkFile = b.dir + "/seen.json"
	b.worker.Bank.Warn = func(err error) { tb.Error(err) }
	testbed.Check(tb, b.Init(tb.Context(), b.dir+"/key"))
	return b
}

func proposal(id, solution string) review.Proposal {
	return review.Proposal{DocumentID: id, Title: "About " + id, Problem: "A flake fails.", Solution: solution}.Tidy()
}

func (b *bed) propose(p review.Proposal) Case {
	b.tb.Helper()
	receipt, err := b.worker.Propose(b.tb.Context(), p)
	testbed.Check(b.tb, err)
	c, err := b.Open(b.tb.Context(), receipt.ID)
	testbed.Check(b.tb, err)
	return c
}

func (b *bed) approve(id, solution string) {
	b.tb.Helper()
	_, err := b.Approve(b.tb.Context(), b.propose(proposal(id, solution)))
	testbed.Check(b.tb, err)
}

// admit writes to the ledger alone, and leaves the queue as it is.
func (b *bed) admit(id, text string) {
	b.tb.Helper()
	ctx := b.tb.Context()
	testbed.Check(b.tb, b.Write(ctx, func(c *Change) error { return c.Admit(ctx, id, text) }))
}

func (b *bed) revoke(id string) {
	b.tb.Helper()
	_, err := b.Revoke(b.tb.Context(), id, "")
	testbed.Check(b.tb, err)
}

func (b *bed) recall(query string) (ids string, err error) {
	r, err := b.worker.Bank.Recall(b.tb.Context(), query, bank.MaxResults)
	for _, e := range r.Results {
		ids += " " + e.DocumentID
	}
	return strings.TrimSpace(ids), err
}

func (b *bed) wantRecall(query, want string) {
	b.tb.Helper()
	if got, err := b.recall(query); got != want || err != nil {
		b.tb.Errorf("%.60q recalls %q, %v; want %q", query, got, err, want)
	}
}

func (b *bed) problems() string {
	b.tb.Helper()
	a, err := b.Bank.Verify(b.tb.Context(), "ro")
	testbed.Check(b.tb, err)
	return strings.Join(a.Problems, "\n")
}

// tamper runs SQL on the bank, with a copy that [bed.backUp] made attached as old.
func (b *bed) tamper(statements string) {
	b.tb.Helper()
	db, err := bank.Connect(b.Bank.Path(), "rwc")
	testbed.Check(b.tb, err)
	defer db.Close()
	_, err = db.ExecContext(b.tb.Context(), "ATTACH ? AS old;"+statements, b.dir+"/old.db")
	testbed.Check(b.tb, err)
}

func (b *bed) backUp() (restore func()) {
	b.tb.Helper()
	data, err := os.ReadFile(b.Bank.Path())
	testbed.Check(b.tb, err)
	testbed.Check(b.tb, os.WriteFile(b.dir+"/old.db", data, 0o644))
	return func() { testbed.Check(b.tb, os.WriteFile(b.Bank.Path(), data, 0o644)) }
}
