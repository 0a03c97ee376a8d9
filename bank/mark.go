package bank

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"genie/internal/durable"
	"genie/quotas/statedb"
)

// mark is the newest record that a reader has seen. It is zero before the first.
type mark struct {
	Format int       `json:"format"`
	Seq    int64     `json:"seq"`
	Hash   Hash      `json:"hash"`
	Key    PublicKey `json:"key"`
}

const markFormat = 1

func (b Bank) readMark() (m mark, err error) {
	data, err := os.ReadFile(b.MarkFile)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &m)
	}
	if err != nil {
		return m, fmt.Errorf("the note of the bank's newest record, %s: %w; mend or remove it", b.MarkFile, err)
	}
	if m.Format > markFormat {
		return m, fmt.Errorf("%s: %w", b.MarkFile, statedb.ErrNewer)
	}
	return m, nil
}

// advance moves the mark to the view's head. A reader that cannot write the mark is warned, and still reads.
func (b Bank) advance(seen mark, v *View) mark {
	if v.Head.Seq <= seen.Seq || b.MarkFile == "" {
		return seen
	}
	next := mark{Format: markFormat, Seq: v.Head.Seq, Hash: v.HeadHash, Key: v.Head.Key}
	if err := b.writeMark(next); err != nil {
		b.warn(fmt.Errorf("the bank's newest record could not be noted, "+
			"so an older copy of the bank would go unnoticed: %w", err))
	}
	return next
}

func (b Bank) writeMark(next mark) error {
	dir := filepath.Dir(b.MarkFile)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	stored, err := b.readMark()
	if err != nil {
		return err
	}
	if stored.Seq >= next.Seq {
		return nil // another reader got there first
	}
	return durable.WriteJSON(b.MarkFile, next)
}
