package eval

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"genie/eval/nix"
	"genie/quotas"
	"genie/quotas/cgroup"
	"genie/sandbox"
)

const (
	// keptShares are the parts in which the memory of kept evaluators is counted, and so the most that there can be.
	keptShares = 64
	// maxKeptPerThread lets a thread ask about a patch and about what it patches.
	maxKeptPerThread = 2
	maxFailingNoted  = 4096
)

// restCheck is how often an idle evaluator is checked to be doing nothing.
const restCheck = time.Second

// subject is all that a kept evaluator is kept for. Only a question with the same may be put to it.
type subject struct {
	thread     string
	nixVersion string
	limits     cgroup.Limits
	whole      nix.Evaluation // has the sources, and the tier in MayBuild
}

// kept is a Nix that has stayed in its sandbox after an answer.
type kept struct {
	subject
	nix     *sandbox.Resident
	replies *nix.Replies
	// mounted is what each mount's source was. An idle evaluator holds no lease, so a tree may be evicted.
	mounted map[string]os.FileInfo
	asked   int

	open      context.Context //nolint:containedctx // it ends with the thread
	stopWatch func()

	shares    int
	idleSince time.Time
}

// suits reports whether the evaluator can answer about s. One that may write to its store will do for any question.
func (k *kept) suits(s subject) bool {
	s.whole.ReadOnly = s.whole.ReadOnly && k.whole.ReadOnly
	return k.thread == s.thread && reflect.DeepEqual(k.subject, s)
}

// isIntact reports whether the evaluator is as it was left, and still sees the trees that the host has.
func (k *kept) isIntact() bool {
	for path, then := range k.mounted {
		if now, err := os.Stat(path); err != nil || !os.SameFile(then, now) {
			return false
		}
	}
	return k.open.Err() == nil && !k.nix.Ended() && !k.replies.Spoiled()
}

// keeper has the idle evaluators, and ends each when its time is up or its room is needed.
type keeper struct {
	maxBytes int64
	maxIdle  time.Duration
	warn     func(error)

	mu      sync.Mutex
	shares  quotas.Shares   // of maxBytes, which is for all processes
	idle    []*kept         // the longest idle first
	failing map[string]bool // threads whose last evaluation failed
	timer   *time.Timer     // for the next round, while any is idle
	closed  bool
	ending  sync.WaitGroup
}

// take hands out an evaluator for s, or nil. It is the caller's until it is put back or ended.
// Its shares stay held until the next round, so that no other process takes them meanwhile.
func (p *keeper) take(s subject) *kept {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.idle, func(k *kept) bool { return k.suits(s) })
	if i < 0 {
		return nil
	}
	k := p.idle[i]
	p.idle = slices.Delete(p.idle, i, i+1)
	if !k.isIntact() {
		p.endLater(k)
		return nil
	}
	return k
}

// put keeps an evaluator whose memory peaked at so many bytes, and makes room for it.
func (p *keeper) put(k *kept, peakBytes int64) {
	bytes := cmp.Or(peakBytes, k.limits.MemoryBytes) // an old kernel records no peak
	k.shares = int(math.Ceil(float64(bytes) / float64(p.maxBytes) * keptShares))
	k.idleSince = time.Now()
	p.mu.Lock()
	if p.closed || k.shares > keptShares {
		p.mu.Unlock()
		p.end(k)
		return
	}
	defer p.mu.Unlock()
	p.idle = append(p.idle, k)
	room := p.holdShares()
	var staying []*kept
	ofThread := 0
	for _, other := range slices.Backward(p.idle) {
		if other.thread == k.thread {
			ofThread++
		}
		surplus := other.thread == k.thread && ofThread > maxKeptPerThread
		if surplus || other.shares > room {
			p.endLater(other)
			continue
		}
		room -= other.shares
		staying = append(staying, other)
	}
	slices.Reverse(staying)
	p.idle = staying
	p.holdShares()
	p.schedule()
}

// holdShares claims what the idle evaluators take, as far as other processes leave it, and returns how much that is.
func (p *keeper) holdShares() int {
	wanted := 0
	for _, k := range p.idle {
		wanted += k.shares
	}
	held, err := p.shares.Hold(wanted)
	if err != nil {
		p.warn(fmt.Errorf("the memory of kept evaluators could not be counted: %w", err))
	}
	return held
}

func (p *keeper) schedule() {
	if p.timer == nil && len(p.idle) > 0 {
		p.timer = time.AfterFunc(min(restCheck, p.maxIdle), p.round)
	}
}

// round ends the evaluators that have been idle too long, whose thread has closed, or that work unasked.
func (p *keeper) round() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(k *kept) bool {
		over := time.Since(k.idleSince) >= p.maxIdle || k.open.Err() != nil || !k.nix.Rests()
		if over {
			p.endLater(k)
		}
		return over
	})
	p.holdShares()
	p.timer = nil
	p.schedule()
}

func (p *keeper) end(k *kept) {
	k.stopWatch()
	if err := k.nix.Close(); err != nil {
		p.warn(fmt.Errorf("a kept evaluator was not cleared away: %w", err))
	}
}

// endLater spares the asker the wait. It is called with the lock held.
func (p *keeper) endLater(k *kept) { p.ending.Go(func() { p.end(k) }) }

// note records how a thread's evaluation came out. A failure has to be repeated by a new
// Nix to get its trace, so while a thread is failing, no evaluator is started for it to keep.
func (p *keeper) note(thread string, failed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !failed {
		delete(p.failing, thread)
		return
	}
	if p.failing == nil || len(p.failing) == maxFailingNoted {
		p.failing = map[string]bool{}
	}
	p.failing[thread] = true
}

func (p *keeper) isFailing(thread string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failing[thread]
}

// close ends every idle evaluator, and waits until they are gone.
func (p *keeper) close() error {
	p.mu.Lock()
	p.closed = true
	for _, k := range p.idle {
		p.endLater(k)
	}
	p.idle = nil
	err := p.shares.Close()
	p.mu.Unlock()
	p.ending.Wait()
	return err
}
