package statedb_test

import (
	"context"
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
	ctx := t.Context()
	path := filepath.Join(t.TempDir(), "odd ?#%name.db")
	const one = "CREATE TABLE t (a); INSERT INTO t VALUES (7)"
	const two = "ALTER TABLE t ADD COLUMN b DEFAULT 8"
	db, err := statedb.Open(ctx, path, statedb.Record, one)
	testbed.Check(t, err)
	testbed.Check(t, db.Close())
	db, err = statedb.Open(ctx, path, statedb.Record, one, two)
	testbed.Check(t, err)
	var sum int
	testbed.Check(t, db.QueryRowContext(ctx, "SELECT a + b FROM t").Scan(&sum))
	testbed.Check(t, db.Close())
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
				if err := openAndInsert(t.Context(), filepath.Join(dir, "a.db")); err != nil {
					t.Error(err)
				}
			})
		}
		openers.Wait()
	}
}

func openAndInsert(ctx context.Context, path string) error {
	db, err := statedb.Open(ctx, path, statedb.Cache, "CREATE TABLE t (n)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "INSERT INTO t VALUES (1)")
	return errors.Join(err, db.Close())
}
