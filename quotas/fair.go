package quotas

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
)

// FairQueue hands out slots to senders in turn, across processes. A sender who has no slot is served before any who
// has one, and among those in arrival order. Each sender's own places are served in arrival order too.
//
// It is the unnamed line of a [Queue] with the same file, and shares its slots. A place waits outside that line
// until it is its sender's first. It then enters if the sender has nobody inside, or if a slot would be idle.
type FairQueue struct {
	Path  string // the lock file; its folder must exist
	Slots int    // at least 1
	// Reserved slots, fewer than Slots, are left idle sooner than given to a sender who has one.
	Reserved int
}

// sender is this process's part of one sender's places. The file has two ranges for each sender:
// a line of those that wait outside, and after it a byte for each that is inside.
type sender struct {
	door    int64
	outside []*Place
	inside  int
}

// senderDoor is above every named line, so that no choice of a name can lead into one.
func senderDoor(name string) int64 { return 1<<62 + (offsetOf(name)/2)&^(2*lineLength-1) }

// Join takes a sender's last place, without waiting for a slot.
func (q FairQueue) Join(ctx context.Context, sender string) (*Place, error) {
	if q.Reserved < 0 || q.Slots <= q.Reserved {
		return nil, fault.BadRequest.Errorf("quotas.FairQueue has %d Slots and %d Reserved; "+
			"give it 1 or more, and reserve fewer than all", q.Slots, q.Reserved)
	}
	key := lineKey{path: q.Path, door: doorOf(""), slots: q.Slots, reserved: q.Reserved}
	door := senderDoor(sender)
	return join(ctx, key, door, func(l *line, p *Place) error { return l.appendOutside(p, door) })
}

// appendOutside makes p the last of a sender's places. The caller holds mu, and p the sender's door.
func (l *line) appendOutside(p *Place, door int64) (err error) {
	s := cmp.Or(l.senders[door], &sender{door: door})
	var last int64
	if len(s.outside) > 0 {
		last = s.outside[len(s.outside)-1].ticket
	}
	p.ticket, err = p.lock.takeLast(door, last)
	if err != nil {
		return err
	}
	p.sender = s
	l.senders[door] = s
	s.outside = append(s.outside, p)
	l.outside = append(l.outside, p)
	return nil
}

// forget takes a place that is leaving off its sender's books.
func (l *line) forget(p *Place) {
	s := p.sender
	if s == nil {
		return
	}
	if p.mine != 0 {
		s.inside--
	}
	s.outside, l.outside = without(s.outside, p), without(l.outside, p)
	if s.inside == 0 && len(s.outside) == 0 {
		delete(l.senders, s.door)
	}
}

// awayFrom starts the range in which each place that has stepped out holds a byte.
var awayFrom = doorOf("stepped out") + 1

// StepOut gives up the slot of one who may soon join again. Until the place is left, that slot goes only to a sender
// who has none, so that its holder does not come back to find it lent as somebody's second.
func (p *Place) StepOut() {
	if err := p.line.stepOut(p); err != nil {
		p.Leave() // which costs only the claim
	}
}

func (l *line) stepOut(p *Place) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.sender == nil || !slices.Contains(l.members, p) {
		return errors.New("the place has no slot in a fair queue")
	}
	for offset := awayFrom; ; offset += spacing {
		locked, err := p.lock.try(unix.F_WRLCK, offset)
		if err != nil {
			return err
		}
		if locked {
			break
		}
	}
	for _, offset := range []int64{p.mine, l.insideByte(p)} {
		if _, err := p.lock.try(unix.F_UNLCK, offset); err != nil {
			return err
		}
	}
	l.forget(p)
	p.sender = nil
	l.members, l.away = without(l.members, p), append(l.away, p)
	l.advance()
	return nil
}

// insideByte is as far into its sender's range as p is into the line, so no other place has it.
func (l *line) insideByte(p *Place) int64 { return p.sender.door + lineLength + p.mine - l.door }

// letIn moves into the line those whose turn it is, and reports whether another process is in the way of one.
func (l *line) letIn() (blocked bool) {
	for _, p := range l.firsts() {
		if p.sender.inside == 0 && !l.tryToEnter(p, false) {
			blocked = true
		}
	}
	for len(l.members)+len(l.away) < l.slots-l.reserved {
		firsts := l.firsts()
		slices.SortStableFunc(firsts, func(a, b *Place) int { return a.sender.inside - b.sender.inside })
		if !slices.ContainsFunc(firsts, func(p *Place) bool { return l.tryToEnter(p, true) }) {
			return len(firsts) > 0
		}
	}
	return blocked
}

// firsts has each sender's first place outside, in arrival order.
func (l *line) firsts() []*Place {
	var firsts []*Place
	for _, p := range l.outside {
		if p.sender.outside[0] == p && !p.isSettled() {
			firsts = append(firsts, p)
		}
	}
	return firsts
}

// tryToEnter reports whether p has stopped waiting outside, as it does after an error too.
func (l *line) tryToEnter(p *Place, asSpare bool) bool {
	entered, err := l.enter(p, asSpare)
	if err != nil {
		p.settle(err)
	}
	return entered || err != nil
}

// enter lets p in if no earlier place of its sender waits in any process, and then
// as a spare if a slot would be idle, or else if its sender has nobody inside.
func (l *line) enter(p *Place, asSpare bool) (entered bool, err error) {
	s := p.sender
	insideFrom := s.door + lineLength
	if _, found, err := p.lock.find(s.door+1, p.ticket); found || err != nil {
		return false, err
	}
	if !asSpare {
		if _, found, err := p.lock.find(insideFrom, insideFrom+lineLength); found || err != nil {
			return false, err
		}
	}
	if locked, err := p.lock.try(unix.F_WRLCK, l.door); !locked {
		return false, err
	}
	defer func() {
		_, unlockErr := p.lock.try(unix.F_UNLCK, l.door)
		err = errors.Join(err, unlockErr)
	}()
	if asSpare {
		if spare, err := l.hasSpare(p.lock); !spare || err != nil {
			return false, err
		}
	}
	if err := l.append(p); err != nil {
		return false, err
	}
	s.inside++
	s.outside, l.outside = without(s.outside, p), without(l.outside, p)
	if err := p.lock.take(l.insideByte(p)); err != nil {
		return false, err
	}
	_, err = p.lock.try(unix.F_UNLCK, p.ticket)
	return true, err
}

// hasSpare reports whether, across all processes, a slot is idle that is neither reserved nor claimed.
func (l *line) hasSpare(lock lockFile) (bool, error) {
	free := l.slots - l.reserved
	for _, from := range []int64{l.door + 1, awayFrom} {
		taken, err := lock.count(from, from+lineLength-1, free)
		if err != nil {
			return false, err
		}
		free -= taken
	}
	return free > 0, nil
}
