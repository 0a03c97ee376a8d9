package threads

import (
	"path/filepath"
	"testing"

	"genie/internal/testbed"
	"genie/quotas/statedb"
)

func TestAStoreOfTheFirstFormatKeepsItsDraftAndGainsAFate(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	db, err := statedb.Open(ctx, filepath.Join(dir, "threads.db"), statedb.Record, format1)
	testbed.Check(t, err)
	_, err = db.ExecContext(ctx, `
		INSERT INTO threads (id, tier, created, active, closed, events, answer, distill, draft)
			VALUES ('$t', 'public', 1, 1, 'accepted', 2, 2, 2, 'a draft');
		INSERT INTO events VALUES ('$t', 1, NULL, '{"seq":1,"kind":"evaluation","text":"It failed."}'),
			('$t', 2, NULL, '{"seq":2,"kind":"message","role":"genie","text":"An answer."}')`)
	testbed.Check(t, err)
	testbed.Check(t, db.Close())

	s, err := Open(Options{Dir: dir})
	testbed.Check(t, err)
	defer s.Close()
	a, err := s.Acceptance(ctx, "$t")
	testbed.Check(t, err)
	if a.Draft != "a draft" || a.Thread.Fate != "" || len(a.Events) != 2 || a.Events[0].Outcome != nil {
		t.Errorf("%+v", a)
	}
	testbed.Check(t, s.Distilled(ctx, a, "a fate"))
	if thread, err := s.Get(ctx, "$t"); err != nil || thread.Fate != "a fate" || thread.Undistilled() {
		t.Errorf("%+v, %v", thread, err)
	}
}
