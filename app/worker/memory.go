package worker

import (
	"cmp"
	"context"
	"path/filepath"

	"genie/app/config"
	"genie/bank"
	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review"
	"genie/review/screen"
)

// Memory is the worker's side of the memory bank, with Hindsight left out. It
// touches no file, so it serves a user who can write none.
func Memory(c config.Config, stateDir string, warn func(error)) review.Inbox {
	return review.Inbox{
		Queue:  review.Queue{Dir: cmp.Or(c.Bank.QueueDir, filepath.Join(stateDir, "queue"))},
		Screen: screen.New(screen.Options{Markers: c.Bank.PrivateMarkers, Repos: c.Bank.PrivateRepos}),
		Bank: bank.Bank{
			Dir: cmp.Or(c.Bank.Dir, filepath.Join(stateDir, "bank")), Key: c.Bank.PublicKey,
			MarkFile: filepath.Join(stateDir, "recall", "seen.json"), Warn: warn,
		},
		Audit: Audit(c, stateDir, warn), MaxQueued: c.Bank.MaxQueued, MaxPerThread: c.Bank.MaxQueuedPerThread,
	}
}

// Hindsight is the server with the worker's own token, or nil if none is set.
func Hindsight(c config.Config) (*hindsight.Client, error) {
	h := c.Bank.Hindsight
	if h.Endpoint.URL == "" {
		return nil, nil
	}
	token, err := textfile.ReadToken(h.TokenFile)
	if err != nil {
		return nil, fault.BadRequest.Errorf("bank.hindsight.tokenFile: %w", err)
	}
	return &hindsight.Client{Endpoint: h.Endpoint.URL, Bank: h.Bank, Token: token}, nil
}

// Recall searches the bank, by Hindsight's ranking if that is set.
func (w *Worker) Recall(ctx context.Context, query string, limit int) (_ bank.Recalled, err error) {
	b := w.Memory.Bank
	if b.Hindsight, err = Hindsight(w.Config); err != nil {
		return bank.Recalled{}, fault.Worker.Wrap(err)
	}
	return b.Recall(ctx, query, limit)
}
