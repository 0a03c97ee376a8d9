package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"genie/internal/durable"
	"genie/quotas"
)

// recycle edits an earlier copy of the folder into the present one. It returns nil if none is free for that.
func (s *Store) recycle(ctx context.Context, f folder) (*Tree, error) {
	copies, err := s.budget.Attached(ctx, f.owner.copies())
	if err != nil {
		return nil, err
	}
	for _, c := range copies {
		draft, size, err := s.reopen(ctx, f.owner, c.Key)
		if err != nil {
			return nil, explainFull(err)
		}
		if draft != nil {
			return s.revise(ctx, draft, size, f)
		}
	}
	return nil, nil
}

// reopen returns no draft if the tree has gone, is in use, or is not the owner's alone.
func (s *Store) reopen(ctx context.Context, o owner, key string) (_ *quotas.Draft, size int64, err error) {
	lease, err := s.budget.Hold(ctx, key)
	if err != nil {
		return nil, 0, err
	}
	defer lease.Release()
	if alone, err := o.hasAlone(ctx, lease); !alone || err != nil {
		return nil, 0, err
	}
	draft, size, err := lease.Reopen(ctx)
	if errors.Is(err, quotas.ErrInUse) || errors.Is(err, quotas.ErrNotFound) {
		return nil, 0, nil
	}
	return draft, size, err
}

// revise returns nil if the edit fails. The old tree may have been damaged, or the folder may have changed
// again; a new copy overcomes both, and meets any other fault itself.
func (s *Store) revise(ctx context.Context, draft *quotas.Draft, size int64, f folder) (*Tree, error) {
	defer draft.Discard()
	e := editor{
		u: s.newUnpacker(ctx, f.top.Name(), draft), digester: newDigester(),
		missing: maps.Clone(f.digests), touched: map[string]bool{},
	}
	e.u.meter.bytes = size
	if err := e.run(ctx, f); err != nil {
		return nil, context.Cause(ctx)
	}
	return s.publish(ctx, draft, f.archive, e.u.ownBytes())
}

// editor turns one tree into another. It removes and creates files but writes to none, since they may be shared.
// Each entry that it keeps or adds has the digest that went into the folder's hash, so that is the tree's too.
type editor struct {
	*digester
	u       *unpacker
	missing map[string]digest // what the tree still lacks
	touched map[string]bool   // the files and folders to sync
}

func (e *editor) run(ctx context.Context, f folder) error {
	stale, err := e.compare(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Backward(stale) {
		if err := e.u.remove(name); err != nil {
			return err
		}
		delete(e.touched, name)
		e.touched[path.Dir(name)] = true
	}
	if err := e.addMissing(ctx, f.top); err != nil {
		return err
	}
	return e.sync()
}

// compare returns the entries that must go, each folder before what is in it.
func (e *editor) compare(ctx context.Context) (stale []string, err error) {
	err = walkPath(ctx, e.u.dir, func(entry *tar.Header, content io.Reader) error {
		got, err := e.digest(entry, content, e.read)
		if got != e.missing[entry.Name] {
			stale = append(stale, entry.Name)
			return err
		}
		delete(e.missing, entry.Name)
		if entry.Typeflag == tar.TypeDir {
			e.u.folders[entry.Name] = true
		}
		return err
	})
	return stale, err
}

var errChanged = errors.New("the folder changed while it was read")

func (e *editor) addMissing(ctx context.Context, from *os.Root) error {
	if len(e.missing) == 0 {
		return nil
	}
	only := newFilter(slices.Collect(maps.Keys(e.missing)))
	_, err := walk(ctx, from, only, func(entry *tar.Header, content io.Reader) error {
		want, isMissing := e.missing[entry.Name]
		if !isMissing {
			return nil
		}
		e.touched[path.Dir(entry.Name)] = true
		if entry.Typeflag != tar.TypeSymlink {
			e.touched[entry.Name] = true
		}
		got, err := e.digest(entry, content, e.u.add)
		if got == want {
			delete(e.missing, entry.Name)
		}
		return err
	})
	if err == nil && len(e.missing) > 0 {
		return errChanged
	}
	return err
}

// maxSingleSyncs is about where syncing the whole file system, with all that others have written, becomes quicker.
const maxSingleSyncs = 64

func (e *editor) sync() error {
	if len(e.touched) > maxSingleSyncs {
		return e.u.draft.Sync()
	}
	for name := range e.touched {
		if err := durable.SyncDir(filepath.Join(e.u.dir, name)); err != nil {
			return err
		}
	}
	return nil
}
