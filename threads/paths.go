package threads

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"genie/internal/fault"
)

// Limits on a path in a thread's checkouts, which are Linux's.
const (
	maxPathBytes = 4095
	maxNameBytes = 255
)

// pathError speaks of a path as the caller gave it. Where the checkouts are on the host is not for every caller.
type pathError struct {
	name, why string
	cause     error
}

func (e *pathError) Error() string {
	return fmt.Sprintf("%.200q in the thread's checkouts: %s", e.name, e.why)
}

func (e *pathError) Unwrap() error { return e.cause }

// callersFaults has the words for each way in which the path itself can be wrong.
var callersFaults = map[syscall.Errno]string{
	syscall.ENOENT:  "there is no such file or folder; list the folder above to see what there is",
	syscall.EISDIR:  "it is a directory; name a file in it, or remove it first",
	syscall.ENOTDIR: "it has a file where a folder is needed; give another path, or remove that file",
	syscall.EEXIST:  "it has a file where a folder is needed; give another path, or remove that file",
	syscall.ELOOP:   "its links go round in a circle, or are too many; name their target",
	syscall.EXDEV:   "it leads out of them; give a relative path, with no link or .. that leaves them",
	syscall.ENXIO:   "it is a pipe or a socket, which cannot be read; name a file",
	syscall.EINVAL:  "it is not the name of a file or folder in them; give a path such as checkout/flake.nix",
	syscall.EACCES:  "its permissions, or a folder's above it, keep the worker out; change them on the host",
	syscall.ENAMETOOLONG: fmt.Sprintf("it is too long; a path may have %d bytes, and each name in it %d",
		maxPathBytes, maxNameBytes),
}

func badPath(name string, errno syscall.Errno) error {
	return fault.BadRequest.Wrap(&pathError{name: name, why: callersFaults[errno], cause: errno})
}

// checkPath refuses what can be seen to be wrong without the disk.
func checkPath(name string) error {
	tooLong := func(part string) bool { return len(part) > maxNameBytes }
	switch {
	case len(name) > maxPathBytes || slices.ContainsFunc(strings.Split(name, "/"), tooLong):
		return badPath(name, syscall.ENAMETOOLONG)
	case name == "" || strings.Contains(name, "\x00"):
		return badPath(name, syscall.EINVAL)
	case !filepath.IsLocal(name):
		return badPath(name, syscall.EXDEV)
	}
	return nil
}

// checkFileName is checkPath for what must not be a folder.
func checkFileName(name string) error {
	if err := checkPath(name); err != nil {
		return err
	}
	if _, last := filepath.Split(name); last == "" || last == "." || last == ".." {
		return badPath(name, syscall.EISDIR)
	}
	return nil
}

// explainPath puts the error of an operation on name, inside an [os.Root], in the caller's terms.
func explainPath(name string, err error) error {
	if err == nil {
		return nil
	}
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	if !fromKernel {
		// The one refusal that is os.Root's own, for which it exports no error.
		return badPath(name, syscall.EXDEV)
	}
	if callersFaults[errno] != "" {
		return badPath(name, errno)
	}
	return workersFault(name, errno)
}

// withoutHostPath rewords an error about one of the worker's own files, and leaves any other as it is.
func withoutHostPath(name string, err error) error {
	_, ofPath := errors.AsType[*fs.PathError](err)
	_, ofLink := errors.AsType[*os.LinkError](err)
	errno, fromKernel := errors.AsType[syscall.Errno](err)
	if fromKernel && (ofPath || ofLink) {
		return workersFault(name, errno)
	}
	return err
}

func workersFault(name string, errno syscall.Errno) error {
	if fault.DiskFull(errno) {
		return &pathError{name: name, why: "there is no room for it", cause: errno}
	}
	// The cause is left out of the chain, or a file of the worker's that is missing would pass for the caller's.
	why := fmt.Sprintf("the worker cannot use its state directory (%v); run genie-worker doctor", errno)
	return &pathError{name: name, why: why}
}
