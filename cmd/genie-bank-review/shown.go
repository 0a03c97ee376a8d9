package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"genie/internal/agentqueue"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/review"
)

// shownFile has the hash of what show last printed for an entry of genie-agent, whose id is no such hash.
// It is beside the key, out of the bot's reach. There is none for other entries, or for a user without the key.
func (p *program) shownFile(id string) (path string, ok bool) {
	hasKey := p.owner.Bank.MarkFile != ""
	return filepath.Join(p.keyFile+".shown", id), hasKey && agentqueue.IsID(id)
}

func (p *program) noteShown(e review.Entry) {
	path, ok := p.shownFile(e.ID)
	if !ok {
		return
	}
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = durable.Write(path, []byte(e.Proposal.ID()), 0o600)
	}
	if err != nil {
		p.Warn(fmt.Errorf("approve will not notice if this entry changes: %w; review it on a terminal", err))
	}
}

// checkShown refuses an entry that has changed since show printed it.
func (p *program) checkShown(e review.Entry) error {
	path, ok := p.shownFile(e.ID)
	if !ok {
		return nil
	}
	want := e.Proposal.ID()
	hash, err := textfile.ReadFile(path, int64(len(want)))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w; show the entry again", path, err)
	case string(hash) != want:
		return fault.Refused.Errorf("nothing was approved: %s has changed since it was shown; show it again", e.ID)
	}
	return nil
}

func (p *program) forgetShown(id string) {
	if path, ok := p.shownFile(id); ok {
		_ = os.Remove(path) // one that stays does no harm
	}
}
