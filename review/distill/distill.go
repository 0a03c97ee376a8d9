// Package distill proposes a summary of each accepted answer to the review queue.
//
// It proposes once, even across a crash: the summary is fixed before it is queued,
// and the queue knows an entry by its content.
// It passes the checks that any proposal does, and admits nothing. A fix counts as
// proved only by the outcomes that the worker recorded, never by what anyone wrote.
package distill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"genie/internal/audit"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/quotas"
	"genie/review"
	"genie/review/model"
	"genie/threads"
)

const (
	timeout = 2 * time.Minute
	// patience is how long after a thread's last activity a model that is down is still waited for.
	patience = time.Hour
	// maxFailures ends a round, since a model that is down would fail for every thread.
	maxFailures = 3
)

// Distiller is safe in several processes at once.
type Distiller struct {
	// Threads has the accepted answers. Without it, every call is an error.
	Threads *threads.Store
	// Inbox takes the summaries.
	Inbox review.Inbox
	// Model writes them. With none, a summary is put together from the transcript.
	Model *model.Client
	// Lock is a file that keeps two processes off one thread. Without it, every call is an error.
	Lock string
	// GiveUpAfter is how long a full queue may keep a thread from being collected. Zero is 96 hours.
	GiveUpAfter time.Duration
	// Now is the clock; time.Now if nil.
	Now func() time.Time
}

func (d Distiller) check() error {
	if d.Threads == nil {
		return errors.New("the distiller has no threads; set Distiller.Threads")
	}
	if d.Lock == "" {
		return errors.New("the distiller has no lock file; set Distiller.Lock")
	}
	return nil
}

// All distills every thread that is waiting for it, and returns how many it finished.
func (d Distiller) All(ctx context.Context) (done int, err error) {
	if err := d.check(); err != nil {
		return 0, err
	}
	ids, err := d.Threads.Undistilled(ctx)
	if err != nil {
		return 0, err
	}
	var failures []error
	for _, id := range ids {
		if err := d.One(ctx, id); err != nil {
			failures = append(failures, err)
		} else {
			done++
		}
		if len(failures) == maxFailures {
			break
		}
	}
	return done, errors.Join(failures...)
}

// One distills a thread, if it is waiting for that. After an error it still is.
func (d Distiller) One(ctx context.Context, id string) error {
	if err := d.check(); err != nil {
		return err
	}
	leave, err := quotas.Queue{Path: d.Lock, Slots: 1}.Take(ctx, id)
	if err != nil {
		return err
	}
	defer leave()
	a, err := d.Threads.Acceptance(ctx, id)
	if a == nil || err != nil {
		return err
	}
	fate, err := d.propose(audit.InThread(ctx, id), a)
	if err == nil {
		return d.Threads.Distilled(ctx, a, fate.stored())
	}
	if ctx.Err() == nil {
		waiting := Fate{Status: Waiting, Reason: cmp.Or(fate.Reason, Failed)}
		err = errors.Join(err, d.Threads.Postponed(ctx, a, waiting.stored()))
	}
	return fmt.Errorf("the thread %s is not distilled yet; the next sweep tries again: %w", id, err)
}

// propose returns only an error that is worth another try. The fate may then have its reason.
func (d Distiller) propose(ctx context.Context, a *threads.Acceptance) (Fate, error) {
	x := exchangeOf(a.Events, a.Thread.Answer)
	if a.Draft != "" {
		var kept review.Proposal
		if err := json.Unmarshal([]byte(a.Draft), &kept); err != nil {
			return Fate{}, err
		}
		return d.enqueue(ctx, a, x, kept)
	}
	if x.question() == "" {
		return d.skip(ctx, a, NoQuestion, "the thread has no question"), nil
	}
	if x.answer == "" {
		return d.skip(ctx, a, NoAnswer, "the thread has no answer"), nil
	}
	p, err := d.summarise(ctx, a, x)
	if err != nil {
		return Fate{Reason: ModelDown}, err
	}
	draft, err := json.Marshal(p)
	if err != nil {
		return Fate{}, err
	}
	if err := d.Threads.KeepDraft(ctx, a, string(draft)); err != nil {
		return Fate{}, err
	}
	return d.enqueue(ctx, a, x, p)
}

func (d Distiller) skip(ctx context.Context, a *threads.Acceptance, why Reason, detail string) Fate {
	d.Inbox.Audit.Note(ctx, audit.Proposal, a.Thread.ID, string(Skipped), detail)
	return Fate{Status: Skipped, Reason: why}
}

// summarise returns the model's summary, or the assembled one if the model is not to be waited for.
func (d Distiller) summarise(ctx context.Context, a *threads.Acceptance, x exchange) (review.Proposal, error) {
	assembled := assemble(x, a.Thread.ID)
	if d.Model == nil || d.idle(a) >= patience {
		return assembled, nil
	}
	written, err := d.write(ctx, x, assembled)
	if errors.Is(err, model.ErrMalformed) {
		// A model that cannot do this thread is not asked again.
		return assembled, nil
	}
	return written, err
}

func (d Distiller) enqueue(ctx context.Context, a *threads.Acceptance, x exchange, p review.Proposal) (Fate, error) {
	receipt, err := d.Inbox.ProposeFrom(ctx, p, x.origin())
	full := errors.Is(err, review.ErrFull)
	switch {
	case full && d.idle(a) >= cmp.Or(d.GiveUpAfter, defaults.CollectAfter):
		return Fate{Status: Skipped, Reason: QueueFull}, nil
	case full:
		return Fate{Reason: QueueFull}, err
	case fault.KindOf(err) == fault.BadRequest:
		return Fate{Status: Skipped, Reason: Invalid}, nil
	case err != nil:
		return Fate{}, err
	case receipt.Status == review.Refused:
		return Fate{Status: review.Refused, Refusals: receipt.Refusals}, nil
	}
	return Fate{Status: receipt.Status, ID: receipt.ID}, nil
}

// idle is the time since the thread's last activity.
func (d Distiller) idle(a *threads.Acceptance) time.Duration {
	if d.Now == nil {
		return time.Since(a.Thread.Active)
	}
	return d.Now().Sub(a.Thread.Active)
}
