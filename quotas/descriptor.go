package quotas

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// descriptor is this process's one open copy of a lock file, with what its goroutines hold through it.
//
// A copy for each holder would let the kernel keep them apart. But every child closes every copy as it starts, and
// each close walks all of the file's locks, so that a thousand waiting requests would slow each run of Nix.
type descriptor struct {
	path string

	mu      sync.Mutex
	f       *os.File // open while there are users
	users   int
	holders map[int64]holders // by offset
}

// holders are those of one byte in this process.
type holders struct {
	count int
	kind  int16
}

var descriptors registry[string, *descriptor]

// openDescriptor returns the path's descriptor. done must be called once, with no byte held.
func openDescriptor(path string) (_ *descriptor, done func(), err error) {
	d, forget := descriptors.use(path, func() *descriptor {
		return &descriptor{path: path, holders: map[int64]holders{}}
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.users == 0 {
		d.f, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
		if err != nil {
			forget()
			return nil, nil, err
		}
	}
	d.users++
	return d, func() {
		defer forget()
		d.mu.Lock()
		defer d.mu.Unlock()
		d.users--
		if d.users == 0 {
			_ = d.f.Close() // nothing was written
		}
	}, nil
}

// others is how many hold a byte in this process, beside one who holds the bytes in own. The caller holds mu.
func (d *descriptor) others(own map[int64]bool, offset int64) int {
	if own[offset] {
		return d.holders[offset].count - 1
	}
	return d.holders[offset].count
}

// set changes the lock on one byte for the holder of own, and reports false if another is in the way.
// The caller holds mu.
func (d *descriptor) set(own map[int64]bool, kind int16, offset int64) (bool, error) {
	others, held := d.others(own, offset), d.holders[offset]
	if others == 0 {
		if ok, err := d.setInKernel(kind, offset); !ok {
			return false, err
		}
		held.kind = kind
	} else if kind == unix.F_WRLCK || kind == unix.F_RDLCK && held.kind == unix.F_WRLCK {
		return false, nil
	}
	held.count = others
	delete(own, offset)
	if kind != unix.F_UNLCK {
		held.count++
		own[offset] = true
	}
	d.holders[offset] = held
	if held.count == 0 {
		delete(d.holders, offset)
	}
	return true, nil
}

func (d *descriptor) setInKernel(kind int16, offset int64) (bool, error) {
	err := unix.FcntlFlock(d.f.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: offset, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", d.path, err)
	}
	return true, nil
}

// find returns some byte in [from, to) that is locked by another than the holder of own. The caller holds mu.
func (d *descriptor) find(own map[int64]bool, from, to int64) (offset int64, found bool, err error) {
	for offset := range d.holders {
		if from <= offset && offset < to && d.others(own, offset) > 0 {
			return offset, true, nil
		}
	}
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: from, Len: to - from}
	if err := unix.FcntlFlock(d.f.Fd(), unix.F_OFD_GETLK, &probe); err != nil {
		return 0, false, fmt.Errorf("probe %s: %w", d.path, err)
	}
	// The kernel merges one process's neighbouring bytes, so the lock may start earlier.
	return max(probe.Start, from), probe.Type != unix.F_UNLCK, nil
}
