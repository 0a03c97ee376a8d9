package bank

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/quotas/statedb"
)

// The ledger here is: 1 the key, 2 the victim, 3 a bystander.
func TestADamagedRowCostsOnlyItsOwnEntry(t *testing.T) {
	const evil = "flake evil"
	for name, c := range map[string]struct {
		damage   func(l *ledger, victim Record)
		problems []string
	}{
		"another text": {
			func(l *ledger, _ Record) { l.exec("UPDATE ledger SET text = ? WHERE seq = 2", evil) },
			[]string{"record 2 (victim) has a text that was not approved", "row 2 of the search index"},
		},
		"another text and its hash, signed by a stranger": {
			func(l *ledger, victim Record) {
				stranger := newKey(l.tb)
				victim.Text = Sum([]byte(evil))
				victim.Key = public(stranger)
				l.put(victim, evil, stranger)
			},
			[]string{"record 3 (bystander) does not follow from record 2", "do not add up"},
		},
		"another approver, signed by the bank's key": {
			func(l *ledger, victim Record) {
				victim.Operator = "other"
				l.put(victim, "flake victim", l.key)
			},
			[]string{"record 3 (bystander) does not follow from record 2", "do not add up"},
		},
		"a stranger's signature": {
			func(l *ledger, victim Record) { l.put(victim, "flake victim", newKey(l.tb)) },
			[]string{"record 2 (victim) was altered"},
		},
		"a copy of another row": {
			func(l *ledger, _ Record) {
				l.exec("REPLACE INTO ledger SELECT 2, record, signature, text FROM ledger WHERE seq = 3")
			},
			[]string{"record 2 was altered", "record 2 has a text", "do not add up"},
		},
		"values of other types": {
			func(l *ledger, _ Record) {
				l.exec("UPDATE ledger SET record = 1.5, signature = 7, text = x'41' WHERE seq = 2")
			},
			[]string{"record 2 was altered", "record 2 has a text", "do not add up"},
		},
		"no row": {
			func(l *ledger, _ Record) { l.exec("DELETE FROM ledger WHERE seq = 2") },
			[]string{"the records from 2 to 2 are missing", "do not add up"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			victim := l.admit("victim", "flake victim")
			l.admit("bystander", "flake bystander")
			l.wantTexts("flake", "flake bystander", "flake victim")
			c.damage(l, victim)
			l.wantTexts("flake", "flake bystander")
			l.forget()
			l.wantTexts("flake", "flake bystander")
			l.wantProblems(c.problems...)
		})
	}
}

func TestAPlantedRowIsNotRecalled(t *testing.T) {
	l := newLedger(t)
	head := l.admit("honest", "flake honest")
	stranger := newKey(t)
	for seq, claimedKey := range map[int64]PublicKey{-1: public(stranger), 3: public(stranger), 4: head.Key} {
		planted := head
		planted.Seq = seq
		planted.Prev = l.headHash
		planted.Text = Sum([]byte("flake evil"))
		planted.Key = claimedKey
		l.put(planted, "flake evil", stranger)
		l.index(seq, "honest", "flake evil")
	}
	l.wantTexts("flake", "flake honest")
	testbed.Check(t, l.Read(t.Context(), func(v *View) error {
		if v.Head != head || v.Strays != 2 {
			t.Errorf("the head is %+v, with %d strays", v.Head, v.Strays)
		}
		return nil
	}))
	l.wantProblems("record -1 (honest) was not written", "record 3 (honest) was not written",
		"record 4 (honest) was not written", "row -1 of", "row 3 of", "row 4 of")
}

func TestAnAlteredTreeIsRefused(t *testing.T) {
	for name, statement := range map[string]string{
		"an old top node": "REPLACE INTO tree SELECT * FROM old WHERE path = ''",
		"old inner nodes": "REPLACE INTO tree SELECT * FROM old WHERE length(path) = 2",
		"old leaves":      "REPLACE INTO tree SELECT * FROM old WHERE length(path) = 4",
		"the old tree":    "REPLACE INTO tree SELECT * FROM old",
		"cut nodes":       "UPDATE tree SET node = x'00'",
		"no nodes":        "DELETE FROM tree",
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.admit("doc", "flake old")
			l.exec("CREATE TEMP TABLE old AS SELECT * FROM tree")
			l.admit("doc", "flake new")
			l.exec(statement)
			l.wantUntrusted("tree of current entries")
			l.wantProblems("the tree of current entries was altered", "row 2 of the search index")
		})
	}
}

func TestAnAlteredSearchIndexChangesNoText(t *testing.T) {
	l := newLedger(t)
	for _, id := range []string{"body", "title", "dropped"} {
		l.admit(id, "flake "+id)
	}
	l.exec("UPDATE search SET body = 'evil' WHERE docid = 2; UPDATE search SET title = 'evil' WHERE docid = 3")
	l.exec("DELETE FROM search WHERE docid = 4")
	l.index(1, "key", "evil")
	l.index(99, "nothing", "evil")
	l.wantTexts("evil", "flake title", "flake body")
	l.wantProblems("row 1 of", "row 2 of", "row 3 of", "row 99 of", "record 4 (dropped) is missing from the search")
}

func TestALedgerMustContinueFromTheMark(t *testing.T) {
	const cause = "does not continue from record 3"
	l := newLedger(t)
	l.admit("doc", "flake")
	before, beforeHash := l.head, l.headHash
	l.revoke("doc")
	l.wantTexts("flake")

	l.exec("DELETE FROM ledger WHERE seq = 3")
	l.wantUntrusted(cause)
	l.wantProblems(cause)

	// The owner's key goes on from the older copy, to the mark's length and beyond it.
	l.head, l.headHash = before, beforeHash
	for range 2 {
		l.admit("other", "flake other")
		l.wantUntrusted(cause)
	}
	testbed.Check(t, os.Remove(l.Path()))
	l.wantUntrusted("it is gone")
}

func TestTheChainMustBeUnbrokenAfterTheMark(t *testing.T) {
	for name, breakChain := range map[string]func(*ledger){
		"another predecessor": func(l *ledger) { l.headHash = Sum([]byte("other")) },
		"a gap":               func(l *ledger) { l.head.Seq++ },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLedger(t)
			l.wantTexts("flake")
			breakChain(l)
			l.admit("doc", "flake")
			l.wantUntrusted("does not continue from record 1")
		})
	}
}

func TestAReaderFollowsAHandover(t *testing.T) {
	l := newLedger(t)
	l.admit("doc-1", "flake 1")
	l.wantTexts("flake", "flake 1")
	pinned := Bank{Dir: l.Dir, Key: public(l.key)}

	next := l.handOver()
	l.startKey(next)
	l.admit("doc-2", "flake 2")
	l.wantTexts("flake", "flake 2", "flake 1")
	l.wantProblems()
	testbed.WantError(t, pinned.Peek(t.Context()), fault.Worker, "key was replaced by "+string(public(next)))
}

func TestAHandoverThatTheKeyDidNotSignIsNotFollowed(t *testing.T) {
	l := newLedger(t)
	l.wantTexts("flake")
	l.key = newKey(t)
	l.startKey(l.handOver())
	l.admit("evil", "flake evil")
	l.wantTexts("flake")
}

func TestAKeyPinnedBeforeAHandoverIsToldItsSuccessor(t *testing.T) {
	l := newLedger(t)
	l.Key = public(l.key)
	l.startKey(l.handOver())
	l.admit("doc", "flake")
	// The mark is now past the handover, where the old key signed nothing.
	testbed.Check(t, Bank{Dir: l.Dir, MarkFile: l.MarkFile}.Read(t.Context(), func(*View) error { return nil }))
	testbed.WantError(t, l.Peek(t.Context()), fault.Worker, "key was replaced by "+string(public(l.key)))
}

func TestAWrongKeyIsRefused(t *testing.T) {
	l := newLedger(t)
	l.admit("doc", "flake")
	l.Key = public(newKey(t))
	l.wantUntrusted("not signed by the key " + string(l.Key))
	l.wantProblems("not signed by the key")

	l.Key = ""
	testbed.Write(t, l.Dir, testbed.Files{PublicKeyFile: "ed25519:AAAA"})
	testbed.WantError(t, l.Peek(t.Context()), fault.Worker, "not a public key", "bank.publicKey")

	// A key in the settings, and after that the mark's, is believed over the folder's.
	l.Key = public(l.key)
	l.wantTexts("flake", "flake")
	l.Key = ""
	l.wantTexts("flake", "flake")
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	l := newLedger(t)
	testbed.Write(t, "/", testbed.Files{l.MarkFile: `{"format": 2}`})
	if _, err := l.Recall(t.Context(), "flake", 1); !errors.Is(err, statedb.ErrNewer) {
		t.Errorf("a newer mark: %v", err)
	}
	l.forget()
	l.exec("PRAGMA user_version = 2")
	before, _ := os.ReadFile(l.Path())
	if _, err := l.Verify(t.Context(), "rw"); !errors.Is(err, statedb.ErrNewer) {
		t.Errorf("a newer ledger: %v", err)
	}
	if after, _ := os.ReadFile(l.Path()); !bytes.Equal(before, after) {
		t.Error("the ledger changed")
	}
}

func TestAFileThatIsNoLedgerIsRefused(t *testing.T) {
	l := newLedger(t)
	testbed.Write(t, l.Dir, testbed.Files{LedgerFile: strings.Repeat("not SQLite ", 100)})
	l.wantUntrusted("not a database")
}

func TestPeekLeavesNoMark(t *testing.T) {
	l := newLedger(t)
	testbed.Check(t, l.Peek(t.Context()))
	if _, err := os.Stat(l.MarkFile); err == nil {
		t.Error("there is a mark")
	}
}
