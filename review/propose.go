package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"genie/bank"
	"genie/internal/audit"
	"genie/internal/defaults"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/review/screen"
)

// Inbox is the worker's side of the queue: it can only add.
type Inbox struct {
	Queue Queue
	// Screen checks each proposal. Nil means the stock rules, with no private markers or repositories.
	Screen *screen.Screen
	Bank   bank.Bank
	// Audit may be nil.
	Audit *audit.Log
	// MaxQueued limits the pending entries. Zero means the default of the setting bank.maxQueued.
	MaxQueued int
	// MaxPerThread limits one thread's pending entries. Zero means the default of bank.maxQueuedPerThread.
	MaxPerThread int
}

// Receipt says what became of a proposal.
type Receipt struct {
	ID       string   `json:"id"`
	Status   Status   `json:"status"`
	Refusals Refusals `json:"refusals,omitempty"`
}

// Propose queues a proposal, or refuses it and keeps nothing. A pending entry is on the disk when it returns.
func (in Inbox) Propose(ctx context.Context, p Proposal) (Receipt, error) {
	return in.ProposeFrom(ctx, p, Origin{})
}

// ProposeFrom is Propose for a proposal whose origin is known. A long origin is cut, and one with a
// secret is withheld; neither refuses the proposal. An entry that is pending already keeps its own.
func (in Inbox) ProposeFrom(ctx context.Context, p Proposal, from Origin) (Receipt, error) {
	p = p.Tidy()
	err := in.check(ctx, p)
	if refusals, ok := errors.AsType[Refusals](err); ok {
		return in.refuse(ctx, p, refusals), nil
	}
	if err != nil {
		in.noteError(ctx, p, err)
		return Receipt{}, err
	}
	// Only now is the thread's id known to be fit for the audit record.
	ctx = audit.InThread(ctx, p.Thread)
	if err := in.add(ctx, p, from); err != nil {
		in.noteError(ctx, p, err)
		return Receipt{}, err
	}
	in.Audit.Note(ctx, audit.Proposal, p.ID(), string(Pending), p.DocumentID)
	return Receipt{ID: p.ID(), Status: Pending}, nil
}

// refuse records no document id, and no thread that broke a rule, since either may be where the secret is.
func (in Inbox) refuse(ctx context.Context, p Proposal, refusals Refusals) Receipt {
	if !slices.ContainsFunc(refusals, func(r Refusal) bool { return r.Field == "thread" }) {
		ctx = audit.InThread(ctx, p.Thread)
	}
	in.Audit.Note(ctx, audit.Proposal, p.ID(), string(Refused), refusals.Error())
	return Receipt{ID: p.ID(), Status: Refused, Refusals: refusals}
}

func (in Inbox) noteError(ctx context.Context, p Proposal, err error) {
	in.Audit.Note(ctx, audit.Proposal, p.ID(), "error", audit.Outcome(err))
}

func (in Inbox) check(ctx context.Context, p Proposal) error {
	if err := p.Check(in.Screen); err != nil {
		return err
	}
	return in.checkNew(ctx, p)
}

const lockRetry = 2 * time.Millisecond

func (in Inbox) add(ctx context.Context, p Proposal, from Origin) error {
	from, err := from.fit(in.Screen)
	if err != nil {
		return err
	}
	q := in.Queue
	if err := os.MkdirAll(q.Dir, 0o770); err != nil {
		return fmt.Errorf("the review queue (bank.queueDir): %w", err)
	}
	lock := flock.New(q.Dir, flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return fmt.Errorf("the review queue (bank.queueDir): %w", err)
	}
	defer lock.Close()
	if _, err := q.Get(p.ID()); err == nil {
		// Its writer may have died before it synced.
		return durable.SyncDir(q.Dir)
	}
	// Under the lock, a file that is still being written is a dead writer's.
	unfinished, _ := fs.Glob(os.DirFS(q.Dir), ".*.json[0-9]*")
	for _, name := range unfinished {
		_ = os.Remove(filepath.Join(q.Dir, name))
	}
	if err := in.checkRoom(p.Thread); err != nil {
		return err
	}
	return q.PutFrom(p, from)
}

// ErrFull means that a proposal may be made again once the owner has caught up.
var ErrFull = errors.New("no room in the review queue")

func (in Inbox) checkRoom(thread string) error {
	maxQueued := cmp.Or(in.MaxQueued, defaults.MaxQueued)
	maxPerThread := cmp.Or(in.MaxPerThread, defaults.MaxQueuedPerThread)
	ids, err := in.Queue.ids()
	if err != nil {
		return err
	}
	if len(ids) >= maxQueued {
		return fault.Limit.Errorf("%w: it has %d entries; "+
			"work through it with genie-bank-review, or raise bank.maxQueued", ErrFull, len(ids))
	}
	if thread == "" || len(ids) < maxPerThread {
		return nil // no need to read the entries
	}
	listing, err := in.Queue.List()
	if err != nil {
		return err
	}
	fromThread := 0
	for _, e := range listing.Entries {
		if e.Thread == thread {
			fromThread++
		}
	}
	if fromThread >= maxPerThread {
		return fault.Limit.Errorf("%w: this thread has %d entries there; "+
			"wait for the owner, or raise bank.maxQueuedPerThread", ErrFull, fromThread)
	}
	return nil
}
