package threads

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/google/renameio/v2"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/quotas"
	"genie/quotas/statedb"
)

// MaxFileBytes limits a file that is read or written in a checkout.
const MaxFileBytes = 4 << 20

// CheckFileSize refuses a file that is too large to be written.
func CheckFileSize(bytes int) error {
	if bytes > MaxFileBytes {
		return fault.BadRequest.Errorf("the file: %w", &textfile.TooLargeError{Limit: MaxFileBytes})
	}
	return nil
}

// ReadFile reads a file in a thread's checkouts.
func (s *Store) ReadFile(id, name string) ([]byte, error) {
	f, err := os.OpenInRoot(s.CheckoutsDir(id), name)
	if err != nil {
		return nil, badPath(err)
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxFileBytes+1))
	if len(data) > MaxFileBytes {
		return nil, fault.Limit.Errorf("%.200q: %w", name, &textfile.TooLargeError{Limit: MaxFileBytes})
	}
	return data, badPath(err)
}

// WriteFile replaces a file in a thread's checkouts, and keeps its mode.
func (s *Store) WriteFile(ctx context.Context, id, name string, data []byte) error {
	if err := CheckFileSize(len(data)); err != nil {
		return err
	}
	return s.edit(ctx, id, quotas.Cost(int64(len(data))), func(checkouts *os.Root) error {
		if err := checkouts.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		if info, err := checkouts.Lstat(name); err == nil && info.IsDir() {
			return &fs.PathError{Op: "write", Path: name, Err: syscall.EISDIR}
		}
		return renameio.WriteFile(name, data, 0o644, renameio.WithRoot(checkouts))
	})
}

// Remove removes a file, a folder or a whole checkout.
func (s *Store) Remove(ctx context.Context, id, name string) error {
	// What is not there should not resume a closed thread.
	if err := s.HasFile(id, name); err != nil {
		return err
	}
	return s.edit(ctx, id, 0, func(checkouts *os.Root) error { return checkouts.RemoveAll(name) })
}

// HasFile returns an error unless the name is in a thread's checkouts.
func (s *Store) HasFile(id, name string) error {
	checkouts, err := os.OpenRoot(s.CheckoutsDir(id))
	if err != nil {
		return badPath(err)
	}
	defer checkouts.Close()
	_, err = checkouts.Lstat(name)
	return badPath(err)
}

// edit changes the files of a thread that exists. It takes the turn, so that no evaluation sees half of a change.
func (s *Store) edit(ctx context.Context, id string, extra int64, change func(*os.Root) error) error {
	if _, err := s.Get(ctx, id); err != nil {
		return err
	}
	// The text is root's own, so it counts as a trusted sender's, which leaves the tier as it is.
	return s.inTurn(ctx, id, Trusted, func(ctx context.Context) error {
		return badPath(s.grow(ctx, id, extra, change))
	})
}

// badPath blames the caller for a path that is missing, leads out of the checkouts, or is not a file.
func badPath(err error) error {
	if _, ofPath := errors.AsType[*fs.PathError](err); ofPath && !statedb.IsFull(err) {
		return fault.BadRequest.Errorf("in the thread's checkouts: %w", err)
	}
	return err
}
