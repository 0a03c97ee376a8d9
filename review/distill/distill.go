// Package distill proposes a summary of each accepted answer to the review queue.
//
// It proposes once, even across a crash: the summary is fixed before it is queued,
// and the queue knows an entry by its content. It passes the checks that any proposal does, and admits nothing.
package distill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"genie/internal/audit"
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
	// maxFailures ends a round, since a model that is down would fail every thread in turn.
	maxFailures = 3
)

// Distiller is safe in several processes at once.
type Distiller struct {
	Threads *threads.Store
	Inbox   review.Inbox
	Model   *model.Client // with none, the summary is put together from the transcript
	Lock    string        // a file
	// GiveUpAfter is how long a full queue may keep a thread from being collected.
	GiveUpAfter time.Duration
	Now         func() time.Time
}

// All distills every thread that is waiting for it, and returns how many it finished.
func (d Distiller) All(ctx context.Context) (done int, err error) {
	ids, err := d.Threads.Undistilled(ctx)
	var failures []error
	for _, id := range ids {
		if err := d.One(ctx, id); err == nil {
			done++
		} else if failures = append(failures, err); len(failures) == maxFailures {
			break
		}
	}
	return done, errors.Join(append(failures, err)...)
}

// One distills a thread, if it is waiting for that. After an error it still is.
func (d Distiller) One(ctx context.Context, id string) error {
	leave, err := quotas.Queue{Path: d.Lock, Slots: 1}.Take(ctx, id)
	if err != nil {
		return err
	}
	defer leave()
	a, err := d.Threads.Acceptance(ctx, id)
	if a == nil || err != nil {
		return err
	}
	if err := d.propose(audit.InThread(ctx, id), a); err != nil {
		return fmt.Errorf("the thread %s is not distilled yet; the next sweep tries again: %w", id, err)
	}
	return d.Threads.Distilled(ctx, a)
}

func (d Distiller) propose(ctx context.Context, a *threads.Acceptance) error {
	var p review.Proposal
	if a.Draft != "" {
		if err := json.Unmarshal([]byte(a.Draft), &p); err != nil {
			return err
		}
	} else if p = assemble(a); p.Problem == "" || p.Solution == "" {
		d.Inbox.Audit.Note(ctx, audit.Proposal, a.Thread.ID, "skipped", "the thread has no question or no answer")
		return nil
	} else if err := d.draft(ctx, a, &p); err != nil {
		return err
	}
	_, err := d.Inbox.Propose(ctx, p)
	if fault.KindOf(err) == fault.BadRequest || errors.Is(err, review.ErrFull) && d.Now().Sub(a.Thread.Active) >= d.GiveUpAfter {
		return nil // it is in the audit record
	}
	return err
}

// draft has the model improve on p, if there is one, and fixes the result.
func (d Distiller) draft(ctx context.Context, a *threads.Acceptance, p *review.Proposal) error {
	if d.Model != nil && d.Now().Sub(a.Thread.Active) < patience {
		// A model that cannot do this thread is not asked again.
		if written, err := d.write(ctx, a, *p); err == nil {
			*p = written
		} else if !errors.Is(err, model.ErrMalformed) {
			return err
		}
	}
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return d.Threads.KeepDraft(ctx, a, string(data))
}
