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
	var warned error
	b := memory.Inbox(e.settings, e.stateDir, func(err error) { warned = err }).Bank
	err = b.Read(ctx, func(v *bank.View) error {
		detail = fmt.Sprintf("%s, signed up to record %d by %s", b.Path(), v.Head.Seq, v.Head.Key)
		return nil
	})
	switch {
	case errors.Is(err, bank.ErrNoBank):
		return bank.ErrNoBank.Error(), nil
	case err != nil:
		return "", err
	case warned != nil:
		return "", warning(warned.Error(), "let this user write the state directory")
	case unix.Access(b.Path(), unix.W_OK) == nil:
		return "", warning(detail+"; this user can write it",
			"run the worker and the owner as two users (docs/memory.md)")
	}
	return detail, nil
}

func (e exam) queue(context.Context) (string, error) {
	l, err := memory.Inbox(e.settings, e.stateDir, nil).Queue.List()
	if err != nil {
		return "", err
	}
	detail := fmt.Sprintf("%d pending, of at most %d", len(l.Entries), e.settings.Bank.MaxQueued)
	if len(l.Entries) > 0 {
		detail += "; oldest queued: " + humanize.Time(l.Entries[0].QueuedAt)
	}
	if len(l.Damaged) > 0 {
		detail += fmt.Sprintf("; %d damaged", len(l.Damaged))
	}
	full := len(l.Entries) >= e.settings.Bank.MaxQueued
	if full || l.OldestAge() > neglected || len(l.Damaged) > 0 {
		return "", warning(detail, "work through it with genie-bank-review")
	}
	return detail, nil
}

func (e exam) hindsight(ctx context.Context) (string, error) {
	server, err := memory.Hindsight(e.settings)
	if err != nil {
		return "", err
	}
	if server == nil {
		return "not set, so the embedded index is used", nil
	}
	open, err := server.OpenWrites(ctx)
	if open != "" {
		return "", failure(open, "put it behind a proxy that lets only the write token do anything but recall")
	}
	const remedy = "check [bank.hindsight]; until then the embedded index is used"
	if err != nil {
		return "", warning(err.Error(), remedy)
	}
	if _, err := server.Recall(ctx, "doctor"); err != nil {
		return "", warning(err.Error(), remedy)
	}
	return server.Endpoint + " ranks, and refuses the worker's writes", nil
}
