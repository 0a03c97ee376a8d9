package admit

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/review"
	"genie/review/screen"
)

func (b *bed) pending() []review.Entry {
	b.tb.Helper()
	l, err := b.Queue.List()
	testbed.Check(b.tb, err)
	return l.Entries
}

func (b *bed) wantInBank(documentID, text string) {
	b.tb.Helper()
	e, err := currentEntry(b.tb.Context(), b.Bank, documentID)
	testbed.Check(b.tb, err)
	if (e == nil) != (text == "") || (e != nil && e.Text != text) || b.problems() != "" {
		b.tb.Errorf("the bank has %+v, want %q; %s", e, text, b.problems())
	}
}

func TestUndoingApprovalsRestoresTheBankAndTheQueue(t *testing.T) {
	b := newBed(t)
	s := Sitting{Owner: b.Owner}
	first, second := proposal("doc", "first"), proposal("doc", "second")
	b.propose(first)
	testbed.Check(t, b.Queue.PutFrom(second, review.Origin{Question: "Why?", Proof: review.Proved}))
	before := b.pending()
	for _, p := range []review.Proposal{first, second} {
		_, err := s.Approve(t.Context(), b.propose(p))
		testbed.Check(t, err)
	}
	testbed.Check(t, s.Undo(t.Context()))
	b.wantInBank("doc", first.Text())
	testbed.Check(t, s.Undo(t.Context()))
	b.wantInBank("doc", "")
	decisions, _, err := b.Queue.Decisions()
	if after := b.pending(); !reflect.DeepEqual(after, before) || len(decisions) > 0 || err != nil {
		t.Errorf("%+v, %+v, %v", after, decisions, err)
	}
	testbed.WantError(t, s.Undo(t.Context()), fault.BadRequest, "nothing to undo")
}

func TestUndoBringsBackNothingThatWasRevoked(t *testing.T) {
	b := newBed(t)
	s := Sitting{Owner: b.Owner}
	b.approve("doc", "old")
	shown := b.propose(proposal("doc", "new"))
	b.revoke("doc")
	_, err := s.Approve(t.Context(), shown)
	testbed.Check(t, err)
	testbed.Check(t, s.Undo(t.Context()))
	b.wantInBank("doc", "")
}

func TestUndoLeavesWhatItsApprovalDidNotAdmit(t *testing.T) {
	b := newBed(t)
	s := Sitting{Owner: b.Owner}
	cleared := b.propose(proposal("cleared", "x"))
	b.admit("cleared", cleared.Text)
	for _, c := range []Case{cleared, b.propose(proposal("doc", "mine"))} {
		_, err := s.Approve(t.Context(), c)
		testbed.Check(t, err)
	}
	b.approve("doc", "theirs")
	testbed.WantError(t, s.Undo(t.Context()), fault.Refused, "replaced since")
	b.wantInBank("doc", proposal("doc", "theirs").Text())
	testbed.Check(t, s.Undo(t.Context()))
	b.wantInBank("cleared", cleared.Text)
	if left := b.pending(); len(left) != 1 || left[0].ID != cleared.ID {
		t.Errorf("%+v", left)
	}
}

func TestSeveralRejectionsAreUndoneAsOne(t *testing.T) {
	b := newBed(t)
	s := Sitting{Owner: b.Owner}
	var ids []string
	for _, name := range []string{"a", "b", "c"} {
		ids = append(ids, b.propose(proposal(name, "unwanted words")).ID)
	}
	b.admit("b", proposal("b", "unwanted words").Text())
	before := b.pending()
	rejected, err := s.Reject(t.Context(), ids, "spam")
	testbed.WantError(t, err, fault.BadRequest, ids[1], "in the bank already")
	stored, _ := os.ReadFile(b.Queue.Decided().Path(ids[0]))
	if len(rejected) != 2 || len(b.pending()) != 1 || strings.Contains(string(stored), "unwanted") {
		t.Errorf("%+v, %s", rejected, stored)
	}
	testbed.Check(t, s.Undo(t.Context()))
	if after := b.pending(); !reflect.DeepEqual(after, before) {
		t.Errorf("%+v", after)
	}
}

func TestAnEditKeepsItsOriginAndItsOriginalGetsATrueWord(t *testing.T) {
	b := newBed(t)
	original, edited := proposal("doc", "draft"), proposal("renamed", "polished")
	origin := review.Origin{Question: "Why?"}
	b.propose(original)
	testbed.Check(t, b.Queue.PutFrom(original, origin))
	wantWord := func(want string) {
		t.Helper()
		r, err := b.worker.Propose(t.Context(), original)
		got := string(r.Status)
		if len(r.Refusals) > 0 {
			got = r.Refusals[0].Rule
		}
		if got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	e := b.pending()[0]
	id, err := b.Edit(t.Context(), e, edited)
	testbed.Check(t, err)
	if now := b.pending(); len(now) != 1 || now[0].Origin != origin || !now[0].QueuedAt.Equal(e.QueuedAt) {
		t.Errorf("%+v", now)
	}
	// It is stored as the first release stores it.
	stored, _ := os.ReadFile(b.Queue.Decided().Path(e.ID))
	d, err := b.Queue.Decision(e.ID)
	if !strings.Contains(string(stored), `"rejected"`) || d.Status != review.Edited || d.EditedInto() != id {
		t.Errorf("%s, %+v, %v", stored, d, err)
	}
	wantWord("already-edited")
	b.approve("renamed", "polished")
	wantWord("already-edited-and-approved")
	b.revoke("renamed")
	wantWord("pending")
}

func TestOnlyAnEntryWithAnOriginHasTheSecondFormat(t *testing.T) {
	b := newBed(t)
	p := b.propose(proposal("doc", "x")).Proposal
	for format, origin := range map[string]review.Origin{`"format": 1`: {}, `"format": 2`: {Proof: review.Proved}} {
		testbed.Check(t, b.Queue.PutFrom(p, origin))
		stored, _ := os.ReadFile(b.Queue.Path(p.ID()))
		if !strings.Contains(string(stored), format) || b.pending()[0].Origin != origin {
			t.Errorf("want %s in %s", format, stored)
		}
	}
}

func TestARejectionNamesItsDocumentUnlessTheNameIsRefused(t *testing.T) {
	b := newBed(t)
	b.propose(proposal("honest", "x"))
	b.Screen = screen.New(screen.Options{Markers: []string{"skunkworks"}})
	for documentID, want := range map[string]string{"honest": "honest", "skunkworks-plan": ""} {
		p := proposal(documentID, "x")
		testbed.Check(t, b.Queue.Put(p))
		if d, err := b.Reject(t.Context(), p.ID(), ""); d.DocumentID != want || err != nil {
			t.Errorf("%+v, %v", d, err)
		}
	}
}
