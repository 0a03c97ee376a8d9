package review

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"genie/internal/agentqueue"
	"genie/quotas/statedb"
)

// Decision is what the owner did with an entry. The entry's text is not kept with it.
type Decision struct {
	Format     int       `json:"format"`
	ID         string    `json:"id"`
	Status     Status    `json:"status"`
	DocumentID string    `json:"document_id,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Operator   string    `json:"operator"`
	Time       time.Time `json:"time"`
}

// EditedInto is the id of the entry that the owner made of this one, or "".
// An edit is stored as a rejection with this reason, which every release can read.
func (d Decision) EditedInto() string {
	id, ok := strings.CutPrefix(d.Reason, "edited into ")
	if !ok || !namesEntry(id) {
		return ""
	}
	return id
}

// Decision returns the zero Decision if none has been made.
func (q Queue) Decision(id string) (d Decision, err error) {
	if agentqueue.IsID(id) {
		d, err = q.candidateDecision(id)
	} else {
		d, err = q.storedDecision(id)
	}
	if d.Status == Rejected && d.EditedInto() != "" {
		d.Status = Edited
	}
	return d, err
}

func (q Queue) storedDecision(id string) (d Decision, err error) {
	path := q.Decided().Path(id)
	err = readJSON(path, &d)
	switch {
	case d.Format > Format: // before err, since a newer file may have fields that are unknown here
		return Decision{}, fmt.Errorf("%s: %w", path, statedb.ErrNewer)
	case errors.Is(err, fs.ErrNotExist):
	case unreadable(path, err):
		return Decision{}, explainUnreadable(err)
	case err != nil:
		return Decision{}, fmt.Errorf("%s: %w; remove it", path, err)
	}
	return d, nil
}

// maxEdits ends a chain of edits that planted files have made a circle of.
const maxEdits = 100

// LastVersion follows an entry through the owner's edits, and returns the decision on the version that they led to.
// Its status is Pending if that version waits, and empty if nothing is known of it.
func (q Queue) LastVersion(id string) (Decision, error) {
	for range maxEdits {
		if e, err := q.Get(id); err == nil {
			return Decision{ID: id, Status: Pending, DocumentID: e.DocumentID}, nil
		}
		d, err := q.Decision(id)
		if err != nil || d.Status != Edited {
			return d, err
		}
		id = d.EditedInto()
	}
	return Decision{}, nil
}

// decidedIDs also names the folders of genie-agent that it could not read, which the bot may keep to itself.
func (q Queue) decidedIDs() (ids []string, unread []Damaged, err error) {
	if ids, err = q.Decided().ids(); err != nil {
		return nil, nil, explainUnreadable(err)
	}
	for _, folder := range []agentqueue.Folder{agentqueue.Approved, agentqueue.Refused} {
		candidates, err := q.candidates().IDs(folder)
		if err != nil {
			unread = append(unread, Damaged{ID: string(folder) + "/", Error: explainUnreadable(err).Error()})
		}
		ids = append(ids, candidates...)
	}
	slices.Sort(ids)
	return slices.Compact(ids), unread, nil
}

// Decisions reads every decision, the oldest first, and names the files that it could not read.
func (q Queue) Decisions() (all []Decision, damaged []Damaged, err error) {
	ids, damaged, err := q.decidedIDs()
	for _, id := range ids {
		d, err := q.Decision(id)
		switch {
		case err != nil:
			damaged = append(damaged, Damaged{ID: id, Error: err.Error()})
		case d.Status != "": // or else it was undone meanwhile
			all = append(all, d)
		}
	}
	slices.SortStableFunc(all, func(a, b Decision) int { return a.Time.Compare(b.Time) })
	return all, damaged, err
}
