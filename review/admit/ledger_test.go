package admit

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"genie/bank"
	"genie/internal/fault"
	"genie/internal/testbed"
	"genie/quotas/statedb"
)

func TestTheBankIsAMapOfWhatWasApproved(t *testing.T) {
	testbed.Seed(t)
	b, model := newBed(t), map[string]string{}
	rapid.Check(t, func(rt *rapid.T) {
		id := fmt.Sprint("doc-", rapid.IntRange(0, 30).Draw(rt, "id"))
		text := rapid.StringMatching(`[a-zü\n]{1,30}`).Draw(rt, "text")
		if _, held := model[id]; held && rapid.Bool().Draw(rt, "revoke") {
			b.revoke(id)
			delete(model, id)
		} else {
			b.admit(id, text)
			model[id] = text
		}
		got := map[string]string{}
		testbed.Check(t, b.worker.Bank.Read(t.Context(), func(v *bank.View) error {
			all, err := v.All(t.Context())
			for _, e := range all {
				got[e.DocumentID] = e.Text
			}
			return err
		}))
		if !maps.Equal(got, model) {
			rt.Fatalf("got %q, want %q", got, model)
		}
	})
	if p := b.problems(); p != "" {
		t.Error(p)
	}
}

func TestRecallRanksAndTakesAnyQueryAsWords(t *testing.T) {
	b := newBed(t)
	b.approve("overlay-recursion", "Use prev, not final, to avoid infinite recursion.")
	b.approve("module-imports", "Imports cannot depend on config: recursion follows. See “Größe”.")
	b.approve("disk-space", "Collect the garbage near the store.")
	b.wantRecall("infinite recursion in my overlays", "overlay-recursion")
	b.wantRecall("recursion", "overlay-recursion module-imports")
	b.wantRecall("GRÖßE", "module-imports")
	b.wantRecall(`"garbage* -store NEAR/2 (title:x OR ^ ' \`, "disk-space")
	b.wantRecall(`* " - the solution`, "")
	var trace strings.Builder
	for n := range 2000 {
		fmt.Fprintf(&trace, "… while calling frame%d\n", n)
	}
	b.wantRecall(trace.String()+"error: garbage", "disk-space")
	for query, cause := range map[string]string{" ": "empty", strings.Repeat("x", bank.MaxQueryBytes+1): "longer"} {
		_, err := b.recall(query)
		testbed.WantError(t, err, fault.BadRequest, cause)
	}
}

// The ledger here is: 1 the key, 2 kept, 3 revoked, 4 replaced (old), 5 the revocation, 6 replaced (new), 7 last.
func TestTamperingIsNeverRecalledAndIsNamed(t *testing.T) {
	const (
		reindex = "INSERT INTO search (docid, title, body) " +
			"SELECT docid, title, body FROM old.search WHERE docid IN (3, 4);"
		restoreTree = "INSERT OR REPLACE INTO tree SELECT * FROM old.tree;"
		indexRow8   = "INSERT INTO search (docid, body) VALUES (8, 'flake')"
	)
	for name, c := range map[string]struct {
		sql, named string
		recalled   string // "" means that the whole bank is refused
		repairable bool
	}{
		"edit a text": {
			sql:      "UPDATE ledger SET text = text || 'evil' WHERE seq = 2",
			named:    "record 2 (kept) has a text",
			recalled: "last replaced",
		},
		"edit the approver": {
			sql:      "UPDATE ledger SET record = replace(record, 'owner', 'other') WHERE seq = 2",
			named:    "record 2 (kept) was altered",
			recalled: "last replaced",
		},
		"edit a signature": {
			sql:      "UPDATE ledger SET signature = zeroblob(64) WHERE seq = 2",
			named:    "record 2 (kept) was altered",
			recalled: "last replaced",
		},
		"insert a row": {
			sql: `INSERT INTO ledger SELECT 8, replace(replace(record, 'last', 'evil'), '"seq":7', '"seq":8'),
				signature, text FROM ledger WHERE seq = 7;` + indexRow8,
			named:      "record 8 (evil) was not written",
			recalled:   "last replaced kept",
			repairable: true,
		},
		"copy a revoked row to the end": {
			sql:        "INSERT INTO ledger SELECT 8, record, signature, text FROM ledger WHERE seq = 3;" + indexRow8,
			named:      "record 8 was not written",
			recalled:   "last replaced kept",
			repairable: true,
		},
		"index old rows again": {
			sql:        reindex,
			named:      "row 3 of the search index",
			recalled:   "last replaced kept",
			repairable: true,
		},
		"empty the index": {
			sql:        "DELETE FROM search WHERE docid = 7",
			named:      "record 7 (last) is missing from the search",
			recalled:   "replaced kept",
			repairable: true,
		},
		"delete the revocation": {
			sql:      "DELETE FROM ledger WHERE seq = 5;" + reindex,
			named:    "from 5 to 5 are missing",
			recalled: "last replaced kept",
		},
		"restore the tree": {
			sql:        restoreTree + reindex,
			named:      "tree of current entries",
			repairable: true,
		},
		"cut the ledger back": {
			sql:   "DELETE FROM ledger WHERE seq > 4;" + restoreTree + reindex,
			named: "older or altered copy",
		},
		"edit the newest record": {
			sql:   "UPDATE ledger SET record = replace(record, 'last', 'evil') WHERE seq = 7",
			named: "record 7 (evil) was altered",
		},
		"drop the ledger outright": {
			sql:   "DROP TABLE ledger; DROP TABLE old.ledger",
			named: "no such table",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBed(t)
			b.approve("kept", "good")
			b.approve("revoked", "evil")
			b.approve("replaced", "evil")
			b.backUp()
			b.revoke("revoked")
			b.approve("replaced", "good")
			b.approve("last", "good")
			b.wantRecall("flake evil", "last replaced kept")
			b.tamper(c.sql)
			_, err := b.recall("flake evil")
			if c.recalled == "" {
				testbed.WantError(t, err, fault.Worker, "cannot be trusted", "verify")
			} else {
				b.wantRecall("flake evil", c.recalled)
				// A worker that has never seen the bank is not fooled either.
				testbed.Check(t, os.Remove(b.worker.Bank.MarkFile))
				b.wantRecall("flake evil", c.recalled)
			}
			if p := b.problems(); !strings.Contains(p, c.named) {
				t.Errorf("verify says %q, want %q", p, c.named)
			}
			err = b.Repair(t.Context())
			repaired := err == nil && b.problems() == ""
			if repaired != c.repairable {
				t.Errorf("after repair: %v, %s", err, b.problems())
			}
			if c.repairable {
				b.wantRecall("flake evil", "last replaced kept")
			}
		})
	}
}

func TestAnOlderLedgerIsRefusedEvenOnceItHasGrown(t *testing.T) {
	b := newBed(t)
	b.approve("bad", "x")
	restore := b.backUp()
	b.revoke("bad")
	b.wantRecall("flake", "")
	pending := b.propose(proposal("next", "x"))
	restore()
	_, err := b.Approve(t.Context(), pending)
	testbed.WantError(t, err, fault.Worker, "nothing was approved", "older")

	testbed.Check(t, os.Remove(b.Bank.MarkFile))
	b.approve("one", "x")
	b.approve("two", "x")
	_, err = b.recall("flake")
	testbed.WantError(t, err, fault.Worker, "older")
	testbed.Check(t, os.Remove(b.Bank.Path()))
	_, err = b.recall("flake")
	testbed.WantError(t, err, fault.Worker, "it is gone")
}

func TestOnlyTheOldKeyOrTheSettingsChangeTheKey(t *testing.T) {
	b := newBed(t)
	b.approve("first", "x")
	b.wantRecall("flake", "first")
	old := b.Owner
	testbed.Check(t, b.Rekey(t.Context(), b.dir+"/second"))
	testbed.Check(t, b.Rekey(t.Context(), b.dir+"/third"))
	b.approve("later", "x")
	b.wantRecall("flake", "later first")
	_, err := old.Revoke(t.Context(), "first", "")
	testbed.WantError(t, err, fault.Worker, "key was replaced")
	if p := b.problems(); p != "" {
		t.Error(p)
	}

	// Whoever can write the folder can do what an owner who lost the key does.
	b.Key = Key{}
	b.Bank.Key = ""
	b.Bank.MarkFile = ""
	testbed.Check(t, b.Rekey(t.Context(), b.dir+"/fourth"))
	b.approve("unvouched", "x")
	_, err = b.recall("flake")
	testbed.WantError(t, err, fault.Worker, "cannot be trusted")
	b.worker.Bank.Key = b.Key.Public()
	b.wantRecall("flake", "unvouched later first")
}

func TestANewerBankIsRefusedUntouched(t *testing.T) {
	b := newBed(t)
	c := b.propose(proposal("a", "x"))
	b.tamper("PRAGMA main.user_version = 2")
	before, _ := os.ReadFile(b.Bank.Path())
	_, recallErr := b.recall("flake")
	_, approveErr := b.Approve(t.Context(), c)
	if !errors.Is(recallErr, statedb.ErrNewer) || !errors.Is(approveErr, statedb.ErrNewer) {
		t.Error(recallErr, approveErr)
	}
	if after, _ := os.ReadFile(b.Bank.Path()); string(after) != string(before) {
		t.Error("the ledger changed")
	}
}
