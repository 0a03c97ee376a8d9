// Package memory finds the bank and its queue from the settings. It is apart from package
// worker so that genie-bank-review, which holds the key, links nothing that runs a stranger's code.
//
// Like all of app, it is the programs' own and is not offered as a library.
package memory

import (
	"cmp"
	"path/filepath"

	"genie/app/config"
	"genie/bank"
	"genie/bank/hindsight"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review"
	"genie/review/screen"
)

// Inbox is the worker's side of the memory bank, with Hindsight left out. It
// touches no file, so it serves a user who can write none.
func Inbox(c config.Config, stateDir string, warn func(error)) review.Inbox {
	return review.Inbox{
		Queue:  review.Queue{Dir: cmp.Or(c.Bank.QueueDir, filepath.Join(stateDir, "queue"))},
		Screen: screen.New(screen.Options{Markers: c.Bank.PrivateMarkers, Repos: c.Bank.PrivateRepos}),
		Bank: bank.Bank{
			Dir:      cmp.Or(c.Bank.Dir, filepath.Join(stateDir, "bank")),
			Key:      c.Bank.PublicKey,
			MarkFile: filepath.Join(stateDir, "recall", "seen.json"),
			Warn:     warn,
		},
		Audit:        c.AuditLog(stateDir, warn),
		MaxQueued:    c.Bank.MaxQueued,
		MaxPerThread: c.Bank.MaxQueuedPerThread,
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
