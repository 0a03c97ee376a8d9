package fault

import (
	"errors"
	"syscall"

	"github.com/mattn/go-sqlite3"
)

// DiskFull reports whether err comes of a full disk or a spent disk quota, by the kernel's word or SQLite's.
func DiskFull(err error) bool {
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		if e.Code == sqlite3.ErrFull || DiskFull(e.SystemErrno) {
			return true
		}
	}
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
