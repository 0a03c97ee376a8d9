package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"genie/quotas"
)

// errNoShortcut means that a tree cannot be had from an earlier one and its changes.
var errNoShortcut = errors.New("the tree must be made whole")

// chooser goes through the tree at dir, and calls keep for the entries that it wants, each folder before what is in it.
type chooser func(ctx context.Context, dir string, keep func(*tar.Header) error) error

// linkFrom takes over the chosen entries of the tree under key. Its files become hard links without being compared.
func (u *unpacker) linkFrom(ctx context.Context, key string, choose chooser) error {
	lease, err := u.budget.Hold(ctx, key)
	if err != nil {
		return err
	}
	defer lease.Release()
	held, err := u.draft.Share(ctx, lease)
	if err != nil {
		return err
	}
	defer held.Close()
	dir := filepath.Join(lease.Path(), treeDir)
	return withLinker(ctx, held, u.dir, func(ctx context.Context, l *linker) error {
		return choose(ctx, dir, func(entry *tar.Header) error {
			if err := u.admitKept(entry); err != nil {
				return err
			}
			return l.add(entry)
		})
	})
}

func (u *unpacker) admitKept(entry *tar.Header) error {
	if !u.folders[path.Dir(entry.Name)] {
		return errNoShortcut
	}
	switch entry.Typeflag {
	case tar.TypeDir:
		u.folders[entry.Name] = true
	case tar.TypeReg:
		if !hasMode(uint32(entry.Mode), modeOf(entry)) {
			return errNoShortcut
		}
		u.shared += quotas.Cost(entry.Size)
	}
	return u.admit(entry.Name, entry.Size)
}

// linker gives a new tree an old one's entries, while its caller goes on reading them. Folders cost about as much
// as the files and as the reading, so one goroutine makes them and another follows it with the links.
// Each entry's parent must be a real folder in both trees.
type linker struct {
	from, to int // the trees' top folders
	batch    []*tar.Header
	folders  chan []*tar.Header
	stopped  <-chan struct{}
}

// entriesPerBatch keeps handing entries over from costing more than making them.
const entriesPerBatch = 256

// withLinker links from the tree in an entry's folder. It returns once all that use has added is there.
func withLinker(ctx context.Context, entry *os.File, to string, use func(context.Context, *linker) error) error {
	from, err := unix.Openat(int(entry.Fd()), treeDir, folderFlags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	target, err := os.Open(to)
	if err != nil {
		return err
	}
	defer target.Close()
	const batchesAhead = 8
	group, ctx := errgroup.WithContext(ctx)
	l := &linker{
		from: from, to: int(target.Fd()),
		folders: make(chan []*tar.Header, batchesAhead), stopped: ctx.Done(),
	}
	leaves := make(chan []*tar.Header, batchesAhead)
	group.Go(func() error {
		defer close(l.folders)
		if err := use(ctx, l); err != nil {
			return err
		}
		return l.pass(l.batch, l.folders)
	})
	group.Go(func() error {
		defer close(leaves)
		return l.makeFolders(leaves)
	})
	group.Go(func() error { return l.makeLeaves(leaves) })
	return group.Wait()
}

func (l *linker) add(entry *tar.Header) error {
	l.batch = append(l.batch, entry)
	if len(l.batch) < entriesPerBatch {
		return nil
	}
	full := l.batch
	l.batch = nil
	return l.pass(full, l.folders)
}

var errStopped = errors.New("linking has stopped")

func (l *linker) pass(batch []*tar.Header, to chan<- []*tar.Header) error {
	select {
	case to <- batch:
		return nil
	case <-l.stopped:
		return errStopped
	}
}

func (l *linker) makeFolders(next chan<- []*tar.Header) error {
	for batch := range l.folders {
		for _, entry := range batch {
			if entry.Typeflag != tar.TypeDir {
				continue
			}
			if err := unix.Mkdirat(l.to, entry.Name, 0o755); err != nil {
				return fmt.Errorf("create %q: %w", entry.Name, err)
			}
		}
		if err := l.pass(batch, next); err != nil {
			return err
		}
	}
	return nil
}

func (l *linker) makeLeaves(batches <-chan []*tar.Header) error {
	for batch := range batches {
		for _, entry := range batch {
			var err error
			switch entry.Typeflag {
			case tar.TypeSymlink:
				err = unix.Symlinkat(entry.Linkname, l.to, entry.Name)
			case tar.TypeReg:
				err = unix.Linkat(l.from, entry.Name, l.to, entry.Name, 0)
			}
			if err != nil {
				return fmt.Errorf("link %q: %w", entry.Name, err)
			}
		}
	}
	return nil
}
