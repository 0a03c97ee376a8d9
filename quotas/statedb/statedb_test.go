package statedb_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"genie/internal/testbed"
	"genie/quotas/statedb"
)

func TestFormatsMigrateForwardAndRefuseBackward(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "odd ?#%name.db")
	one, two := "CREATE TABLE t (a); INSERT INTO t VALUES (7)", "ALTER TABLE t ADD COLUMN b DEFAULT 8"
	db, err := statedb.Open(ctx, path, statedb.Record, one)
	testbed.Check(t, errors.Join(err, db.Close()))
	db, err = statedb.Open(ctx, path, statedb.Record, one, two)
	testbed.Check(t, err)
	var sum int
	testbed.Check(t, errors.Join(db.QueryRowContext(ctx, "SELECT a + b FROM t").Scan(&sum), db.Close()))
	before, err := os.ReadFile(path)
	testbed.Check(t, err)
	_, err = statedb.Open(ctx, path, statedb.Record, one)
	after, _ := os.ReadFile(path)
	if sum != 15 || !errors.Is(err, statedb.ErrNewer) || !slices.Equal(before, after) {
		t.Errorf("sum %d; the older release got %v; file unchanged: %t", sum, err, slices.Equal(before, after))
	}
}

func TestManyOpenWhatAKilledCreatorLeft(t *testing.T) {
	for round := 0; round < 400 && !t.Failed(); round++ {
		dir := testbed.Write(t, t.TempDir(), testbed.Files{"a.db": "", "a.db-journal": "cut off"})
		var openers sync.WaitGroup
		for range 8 {
			openers.Go(func() {
				db, err := statedb.Open(t.Context(), filepath.Join(dir, "a.db"), statedb.Cache, "CREATE TABLE t (n)")
				if err == nil {
					_, err = db.ExecContext(t.Context(), "INSERT INTO t VALUES (1)")
					err = errors.Join(err, db.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		openers.Wait()
	}
}
