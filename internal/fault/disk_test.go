package fault_test

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/mattn/go-sqlite3"

	"genie/internal/fault"
)

func TestDiskFullGoesByCodesAndNeverByText(t *testing.T) {
	for _, c := range []struct {
		err  error
		want bool
	}{
		{&fs.PathError{Op: "write", Path: "x", Err: syscall.ENOSPC}, true},
		{syscall.EDQUOT, true},
		{sqlite3.Error{Code: sqlite3.ErrFull}, true},
		{sqlite3.Error{Code: sqlite3.ErrIoErr, SystemErrno: syscall.ENOSPC}, true},
		{sqlite3.Error{Code: sqlite3.ErrIoErr, SystemErrno: syscall.EDQUOT}, true},
		{sqlite3.Error{Code: sqlite3.ErrIoErr, SystemErrno: syscall.EIO}, false},
		{errors.New(syscall.ENOSPC.Error()), false},
		{nil, false},
	} {
		wrapped := errors.Join(errors.New("another"), fault.BadRequest.Wrap(fmt.Errorf("while: %w", c.err)))
		if fault.DiskFull(c.err) != c.want || fault.DiskFull(wrapped) != c.want {
			t.Errorf("%#v: want %t", c.err, c.want)
		}
	}
}
