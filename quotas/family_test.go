package quotas

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"genie/internal/testbed"
	"genie/quotas/statedb"
)

// onDisk is the cost of the entries and drafts, with each inode counted once.
func onDisk(t *testing.T, b *Budget) (total int64) {
	t.Helper()
	costs := map[uint64]int64{}
	for _, top := range []string{b.Path(""), b.draftPath("")} {
		testbed.Check(t, filepath.WalkDir(top, func(path string, d fs.DirEntry, err error) error {
			if err != nil || path == top {
				return err
			}
			var st syscall.Stat_t
			err = syscall.Lstat(path, &st)
			costs[st.Ino] = Cost(st.Size)
			if d.IsDir() {
				costs[st.Ino] = Cost(0)
			}
			return err
		}))
	}
	for _, cost := range costs {
		total += cost
	}
	return total
}

// relatives makes entries whose files are links to one another's.
type relatives struct {
	*testing.T
	b    *Budget
	made int
}

func (r *relatives) hold(key string) *Lease {
	l, err := r.b.Hold(r.Context(), key)
	testbed.Check(r, err)
	return l
}

// draft has links to those of the base's files that wanted picks.
func (r *relatives) draft(base *Lease, wanted func() bool) *Draft {
	d, err := r.b.NewDraft(r.Context())
	testbed.Check(r, err)
	folder, err := d.Share(r.Context(), base)
	if errors.Is(err, ErrNotFound) {
		return d
	}
	testbed.Check(r, err)
	defer folder.Close()
	for _, name := range names(base.Path()) {
		if wanted() {
			testbed.Check(r, os.Link(filepath.Join(base.Path(), name), filepath.Join(d.Path(), name)))
		}
	}
	return d
}

// finish adds a file to a draft of the given size, and publishes it if there is room.
func (r *relatives) finish(d *Draft, key string, size int64, blocks int) {
	defer d.Discard()
	size += int64(blocks) * block
	err := d.Grow(r.Context(), size)
	if _, full := errors.AsType[*FullError](err); full {
		return
	}
	testbed.Check(r, err)
	r.made++
	testbed.Write(r, d.Path(), testbed.Files{fmt.Sprint(r.made): strings.Repeat("x", blocks*block)})
	l := r.hold(key)
	defer l.Release()
	testbed.Check(r, d.Publish(r.Context(), l, size))
}

func (r *relatives) indexed() int64 {
	use, err := r.b.Use(r.Context())
	testbed.Check(r, err)
	return use.Bytes
}

func TestSharedFilesCountOnce(t *testing.T) {
	testbed.Seed(t)
	ctx := t.Context()
	const quota = 20 * block
	rapid.Check(t, func(rt *rapid.T) {
		b, err := OpenBudget(ctx, t.TempDir(), quota)
		testbed.Check(t, err)
		defer b.Close()
		r := &relatives{T: t, b: b}
		key := func() string { return rapid.SampledFrom([]string{"a", "b", "c", "d", "e"}).Draw(rt, "key") }
		blocks := func() int { return rapid.IntRange(1, 6).Draw(rt, "blocks") }
		coin := func() bool { return rapid.Bool().Draw(rt, "coin") }
		exact := true
		rt.Repeat(map[string]func(*rapid.T){
			"make one of another": func(*rapid.T) {
				base, fresh := r.hold(key()), key()
				defer base.Release()
				if fresh != base.key && !b.exists(fresh) {
					r.finish(r.draft(base, coin), fresh, block, blocks())
				}
			},
			"reopen": func(*rapid.T) {
				l := r.hold(key())
				d, size, err := l.Reopen(ctx)
				l.Release()
				if !errors.Is(err, ErrNotFound) {
					testbed.Check(t, err)
					exact = exact && r.indexed()+2*block <= quota // else a relative may go while this is a draft
					r.finish(d, l.key, size, 1)
				}
			},
			"evict": func(*rapid.T) {
				if err := b.Evict(ctx, key()); !errors.Is(err, ErrNotFound) {
					testbed.Check(t, err)
				}
			},
			"crash once the base has gone": func(*rapid.T) {
				base := r.hold(key())
				d := r.draft(base, coin)
				testbed.Check(t, base.Evict(ctx))
				base.Release()
				d.lock.close()
				testbed.Check(t, b.sweep(ctx))
				exact = false
			},
			"reconcile": func(*rapid.T) {
				corrections, err := b.Reconcile(ctx, false)
				if err != nil || (exact && len(corrections) > 0) {
					rt.Fatalf("%v, %v", corrections, err)
				}
				exact = true
			},
			"": func(*rapid.T) {
				indexed, held := r.indexed(), onDisk(t, b)
				if indexed < held || indexed > quota || (exact && indexed != held) {
					rt.Fatalf("the index has %d blocks, and the disk %d", indexed/block, held/block)
				}
			},
		})
	})
}

func TestEvictionGoesOnUntilTheSharedFilesAreFreed(t *testing.T) {
	r := &relatives{T: t, b: openBudget(t, t.TempDir())}
	all := func() bool { return true }
	base := r.hold("first")
	r.finish(r.draft(base, all), "first", block, 200)
	r.finish(r.draft(base, all), "second", block, 1)
	base.Release()
	second := r.hold("second")
	d, err := r.b.NewDraft(t.Context())
	testbed.Check(t, err)
	defer d.Discard()
	if _, full := errors.AsType[*FullError](d.Grow(t.Context(), 100*block)); !full || !r.b.exists("first") {
		t.Error("an entry was evicted for files that another holds")
	}
	second.Release()
	testbed.Check(t, d.Grow(t.Context(), 100*block))
	if left := names(r.b.Path("")); len(left) > 0 || r.indexed() != 100*block {
		t.Errorf("%v are left, in %d blocks", left, r.indexed()/block)
	}
}

func TestAnIndexOfTheFirstFormatOpens(t *testing.T) {
	dir := testbed.Write(t, t.TempDir(), testbed.Files{"data/old/file": "x"})
	db, err := statedb.Open(t.Context(), indexPath(dir), statedb.Cache, budgetFormat1)
	testbed.Check(t, err)
	_, err = db.ExecContext(t.Context(),
		"INSERT INTO entries VALUES ('old', 8192, 1, 1); INSERT INTO notes VALUES ('origin', 'kept', 'old', NULL)")
	testbed.Check(t, errors.Join(err, db.Close()))
	r := &relatives{T: t, b: openBudget(t, dir)}
	old := r.hold("old")
	defer old.Release()
	r.finish(r.draft(old, func() bool { return true }), "new", block, 1)
	note, err := r.b.Recall(t.Context(), "origin")
	if err != nil || note != "kept" || r.indexed() != 4*block || onDisk(t, r.b) != 4*block {
		t.Errorf("the note is %q, %v; the index has %d blocks", note, err, r.indexed()/block)
	}
}
