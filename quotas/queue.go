package quotas

import (
	"context"
	"sync"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
	"genie/internal/waiting"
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

// Place is a position in a line. It must be left.
type Place struct {
	lock  lockFile
	line  *line
	leave *func() // a pointer, so that places can be compared

	mine int64 // its byte in the line; zero while it is outside

	// In a [FairQueue]: whose it is, and its byte among that sender's waiting places.
	sender *sender
	ticket int64

	settled chan struct{} // closed once it has a slot, or err says why it never will
	err     error
}

// Join takes the last place in a line, without waiting for a slot. It refuses
// a queue with no slots, in which the wait would never end.
func (q Queue) Join(ctx context.Context, name string) (*Place, error) {
	if q.Slots < 1 {
		return nil, fault.BadRequest.Errorf(
			"quotas.Queue.Slots is %d, so nobody would ever be served; set it to 1 or more", q.Slots)
	}
	door := doorOf(name)
	return join(ctx, lineKey{path: q.Path, door: door, slots: q.Slots}, door, (*line).append)
}

// join makes a place, and has enter put it in the line while the place holds a door.
func join(ctx context.Context, key lineKey, door int64, enter func(*line, *Place) error) (*Place, error) {
	lock, err := openLockFile(key.path)
	if err != nil {
		return nil, err
	}
	if err := lock.wait(ctx, unix.F_WRLCK, door); err != nil {
		lock.close()
		return nil, err
	}
	l, done := lines.use(key, func() *line { return &line{lineKey: key, senders: map[int64]*sender{}} })
	p := &Place{lock: lock, line: l, settled: make(chan struct{})}
	p.leave = new(sync.OnceFunc(func() {
		l.remove(p)
		done()
	}))
	l.mu.Lock()
	err = enter(l, p)
	if err == nil {
		err = lock.unlock(door)
		l.advance()
	}
	l.mu.Unlock()
	if err != nil {
		p.Leave()
		return nil, err
	}
	return p, nil
}

func (p *Place) settle(err error) {
	p.err = err
	close(p.settled)
}

func (p *Place) isSettled() bool {
	select {
	case <-p.settled:
		return true
	default:
		return false
	}
}

// Ready reports whether the place has a slot. Once true, it stays so.
func (p *Place) Ready() (bool, error) {
	p.line.mu.Lock()
	defer p.line.mu.Unlock()
	if !p.isSettled() {
		p.line.advance() // another process may have left since the last look
	}
	return p.isSettled() && p.err == nil, p.err
}

// Wait returns when the place has a slot.
func (p *Place) Wait(ctx context.Context) error {
	if !p.isSettled() {
		end, err := waiting.Begin(ctx, p.line.path)
		if err != nil {
			return err
		}
		defer end()
		select {
		case <-p.settled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	waiting.Served(ctx, p.line.path)
	return p.err
}

// Leave gives up the place, and its slot if it had one.
func (p *Place) Leave() { (*p.leave)() }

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
