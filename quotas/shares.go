package quotas

import (
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Shares divides something among processes. Each share is a locked byte of a file,
// so what a process held is free when it dies. It is for one goroutine at a time.
type Shares struct {
	Path  string
	Total int64

	file *os.File
	held []int64
}

// Hold takes or gives back shares until it has n, or all that can be had, and returns how many that is.
func (s *Shares) Hold(n int) (_ int, err error) {
	if s.file == nil && n > 0 {
		if s.file, err = os.OpenFile(s.Path, os.O_RDWR|os.O_CREATE, 0o600); err != nil {
			return 0, err
		}
	}
	for len(s.held) > n {
		last := len(s.held) - 1
		if err := s.set(s.held[last], unix.F_UNLCK); err != nil {
			return len(s.held), err
		}
		s.held = s.held[:last]
	}
	for share := int64(0); share < s.Total && len(s.held) < n; share++ {
		if slices.Contains(s.held, share) {
			continue
		}
		err := s.set(share, unix.F_WRLCK)
		if err == nil {
			s.held = append(s.held, share)
		} else if !errors.Is(err, unix.EAGAIN) {
			return len(s.held), err
		}
	}
	return len(s.held), nil
}

func (s *Shares) set(share int64, kind int16) error {
	lock := unix.Flock_t{Type: kind, Whence: io.SeekStart, Start: share, Len: 1}
	return unix.FcntlFlock(s.file.Fd(), unix.F_OFD_SETLK, &lock)
}

// Close gives back all shares.
func (s *Shares) Close() error {
	if s.file == nil {
		return nil
	}
	// A child that is just being started has a copy of the descriptor, which would keep the locks.
	_, err := s.Hold(0)
	err = errors.Join(err, s.file.Close())
	s.file = nil
	return err
}
