package quotas

import (
	"context"
	"errors"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
)

// Queue hands out slots in arrival order, across processes. Each name is a line of its own.
//
// A line is a range of a lock file. Its first byte is the door, held while one
// joins; each member locks one byte beyond the last member's, and has a slot
// once fewer than Slots members are ahead.
type Queue struct {
	Path  string // the lock file; its folder must exist
	Slots int    // at least 1
}

// lineLength leaves 34 bits for the name. Two names that collide merely share a line.
const lineLength = 1 << 28

// Place is a position in a line. It must be left.
type Place struct {
	lock       lockFile
	door, mine int64
	slots      int
}

// Join takes the last place in a line, without waiting for a slot. It refuses
// a queue with no slots, in which the wait would never end.
func (q Queue) Join(ctx context.Context, name string) (_ *Place, err error) {
	if q.Slots < 1 {
		return nil, fault.BadRequest.Errorf(
			"quotas.Queue.Slots is %d, so nobody would ever be served; set it to 1 or more", q.Slots)
	}
	lock, err := openLockFile(q.Path)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			lock.close()
		}
	}()
	door := offsetOf(name) &^ (lineLength - 1) // rounded down to the start of a line
	p := &Place{lock: lock, door: door, slots: q.Slots}
	if err := lock.wait(ctx, unix.F_WRLCK, p.door); err != nil {
		return nil, err
	}
	p.mine, err = endOfLine(lock, door)
	if err != nil {
		return nil, err
	}
	if err := lock.wait(ctx, unix.F_WRLCK, p.mine); err != nil {
		return nil, err
	}
	_, err = lock.try(unix.F_UNLCK, p.door)
	return p, err
}

// endOfLine returns the byte after the last member's. The caller holds the door.
func endOfLine(lock lockFile, door int64) (int64, error) {
	// Not the byte next to the door, which the kernel would merge with it.
	next := door + 2
	for next < door+lineLength {
		taken, found, err := lock.find(next, door+lineLength)
		if err != nil {
			return 0, err
		}
		if !found {
			return next, nil
		}
		next = taken + 1
	}
	return 0, errors.New("the queue has run out of places; they start again when it empties")
}

// Ready reports whether the place has a slot. Once true, it stays so.
func (p *Place) Ready() (bool, error) {
	ahead, err := p.count(p.door+1, p.mine, p.slots)
	return ahead < p.slots, err
}

// count counts the members in [from, to), stopping at limit.
func (p *Place) count(from, to int64, limit int) (int, error) {
	if limit <= 0 {
		return 0, nil
	}
	at, found, err := p.lock.find(from, to)
	if !found {
		return 0, err
	}
	before, err := p.count(from, at, limit-1)
	if err != nil {
		return 0, err
	}
	after, err := p.count(at+1, to, limit-1-before)
	return before + 1 + after, err
}

// Wait returns when the place has a slot.
func (p *Place) Wait(ctx context.Context) error { return poll(ctx, p.Ready) }

// Leave gives up the place, and its slot if it had one.
func (p *Place) Leave() { p.lock.close() }

// Take waits for a slot, and leaves the line if it gets none.
func (p *Place) Take(ctx context.Context) (leave func(), err error) {
	if err := p.Wait(ctx); err != nil {
		p.Leave()
		return nil, err
	}
	return p.Leave, nil
}

// Take joins a line and waits for a slot.
func (q Queue) Take(ctx context.Context, name string) (leave func(), err error) {
	place, err := q.Join(ctx, name)
	if err != nil {
		return nil, err
	}
	return place.Take(ctx)
}
