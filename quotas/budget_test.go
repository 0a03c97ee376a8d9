package quotas

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"genie/internal/testbed"
)

// model is a budget as its documentation describes it.
type model struct {
	max      int64
	order    []string // oldest first
	sizes    map[string]int64
	held     map[string]*Lease
	inFlight int64
}

func (m *model) total() int64 {
	total := m.inFlight
	for _, size := range m.sizes {
		total += size
	}
	return total
}

func (m *model) remove(key string) {
	m.order = slices.DeleteFunc(m.order, func(k string) bool { return k == key })
	delete(m.sizes, key)
}

func (m *model) use(key string, size int64) {
	m.remove(key)
	m.order = append(m.order, key)
	m.sizes[key] = size
}

func (m *model) victims(extra int64) (keys []string, enough bool) {
	short := m.total() + extra - m.max
	for _, key := range m.order {
		if short > 0 && m.held[key] == nil {
			keys = append(keys, key)
			short -= m.sizes[key]
		}
	}
	return keys, short <= 0
}

func (m *model) grow(extra int64) bool {
	victims, enough := m.victims(extra)
	if enough {
		for _, key := range victims {
			m.remove(key)
		}
		m.inFlight += extra
	}
	return enough
}

func TestBudgetFollowsItsModel(t *testing.T) {
	testbed.Seed(t)
	ctx := t.Context()
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		check := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		dir := tempDir()
		m := model{max: 100, sizes: map[string]int64{}, held: map[string]*Lease{}}
		// Two handles stand for two processes, each with its own copy of the order.
		var handles [2]*Budget
		var drafts []*Draft
		reopen := func() {
			for i, b := range handles {
				if b != nil {
					check(b.Close())
				}
				var err error
				handles[i], err = OpenBudget(ctx, dir, m.max)
				check(err)
			}
		}
		crash := func() {
			for _, d := range drafts {
				d.lock.close()
			}
			for _, l := range m.held {
				l.Release()
			}
			drafts = nil
			m.inFlight = 0
			m.held = map[string]*Lease{}
		}
		reopen()
		defer func() {
			crash()
			check(errors.Join(handles[0].Close(), handles[1].Close()))
		}()
		budget := func() *Budget { return handles[rapid.IntRange(0, 1).Draw(t, "process")] }
		key := func() string { return rapid.SampledFrom([]string{"a", "b", "c", "d", "e", "f"}).Draw(t, "key") }

		t.Repeat(map[string]func(*rapid.T){
			"start a draft": func(t *rapid.T) {
				d, err := budget().NewDraft(ctx)
				check(err)
				size := rapid.Int64Range(1, 60).Draw(t, "size")
				err = d.Grow(ctx, size)
				_, full := errors.AsType[*FullError](err)
				fits := m.grow(size)
				if full == fits {
					t.Fatalf("Grow(%d) = %v", size, err)
				}
				if full {
					d.Discard()
				} else {
					drafts = append(drafts, d)
				}
			},
			"publish": func(t *rapid.T) {
				if len(drafts) == 0 {
					t.Skip()
				}
				d := drafts[0]
				k := key()
				l, err := d.b.Hold(ctx, k)
				check(err)
				check(d.Publish(ctx, l, d.bytes))
				l.Release()
				d.Discard()
				drafts = drafts[1:]
				m.inFlight -= d.bytes
				m.use(k, d.bytes)
			},
			"touch": func(*rapid.T) {
				k := key()
				check(budget().Touch(ctx, k))
				if size, ok := m.sizes[k]; ok {
					m.use(k, size)
				}
			},
			"hold or release": func(*rapid.T) {
				k := key()
				if l := m.held[k]; l != nil {
					l.Release()
					delete(m.held, k)
					return
				}
				l, err := budget().Hold(ctx, k)
				check(err)
				m.held[k] = l
			},
			"evict": func(t *rapid.T) {
				k := key()
				var want error
				if _, ok := m.sizes[k]; !ok {
					want = ErrNotFound
				} else if m.held[k] != nil {
					want = ErrInUse
				} else {
					m.remove(k)
				}
				if err := budget().Evict(ctx, k); !errors.Is(err, want) {
					t.Fatalf("Evict(%s) = %v, want %v", k, err, want)
				}
			},
			"crash, and restart with another quota": func(t *rapid.T) {
				crash()
				m.max = rapid.Int64Range(40, 150).Draw(t, "max")
				reopen()
				_, err := budget().Trim(ctx, false)
				check(err)
				m.grow(0)
			},
			"": func(t *rapid.T) {
				entries, err := handles[0].List(ctx)
				check(err)
				use, err := handles[1].Use(ctx)
				check(err)
				var order []string
				for _, e := range slices.Backward(entries) {
					order = append(order, e.Key)
				}
				if !slices.Equal(order, m.order) || use.Bytes != m.total() || use.Bytes > m.max {
					t.Fatalf("index has %v in %d bytes; model has %v in %d of %d",
						order, use.Bytes, m.order, m.total(), m.max)
				}
				if got, want := names(dir, "data"), slices.Sorted(maps.Keys(m.sizes)); !slices.Equal(got, want) {
					t.Fatalf("disk has %v; want %v", got, want)
				}
				if got := names(dir, "drafts"); len(got) != len(drafts) {
					t.Fatalf("disk has the drafts %v; want %d", got, len(drafts))
				}
			},
		})
	})
}

func names(path ...string) (list []string) {
	entries, _ := os.ReadDir(filepath.Join(path...))
	for _, e := range entries {
		list = append(list, e.Name())
	}
	return list
}

func openBudget(t *testing.T, dir string) *Budget {
	t.Helper()
	b, err := OpenBudget(t.Context(), dir, 1<<20)
	testbed.Check(t, err)
	t.Cleanup(func() { testbed.Check(t, b.Close()) })
	return b
}

func publish(t *testing.T, b *Budget, key string) {
	t.Helper()
	d, err := b.NewDraft(t.Context())
	testbed.Check(t, err)
	defer d.Discard()
	l, err := b.Hold(t.Context(), key)
	testbed.Check(t, err)
	defer l.Release()
	size, err := Measure(testbed.Write(t, d.Path(), testbed.Files{"file": key}))
	testbed.Check(t, err)
	testbed.Check(t, d.Publish(t.Context(), l, size))
}

func TestReconcileFollowsTheDisk(t *testing.T) {
	b := openBudget(t, t.TempDir())
	for _, key := range []string{"gone", "grown", "same"} {
		publish(t, b, key)
	}
	testbed.Check(t, os.RemoveAll(b.Path("gone")))
	testbed.Write(t, b.Path(""), testbed.Files{"grown/more": strings.Repeat("x", block+1), "stray/file": ""})
	want := []Correction{{"gone", 2 * block, 0}, {"grown", 2 * block, 4 * block}, {"stray", 0, 2 * block}}
	for i, step := range []struct {
		dryRun bool
		want   []Correction
	}{{true, want}, {false, want}, {false, nil}} {
		if got, err := b.Reconcile(t.Context(), step.dryRun); err != nil || !slices.Equal(got, step.want) {
			t.Errorf("run %d: got %v, %v; want %v", i, got, err, step.want)
		}
	}
}

func TestNotesGoWithTheirEntryOrTime(t *testing.T) {
	ctx := t.Context()
	b := openBudget(t, t.TempDir())
	publish(t, b, "kept")
	publish(t, b, "evicted")
	testbed.Check(t, b.Attach(ctx, "kept", "a", "1"))
	testbed.Check(t, b.Attach(ctx, "evicted", "b", "2"))
	testbed.Check(t, b.Remember(ctx, "c", "3", time.Hour))
	testbed.Check(t, b.Remember(ctx, "d", "4", -time.Second))
	testbed.Check(t, b.Evict(ctx, "evicted"))
	for name, want := range map[string]string{"a": "1", "b": "", "c": "3", "d": ""} {
		if got, err := b.Recall(ctx, name); got != want || err != nil {
			t.Errorf("Recall(%s) = %q, %v; want %q", name, got, err, want)
		}
	}
}

func TestReplaceWaitsForReaders(t *testing.T) {
	ctx := t.Context()
	b := openBudget(t, t.TempDir())
	publish(t, b, "k")
	reader, err := b.Hold(ctx, "k")
	testbed.Check(t, err)
	writer, err := b.Hold(ctx, "k")
	testbed.Check(t, err)
	defer writer.Release()
	d, err := b.NewDraft(ctx)
	testbed.Check(t, err)
	defer d.Discard()
	testbed.Write(t, d.Path(), testbed.Files{"new": ""})
	if err := d.Replace(ctx, writer); !errors.Is(err, ErrInUse) {
		t.Fatalf("with a reader: %v", err)
	}
	reader.Release()
	if err := d.Replace(ctx, writer); err != nil || !slices.Equal(names(writer.Path()), []string{"new"}) {
		t.Errorf("alone: %v, %v", err, names(writer.Path()))
	}
}
