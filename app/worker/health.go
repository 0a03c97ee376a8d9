package worker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"genie/app/config"
	"genie/app/memory"
	"genie/bank"
	"genie/internal/dbfile"
	"genie/internal/fault"
)

// StateError is a file or folder of the state with which the worker cannot do its job.
type StateError struct {
	Cause  error // it names the file
	Remedy string
}

func (e *StateError) Error() string { return fmt.Sprintf("%v; %s", e.Cause, e.Remedy) }
func (e *StateError) Unwrap() error { return e.Cause }

// databases are the worker's own, by their paths in the state directory.
var databases = []struct{ path, remedy string }{
	{"threads/threads.db", dbfile.RecordRemedy},
	{"mirrors/index.db", dbfile.IndexRemedy},
	{"eval/inputs/index.db", dbfile.IndexRemedy},
}

// writtenFolders are those that every evaluation or clone may need. Each may be a mount of its own.
var writtenFolders = []string{".", "threads", "threads/checkouts", "mirrors", "eval", "eval/inputs"}

// CheckState tries whether the stores can be written and their databases read. What has not been made yet is sound.
func CheckState(ctx context.Context, c config.Config, stateDir string, depth dbfile.Depth) error {
	folders := []string{}
	for _, name := range writtenFolders {
		folders = append(folders, filepath.Join(stateDir, name))
	}
	for _, folder := range append(folders, memory.Inbox(c, stateDir, nil).Queue.Dir) {
		if err := tryWriting(folder); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unwritable(folder, err)
		}
	}
	for _, db := range databases {
		path := filepath.Join(stateDir, db.path)
		if err := checkDatabase(ctx, path, db.remedy, depth); err != nil {
			return err
		}
	}
	return nil
}

func checkDatabase(ctx context.Context, path, remedy string, depth dbfile.Depth) error {
	err := unix.Access(path, unix.R_OK|unix.W_OK)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return unwritable(path, err)
	}
	err = dbfile.Check(ctx, path, depth)
	switch {
	case dbfile.IsDamage(err):
		return &StateError{Cause: fmt.Errorf("%s: %w", path, err), Remedy: remedy}
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// probeBytes is about what opening a database and recording one event take.
const probeBytes = 64 << 10

// tryWriting writes for real, since only that meets a disk quota or a mount that has turned read-only.
func tryWriting(folder string) error {
	// It has one name, so that a killed process leaves nothing that the next does not remove.
	path := filepath.Join(folder, ".probe")
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_ = os.Remove(path) // another probe may have been first
	_, err = f.Write(make([]byte, probeBytes))
	return errors.Join(err, f.Close())
}

func unwritable(path string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno // the probe's name would only mislead
	}
	remedy := "let the worker's user write it, or give --state a folder that it can write"
	switch {
	case fault.DiskFull(err):
		remedy = "the disk is full: free some space, as genie-worker mirrors evict does, or lower the quotas"
	case errors.Is(err, syscall.EROFS):
		remedy = "mount it writable, or give --state a folder that is"
	}
	return &StateError{Cause: fmt.Errorf("%s cannot be written: %w", path, err), Remedy: remedy}
}

// Health is [CheckState] for a worker that is running, whose databases must also still be there. It tries the bank too.
func (w *Worker) Health(ctx context.Context, depth dbfile.Depth) error {
	if err := CheckState(ctx, w.Config, w.Dir, depth); err != nil {
		return err
	}
	if _, err := w.Threads.List(ctx, "", 1); err != nil { // which makes their database, if nothing has yet
		return err
	}
	for _, db := range databases {
		if _, err := os.Stat(w.path(db.path)); err != nil {
			return &StateError{
				Cause:  fmt.Errorf("%s has gone while in use", w.path(db.path)),
				Remedy: "restart the service, which starts that store afresh unless a backup is in its place",
			}
		}
	}
	err := w.Memory.Bank.Read(ctx, func(*bank.View) error { return nil })
	if errors.Is(err, bank.ErrNoBank) {
		return nil
	}
	return err
}
