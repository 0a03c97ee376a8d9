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
)

// editor makes a folder's tree of an earlier one. It removes and creates files but writes to none, since they may be
// shared. Each entry that it keeps or adds has the digest that went into the folder's hash, so that is the tree's too.
type editor struct {
	*digester
	u       *unpacker
	folder  folder
	missing map[string]digest // what the tree still lacks
	touched map[string]bool   // the files and folders to sync
}

func newEditor(u *unpacker, f folder) *editor {
	return &editor{digester: newDigester(), u: u, folder: f, missing: maps.Clone(f.digests), touched: map[string]bool{}}
}

// inPlace starts from the tree that the unpacker's draft has already.
func (e *editor) inPlace(ctx context.Context) error {
	if err := e.renewTop(); err != nil {
		return err
	}
	stale, err := e.compare(ctx, e.u.dir, func(entry *tar.Header) error {
		if entry.Typeflag == tar.TypeDir {
			e.u.folders[entry.Name] = true
		}
		return nil
	})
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
	if err := e.addMissing(ctx); err != nil {
		return err
	}
	return e.sync()
}

// renewTop moves the entries to a new top folder. A sandbox that still has the old
// one mounted then finds it empty, as after an eviction, and never sees the edit.
func (e *editor) renewTop() error {
	old := e.u.dir + ".old"
	if err := os.Rename(e.u.dir, old); err != nil {
		return err
	}
	if err := os.Mkdir(e.u.dir, 0o755); err != nil {
		return err
	}
	entries, err := os.ReadDir(old)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(old, entry.Name()), filepath.Join(e.u.dir, entry.Name())); err != nil {
			return err
		}
	}
	e.touched["."], e.touched[".."] = true, true
	return os.Remove(old)
}

// beside starts from links to the tree under key.
func (e *editor) beside(ctx context.Context, key string) error {
	err := e.u.linkFrom(ctx, key, func(ctx context.Context, dir string, keep func(*tar.Header) error) error {
		_, err := e.compare(ctx, dir, keep)
		return err
	})
	if err != nil {
		return err
	}
	e.u.hashed = e.folder.archive
	return e.addMissing(ctx)
}

// compare calls keep for each entry of a tree that the folder has too.
// It returns the others, each folder before what is in it.
func (e *editor) compare(ctx context.Context, dir string, keep func(*tar.Header) error) (stale []string, err error) {
	err = walkPath(ctx, dir, func(entry *tar.Header, content io.Reader) error {
		got, err := e.digest(entry, content, e.read)
		if err != nil {
			return err
		}
		if got != e.missing[entry.Name] {
			stale = append(stale, entry.Name)
			return nil
		}
		delete(e.missing, entry.Name)
		return keep(entry)
	})
	return stale, err
}

var errChanged = errors.New("the folder changed while it was read")

func (e *editor) addMissing(ctx context.Context) error {
	if len(e.missing) == 0 {
		return nil
	}
	only := newFilter(slices.Collect(maps.Keys(e.missing)))
	_, err := walk(ctx, e.folder.top, only, func(entry *tar.Header, content io.Reader) error {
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
