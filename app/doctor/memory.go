package doctor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/app/memory"
	"genie/bank"
)

// neglected is how long a proposal may wait before the doctor mentions it.
const neglected = 7 * 24 * time.Hour

func (e exam) bank(ctx context.Context) (detail string, err error) {
	var warning error
	b := memory.Inbox(e.settings, e.stateDir, func(err error) { warning = err }).Bank
	err = b.Read(ctx, func(v *bank.View) error {
		detail = fmt.Sprintf("%s, signed up to record %d by %s", b.Path(), v.Head.Seq, v.Head.Key)
		return nil
	})
	switch {
	case errors.Is(err, bank.ErrNoBank):
		return bank.ErrNoBank.Error(), nil
	case err != nil:
		return "", err
	case warning != nil:
		return "", &advice{Warn, warning.Error(), "let this user write the state directory"}
	case unix.Access(b.Path(), unix.W_OK) == nil:
		return "", &advice{Warn, detail + "; this user can write it", "run the worker and the owner as two users (docs/memory.md)"}
	}
	return detail, nil
}

func (e exam) queue(context.Context) (string, error) {
	l, err := memory.Inbox(e.settings, e.stateDir, nil).Queue.List()
	detail := fmt.Sprintf("%d pending, of at most %d", len(l.Entries), e.settings.Bank.MaxQueued)
	if len(l.Entries) > 0 {
		detail += "; oldest queued: " + humanize.Time(l.Entries[0].QueuedAt)
	}
	if len(l.Damaged) > 0 {
		detail += fmt.Sprintf("; %d damaged", len(l.Damaged))
	}
	if err == nil && (l.OldestAge() > neglected || len(l.Damaged) > 0 || len(l.Entries) >= e.settings.Bank.MaxQueued) {
		err = &advice{Warn, detail, "work through it with genie-bank-review"}
	}
	return detail, err
}

func (e exam) hindsight(ctx context.Context) (string, error) {
	server, err := memory.Hindsight(e.settings)
	if server == nil {
		return "not set, so the embedded index is used", err
	}
	open, err := server.OpenWrites(ctx)
	if open != "" {
		return "", &advice{Fail, open, "put it behind a proxy that lets only the write token do anything but recall"}
	}
	if err == nil {
		_, err = server.Recall(ctx, "doctor")
	}
	if err != nil {
		return "", &advice{Warn, err.Error(), "check [bank.hindsight]; until then the embedded index is used"}
	}
	return server.Endpoint + " ranks, and refuses the worker's writes", nil
}
