// Package inputs is the shared store of prepared source trees.
//
// A tree is unpacked and hashed once, by this code alone, and never changes
// while it is held. It is handed out only for an origin that has really produced it,
// so knowing a tree's hash is not enough to read it.
//
// Related trees have hard links to the same files. No file is ever written after
// it was made, and none is a link to anything outside the store.
package inputs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"
	"time"

	"genie/eval/nix"
	"genie/internal/audit"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/mirrors"
	"genie/quotas"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// Limits on one tree. nixpkgs has about 90,000 entries and takes 400 MiB.
const (
	MaxTreeBytes   = 4 << 30
	MaxTreeEntries = 500_000
	MaxPathBytes   = 2048
)

// refusalTime is how long an origin that gave an unusable tree is not tried again.
const refusalTime = time.Hour

// Options configure a [Store]. Only Dir is needed.
type Options struct {
	Dir      string
	MaxBytes int64          // the default of eval.inputsMax if zero
	Mirrors  *mirrors.Store // with none, no commit can be prepared
	Egress   egress.Policy  // for downloads
	Audit    *audit.Log     // nil records nothing
	// Sandbox runs git to compare two commits. With none, each commit is exported whole.
	Sandbox *sandbox.Runner
}

// Store is the prepared trees. Any number of goroutines and processes may share one folder.
type Store struct {
	opts   Options
	budget *quotas.Budget
	atHand bool // nothing is fetched or waited for
}

// Open opens or creates a store, and clears what crashed preparations left.
func Open(ctx context.Context, o Options) (*Store, error) {
	switch {
	case o.Dir == "":
		return nil, fault.BadRequest.Errorf("inputs.Options.Dir is empty; name a folder for the prepared trees")
	case o.MaxBytes < 0:
		return nil, fault.BadRequest.Errorf("inputs.Options.MaxBytes is negative; leave it zero for the default")
	}
	o.MaxBytes = cmp.Or(o.MaxBytes, defaults.InputsMax)
	budget, err := quotas.OpenBudget(ctx, o.Dir, o.MaxBytes)
	if err != nil {
		return nil, err
	}
	budget.Evicting = func(ctx context.Context, key string) {
		o.Audit.Note(ctx, audit.Eviction, key, "evicted", "a prepared tree")
	}
	return &Store{opts: o, budget: budget}, nil
}

// WithEgress is the same store under another policy, and so are its mirrors. Only the original is to be closed.
func (s *Store) WithEgress(p egress.Policy) *Store {
	other := *s
	other.opts.Egress = p
	if s.opts.Mirrors != nil {
		other.opts.Mirrors = s.opts.Mirrors.WithEgress(p)
	}
	return &other
}

// ErrNotAtHand is the answer of [Store.AtHand] for a tree that would have to be prepared.
var ErrNotAtHand = errors.New("it has not been prepared")

// AtHand is the same store, but it gives an origin's tree only if that is there already.
func (s *Store) AtHand() *Store {
	other := *s
	other.atHand = true
	return &other
}

// Close closes the index.
func (s *Store) Close() error { return s.budget.Close() }

// Use is how much of the quota is taken.
func (s *Store) Use(ctx context.Context) (quotas.Use, error) { return s.budget.Use(ctx) }

// Tree is a prepared tree, kept from eviction until it is released.
type Tree struct {
	record
	lease *quotas.Lease
	owner owner // "" unless it was asked for as a folder's
}

// record is what an origin produced.
type record struct {
	nix.Archive
	Commit mirrors.Commit `json:"commit,omitzero"`
}

// treeDir is the tree's folder within its entry.
const treeDir = "source"

// Dir is the tree on the host: a folder, or a regular file if the input is one. It must not be written.
func (t *Tree) Dir() string { return filepath.Join(t.lease.Path(), treeDir) }

// Release allows the tree's eviction.
func (t *Tree) Release() { t.lease.Release() }

// Touch counts as a use of the trees.
func (s *Store) Touch(ctx context.Context, trees ...*Tree) error {
	keys := make([]string, len(trees))
	for i, t := range trees {
		keys[i] = t.lease.Key()
	}
	return s.budget.Touch(ctx, keys...)
}

// Again gives once more a tree that was released. It returns nil if that has left the store.
func (s *Store) Again(ctx context.Context, released *Tree) (*Tree, error) {
	t, err := s.hold(ctx, released.record)
	if t != nil {
		t.owner = released.owner
	}
	return t, err
}

// hold returns nil if the tree is not in the store.
func (s *Store) hold(ctx context.Context, r record) (*Tree, error) {
	lease, err := s.budget.Hold(ctx, r.Hash.Base32())
	if err != nil {
		return nil, err
	}
	if !hasTree(lease) {
		defer lease.Release()
		return nil, s.clearRemains(ctx, lease)
	}
	return &Tree{record: r, lease: lease}, nil
}

// recall returns nil if the origin's tree is not in the store.
func (s *Store) recall(ctx context.Context, origin string) (*Tree, error) {
	r, err := readNote[record](ctx, s, origin)
	if r == nil {
		return nil, err
	}
	return s.hold(ctx, *r)
}

// once returns the tree of an origin that never changes, preparing it only if no process has.
func (s *Store) once(ctx context.Context, origin string, prepare func() (*Tree, error)) (*Tree, error) {
	if t, err := s.recall(ctx, origin); t != nil || err != nil {
		return t, err
	}
	if s.atHand {
		return nil, ErrNotAtHand
	}
	unlock, err := s.budget.Exclude(ctx, origin)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if t, err := s.recall(ctx, origin); t != nil || err != nil {
		return t, err
	}
	t, err := s.unlessTooLarge(ctx, origin, func() (*Tree, error) { return s.unlessMismatched(ctx, origin, prepare) })
	if err != nil {
		return nil, err
	}
	if err := s.budget.Attach(ctx, t.lease.Key(), origin, noteOf(&t.record)); err != nil {
		t.Release()
		return nil, explainFull(err)
	}
	return t, nil
}

// derive is [Store.once] for a tree that is made of base, if there is one. It shares base's files and its owner.
func (s *Store) derive(
	ctx context.Context, base *Tree, origin, what string, fill func(*unpacker) error,
) (*Tree, error) {
	var o owner
	var relative string
	if base != nil {
		o, relative = base.owner, base.lease.Key()
	}
	t, err := s.once(ctx, string(o)+origin, func() (*Tree, error) {
		return s.build(ctx, what, nil, func(u *unpacker) error {
			if err := u.shareWith(ctx, relative); err != nil {
				return err
			}
			return fill(u)
		})
	})
	if err != nil {
		return nil, err
	}
	t.owner = o
	return t, nil
}

// unlessTooLarge calls prepare, unless the origin's tree has lately passed a limit. It remembers one that does.
func (s *Store) unlessTooLarge(ctx context.Context, origin string, prepare func() (*Tree, error)) (*Tree, error) {
	refusal := fmt.Sprintf("too large for %d: %s", s.maxTreeBytes(), origin)
	why, err := s.budget.Recall(ctx, refusal)
	if err != nil {
		return nil, err
	}
	if why != "" {
		return nil, tooLarge(why)
	}
	t, err := prepare()
	if why, ok := errors.AsType[tooLargeError](err); ok {
		return nil, errors.Join(err, s.budget.Remember(ctx, refusal, string(why), refusalTime))
	}
	return t, err
}

// Maintenance is the summary of [Store.Maintain].
type Maintenance struct {
	Reindexed int   `json:"reindexed"`
	Evicted   int   `json:"evicted"`
	Bytes     int64 `json:"bytes"`
	Max       int64 `json:"max"`
}

// Maintain brings the index into line with the disk and enforces a lowered quota. [Store.Repair] comes before it.
func (s *Store) Maintain(ctx context.Context, dryRun bool) (Maintenance, error) {
	corrections, err := s.budget.Reconcile(ctx, dryRun)
	if err != nil {
		return Maintenance{}, err
	}
	evicted, trimErr := s.budget.Trim(ctx, dryRun)
	use, err := s.budget.Use(ctx)
	summary := Maintenance{Reindexed: len(corrections), Evicted: len(evicted), Bytes: use.Bytes, Max: use.Max}
	return summary, errors.Join(explainFull(trimErr), err)
}

func explainFull(err error) error {
	if _, full := errors.AsType[*quotas.FullError](err); full {
		return fault.Limit.Errorf("no room in the input store: %w; raise eval.inputsMax or try again later", err)
	}
	if fault.DiskFull(err) && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("%w: %w", err, syscall.ENOSPC) // SQLite has its own word for it
	}
	return err
}
