package inputs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"genie/internal/realpath"
	"genie/quotas"
)

// owner stands for a folder on the host, and starts the names of the notes on the trees that come of it. A tree
// that has no other notes is wanted by nobody else, so it goes when the folder changes or goes.
type owner string

const anyOwner = "checkout "

func ownerAt(dir string) owner {
	if resolved, err := realpath.Of(dir); err == nil {
		dir = resolved
	}
	return owner(anyOwner + strconv.Quote(dir) + " ")
}

// copies starts the notes on the folder's own copies, as against trees that were made of those.
func (o owner) copies() string { return string(o) + "copy " }

// Claim notes that the folder dir has just been given the tree's files, so that its first edit can share them.
func (s *Store) Claim(ctx context.Context, t *Tree, dir string) { s.claim(ctx, t, ownerAt(dir)) }

// claim makes the tree the owner's copy, and lets its earlier trees go. It reports no
// error, since the tree is whole either way, and one that is left behind is evicted in time.
func (s *Store) claim(ctx context.Context, t *Tree, o owner) {
	t.owner = o
	key := t.lease.Key()
	if known, err := s.budget.Recall(ctx, o.copies()+key); known != "" || err != nil {
		return
	}
	_ = s.budget.Attach(ctx, key, o.copies()+key, "yes")
	notes, _ := s.budget.Attached(ctx, string(o))
	for _, n := range notes {
		if n.Key != key {
			_ = s.letGo(ctx, o, n.Key)
		}
	}
}

// letGo removes a tree that is the owner's alone. One that is in use stays the owner's, for the next time.
func (s *Store) letGo(ctx context.Context, o owner, key string) error {
	lease, err := s.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	defer lease.Release()
	alone, err := o.hasAlone(ctx, lease)
	if err != nil {
		return err
	}
	if !alone {
		return lease.Detach(ctx, string(o))
	}
	if err := lease.Evict(ctx); !errors.Is(err, quotas.ErrInUse) {
		return err
	}
	return nil
}

func (o owner) hasAlone(ctx context.Context, lease *quotas.Lease) (bool, error) {
	names, err := lease.Notes(ctx)
	isOthers := func(name string) bool { return !strings.HasPrefix(name, string(o)) }
	return len(names) > 0 && !slices.ContainsFunc(names, isOthers), err
}

// latestCopy is the key of the owner's most recently used copy, or "".
func (s *Store) latestCopy(ctx context.Context, o owner) (string, error) {
	copies, err := s.budget.Attached(ctx, o.copies())
	if err != nil || len(copies) == 0 {
		return "", err
	}
	return copies[0].Key, nil
}

// DropOrphans removes the trees that came only of folders which have gone, such as a collected thread's checkouts.
func (s *Store) DropOrphans(ctx context.Context) error {
	notes, err := s.budget.Attached(ctx, anyOwner)
	if err != nil {
		return err
	}
	for _, n := range notes {
		// A damaged name gives no folder, and so counts as that of one which has gone.
		quoted, _ := strconv.QuotedPrefix(strings.TrimPrefix(n.Name, anyOwner))
		dir, _ := strconv.Unquote(quoted)
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := s.letGo(ctx, owner(anyOwner+quoted+" "), n.Key); err != nil {
			return explainFull(err)
		}
	}
	return nil
}
