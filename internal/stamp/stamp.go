// Package stamp tells whether a folder has changed, without reading its files.
//
// It rests on the time of each inode's last change, which only the kernel sets. Like git's
// index, it can miss a write through a shared mapping whose page was dirty already.
package stamp

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Stamp differs from every later one if anything in the folder changes after [Of] has returned.
type Stamp [sha256.Size]byte

// The kernel's clock for files moves in ticks of up to 10 ms, and some file systems keep only whole or even seconds.
const (
	tick       = 20 * time.Millisecond
	coarseTick = 2*time.Second + tick
)

// A folder past these has no stamp.
const (
	maxEntries = 1_000_000
	maxDepth   = 256
)

var (
	// ErrFresh means that a change is so recent that another could get the same time.
	ErrFresh    = errors.New("the folder has only just changed")
	errTooLarge = errors.New("the folder is too large or too deep to stamp")
)

// Of looks at every entry below top, and follows no link.
func Of(ctx context.Context, top *os.Root) (Stamp, error) {
	s, err := take(ctx, top)
	if err != nil {
		return Stamp{}, err
	}
	if time.Now().Before(s.settled) {
		return Stamp{}, ErrFresh
	}
	return Stamp(s.sum.Sum(nil)), nil
}

type stamper struct {
	sum     hash.Hash
	buf     []byte
	entries int
	settled time.Time // from then on, any change gets a time that no entry has
}

func take(ctx context.Context, top *os.Root) (*stamper, error) {
	dir, err := top.Open(".")
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	s := &stamper{sum: sha256.New()}
	return s, s.entry(ctx, int(dir.Fd()), ".", 0)
}

func (s *stamper) entry(ctx context.Context, parent int, name string, depth int) error {
	s.entries++
	if s.entries > maxEntries || depth > maxDepth {
		return errTooLarge
	}
	var st unix.Stat_t
	if err := unix.Fstatat(parent, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	s.add(name, depth, &st)
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := s.entry(ctx, fd, name, depth+1); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *stamper) add(name string, depth int, st *unix.Stat_t) {
	s.buf = append(append(s.buf[:0], name...), 0)
	for _, n := range [...]int64{int64(depth), int64(st.Ino), int64(st.Mode), st.Size, st.Mtim.Nano(), st.Ctim.Nano()} {
		s.buf = binary.AppendVarint(s.buf, n)
	}
	s.sum.Write(s.buf)

	settled := time.Unix(st.Ctim.Unix()).Add(tick)
	if st.Ctim.Nsec == 0 {
		settled = time.Unix(st.Ctim.Unix()).Add(coarseTick)
	}
	if settled.After(s.settled) {
		s.settled = settled
	}
}
