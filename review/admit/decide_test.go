package admit

import (
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"

	"genie/bank"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review"
)

func (b *bed) records() int64 {
	a, err := b.Bank.Verify(b.tb.Context(), "ro")
	testbed.Check(b.tb, err)
	return a.Records
}

func TestApprovalAdmitsExactlyWhatWasShown(t *testing.T) {
	b := newBed(t)
	shown := b.propose(proposal("a", "honest"))
	file, _ := os.ReadFile(b.Queue.Path(shown.ID))
	swapped := strings.Replace(string(file), "honest", "swapped", 1)
	testbed.Check(t, os.WriteFile(b.Queue.Path(shown.ID), []byte(swapped), 0o644))
	_, err := b.Approve(t.Context(), shown)
	testbed.WantError(t, err, fault.Refused, "changed after it was queued")
	b.wantRecall("flake", "")

	// Proposing it again mends the file.
	b.approve("a", "honest")
	r, err := b.worker.Bank.Recall(t.Context(), "honest", 1)
	testbed.Check(t, err)
	if e := r.Results[0]; e.Text != shown.Text || e.ApprovedBy != "owner" || e.ApprovedAt.IsZero() {
		t.Errorf("%+v", r)
	}
}

func TestAPlantedFileIsCheckedAgain(t *testing.T) {
	b := newBed(t)
	b.propose(proposal("honest", "x"))
	for cause, p := range map[string]review.Proposal{
		"github-pat in solution":    proposal("a", "ghp_"+(rand.Text() + rand.Text())[:36]),
		"hidden-character in title": {DocumentID: "a", Title: "x\x1b[2K", Problem: "x", Solution: "x"},
		"kebab-case":                proposal("../a", "x"),
	} {
		testbed.Check(t, b.Queue.Put(p))
		_, err := b.Approve(t.Context(), Case{Entry: review.Entry{ID: p.ID()}})
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	b.wantRecall("x", "")
}

func TestAnOwnerWithNoScreenHasTheStockRules(t *testing.T) {
	b := newBed(t)
	b.Screen = nil
	b.approve("honest", "x")
	planted := proposal("planted", "ghp_"+(rand.Text() + rand.Text())[:36])
	testbed.Check(t, b.Queue.Put(planted))
	c, err := b.Open(t.Context(), planted.ID())
	testbed.Check(t, err)
	_, err = b.Approve(t.Context(), c)
	testbed.WantError(t, err, fault.Refused, "github-pat in solution")
	b.wantRecall("flake", "honest")
}

func TestAnOwnerWithNoKeySignsNothing(t *testing.T) {
	b := newBed(t)
	b.approve("kept", "x")
	b.Key = Key{}
	_, err := b.Approve(t.Context(), b.propose(proposal("new", "x")))
	testbed.WantError(t, err, fault.BadRequest, "no signing key")
	_, err = b.Revoke(t.Context(), "kept", "")
	testbed.WantError(t, err, fault.BadRequest, "no signing key")
	testbed.WantError(t, b.Repair(t.Context()), fault.BadRequest, "no signing key")
	b.wantRecall("flake", "kept")
	if _, err := b.Bank.StoredKey(); err != nil {
		t.Error(err)
	}
}

func TestAReplacementIsMadeOnlyOfWhatWasShown(t *testing.T) {
	b := newBed(t)
	early := b.propose(proposal("doc", "early"))
	b.approve("doc", "first")
	_, err := b.Approve(t.Context(), early)
	testbed.WantError(t, err, fault.Refused, "look at it again")
	again := b.propose(early.Proposal)
	if again.Replaces == nil || !strings.Contains(again.Replaces.Text, "first") {
		t.Fatalf("%+v", again)
	}
	_, err = b.Approve(t.Context(), again)
	testbed.Check(t, err)
	b.wantRecall("first", "")
	b.wantRecall("early", "doc")
	if c := b.propose(proposal("doc-two", "x")); len(c.Similar) != 1 || c.Replaces != nil {
		t.Errorf("%+v", c)
	}
}

func TestApprovingAgainFinishesAfterACrash(t *testing.T) {
	b := newBed(t)
	c := b.propose(proposal("doc", "x"))
	b.admit("doc", c.Text)
	_, err := b.Reject(t.Context(), c.ID, "")
	testbed.WantError(t, err, fault.BadRequest, "in the bank already")
	_, err = b.Approve(t.Context(), c)
	if l, _ := b.Queue.List(); err != nil || len(l.Entries) > 0 || b.records() != 2 {
		t.Errorf("%v; %d pending, %d records", err, len(l.Entries), b.records())
	}
}

func TestReviewersAtOnceAdmitAnEntryOnce(t *testing.T) {
	b := newBed(t)
	c := b.propose(proposal("doc", "x"))
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if d, err := b.Approve(t.Context(), c); err != nil || d.Status != review.Approved {
				t.Error(d, err)
			}
			b.wantRecall("flake", "doc")
		})
	}
	wg.Wait()
	_, err := b.Reject(t.Context(), c.ID, "")
	testbed.WantError(t, err, fault.BadRequest, "already approved by owner")
	if b.records() != 2 {
		t.Errorf("%d records", b.records())
	}
}

func TestWhatTheOwnerHasDecidedIsNotQueuedAgain(t *testing.T) {
	b := newBed(t)
	b.approve("good", "x")
	_, err := b.Reject(t.Context(), b.propose(proposal("bad", "x")).ID, "wrong")
	testbed.Check(t, err)
	for id, rule := range map[string]string{"good": "already-approved", "bad": "already-rejected"} {
		r, err := b.worker.Propose(t.Context(), proposal(id, "x"))
		if err != nil || r.Status != review.Refused || r.Refusals[0].Rule != rule {
			t.Error(r, err)
		}
	}
	b.revoke("good")
	b.approve("good", "x")
	b.wantRecall("flake", "good")
}

func TestInitReplacesNothingAndAnOpenKeyIsRefused(t *testing.T) {
	b := newBed(t)
	other := Owner{Bank: bank.Bank{Dir: t.TempDir()}}
	testbed.WantError(t, other.Init(t.Context(), b.dir+"/key"), fault.BadRequest, "never overwritten")
	testbed.WantError(t, b.Init(t.Context(), b.dir+"/new"), fault.BadRequest, "already")
	if key, err := LoadKey(b.dir + "/key"); err != nil || key.Public() != b.Key.Public() {
		t.Error("the key changed: ", err)
	}
	testbed.Check(t, os.Chmod(b.dir+"/key", 0o640))
	testbed.WantError(t, other.UseKey(b.dir+"/key"), fault.BadRequest, "chmod 600")
}
