package quotas

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// lineLength leaves 34 bits for the name. Two names that collide merely share a line.
const lineLength = 1 << 28

// spacing leaves a free byte between two that are held, which the kernel would otherwise report as one lock.
const spacing = 2

// doorOf is the start of a name's line.
func doorOf(name string) int64 { return offsetOf(name) &^ (lineLength - 1) }

type lineKey struct {
	path            string
	door            int64
	slots, reserved int
}

// line is this process's part of a line. Whoever joins or leaves moves the others on, so they
// sleep meanwhile. Only while another process is in the way does one timer look again for them all.
type line struct {
	lineKey

	mu      sync.Mutex
	members []*Place // in their order in the file
	outside []*Place // of a [FairQueue]: those who wait for their sender's turn, in arrival order
	away    []*Place // of a [FairQueue]: those who have stepped out
	senders map[int64]*sender
	retry   *time.Timer // nil unless another process is in the way
	pause   time.Duration
}

var lines registry[lineKey, *line]

// advance serves whom it can. The caller holds mu.
func (l *line) advance() {
	blockedOutside := l.letIn()
	blockedInside := l.grant()
	switch blocked := blockedOutside || blockedInside; {
	case blocked && l.retry == nil:
		l.pause = min(max(2*l.pause, firstPause), longestPause)
		l.retry = time.AfterFunc(l.pause, l.lookAgain)
	case !blocked:
		if l.retry != nil {
			l.retry.Stop()
		}
		l.retry, l.pause = nil, 0
	}
}

func (l *line) lookAgain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	// This timer may have fired as it was being stopped, and another been set since.
	if l.retry != nil {
		l.retry.Stop()
	}
	l.retry = nil
	l.advance()
}

// grant gives slots to the members at the front, and reports whether another process is in the way of one.
func (l *line) grant() (blocked bool) {
	for _, p := range l.members[:min(len(l.members), l.slots)] {
		if p.isSettled() {
			continue
		}
		ahead, err := p.lock.count(l.door+1, p.mine, l.slots)
		if err == nil && ahead >= l.slots {
			return true
		}
		p.settle(err)
	}
	return false
}

// append makes p the last member. The caller holds mu, and p the door.
func (l *line) append(p *Place) error {
	var last int64
	if len(l.members) > 0 {
		last = l.members[len(l.members)-1].mine
	}
	mine, err := p.lock.takeLast(l.door, last)
	if err != nil {
		return err
	}
	p.mine = mine
	l.members = append(l.members, p)
	return nil
}

// remove closes p's file, which gives up all its bytes at once.
func (l *line) remove(p *Place) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.lock.close()
	l.members, l.away = without(l.members, p), without(l.away, p)
	l.forget(p)
	l.advance()
}

func without(places []*Place, p *Place) []*Place {
	if i := slices.Index(places, p); i >= 0 {
		return slices.Delete(places, i, i+1)
	}
	return places
}

// takeLast locks a byte beyond the last member's, and returns it. The caller holds the door.
// The search starts after known, the byte of some member, if that is not zero.
func (l lockFile) takeLast(door, known int64) (int64, error) {
	next := max(door, known) + spacing
	for next < door+lineLength {
		taken, found, err := l.find(next-1, door+lineLength)
		if err != nil {
			return 0, err
		}
		if !found {
			return next, l.take(next)
		}
		next = taken + spacing
	}
	return 0, errors.New("the queue has run out of places; they start again when it empties")
}

// take locks a byte that nobody else can have.
func (l lockFile) take(offset int64) error {
	locked, err := l.try(unix.F_WRLCK, offset)
	if err == nil && !locked {
		return fmt.Errorf("lock %s: another program has locked it out of turn", l.shared.path)
	}
	return err
}

// count counts the bytes that others hold in [from, to), stopping at limit.
func (l lockFile) count(from, to int64, limit int) (int, error) {
	if limit <= 0 {
		return 0, nil
	}
	at, found, err := l.find(from, to)
	if !found {
		return 0, err
	}
	before, err := l.count(from, at, limit-1)
	if err != nil {
		return 0, err
	}
	after, err := l.count(at+1, to, limit-1-before)
	return before + 1 + after, err
}
