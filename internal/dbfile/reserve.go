// Package dbfile looks after a store's SQLite file: it tells one that is damaged, and holds
// back some of the disk beside it, since even a deletion is a write that needs room.
//
// It never opens the file but through SQLite, because closing any other descriptor would
// drop the locks that this process has on it.
package dbfile

import (
	"context"
	"database/sql"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
)

const (
	// MinReserve is enough to open a database and change a few rows.
	MinReserve = 256 << 10
	// reserveStep is how finely a reserve takes what a nearly full disk has left.
	reserveStep = 16 << 10
)

// reservePath is an empty file that has blocks allocated. It is made once the database has
// its tables, so it also tells a database that was emptied from one that is new.
func reservePath(database string) string { return database + ".reserve" }

func allocated(info os.FileInfo) int64 {
	const blockBytes = 512 // stat(2)
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Blocks * blockBytes
	}
	return 0
}

// Reserve holds back so many bytes for a database that has its tables, or as many as the disk has.
// Failing to do so stops nothing: the next call tries again.
func Reserve(database string, bytes int64) {
	if info, err := os.Stat(reservePath(database)); err == nil && allocated(info) >= bytes {
		return
	}
	f, err := os.OpenFile(reservePath(database), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	defer release(f)
	// Whoever has the lock is spending the reserve, and fills it afterwards.
	if unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		fill(f, bytes)
	}
}

func fill(f *os.File, bytes int64) {
	take := func(from, length int64) error {
		return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, from, length)
	}
	if take(0, bytes) == nil {
		return
	}
	for from := int64(0); from < bytes; from += reserveStep {
		if take(from, reserveStep) != nil {
			return
		}
	}
}

// release unlocks first, because a child between fork and exec shares the descriptor.
func release(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
	_ = f.Close()
}

// EvenIfFull runs write, and if the disk is full, runs it again with the room that was held back.
// It is for work that leads to space being freed. Calls for one database must not nest.
func EvenIfFull(ctx context.Context, db *sql.DB, database string, write func() error) error {
	full := write()
	if !fault.DiskFull(full) {
		return full
	}
	f, err := os.OpenFile(reservePath(database), os.O_WRONLY, 0)
	if err != nil {
		return full
	}
	defer release(f)
	if unix.Flock(int(f.Fd()), unix.LOCK_EX) != nil {
		return full
	}
	before, err := f.Stat()
	if err != nil || f.Truncate(0) != nil {
		return full
	}
	defer fill(f, max(allocated(before), MinReserve))
	// Emptying the write-ahead log gives more room, and afterwards gives back what write took.
	emptyLog := func() { _, _ = db.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)") }
	emptyLog()
	defer emptyLog()
	return write()
}
