package inputs

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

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

// withLinker returns once all that use has added is there.
func withLinker(ctx context.Context, from, to string, use func(context.Context, *linker) error) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Open(to)
	if err != nil {
		return err
	}
	defer target.Close()
	const batchesAhead = 8
	group, ctx := errgroup.WithContext(ctx)
	l := &linker{
		from: int(source.Fd()), to: int(target.Fd()),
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
