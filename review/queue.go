package review

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/lazy"
	"genie/internal/textfile"
	"genie/quotas/statedb"
)

// Queue is a folder with a file for each pending entry, named by its id.
// Whoever can write there can plant anything, so nothing in it is trusted.
type Queue struct{ Dir string }

// Format is the version of the queue's files.
const Format = 1

// Entry is a pending proposal.
type Entry struct {
	ID       string    `json:"id"`
	QueuedAt time.Time `json:"queued_at"`
	Proposal
	Origin Origin `json:"origin,omitzero"`
}

// file is an entry as it is stored.
type file struct {
	Format   int       `json:"format"`
	QueuedAt time.Time `json:"queued_at"`
	Proposal Proposal  `json:"proposal"`
	Origin   Origin    `json:"origin,omitzero"`
}

// Status is where an entry stands.
type Status string

// The statuses.
const (
	Pending  Status = "pending"
	Refused  Status = "refused"
	Approved Status = "approved"
	Rejected Status = "rejected"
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

// Path is a pending entry's file.
func (q Queue) Path(id string) string { return filepath.Join(q.Dir, id+".json") }

// Decided is the folder of decisions, which has the queue's layout.
func (q Queue) Decided() Queue { return Queue{filepath.Join(q.Dir, "decided")} }

// ids lists the files' names. Those with a leading dot are being written.
func (q Queue) ids() (ids []string, err error) {
	files, err := os.ReadDir(q.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, f := range files {
		if id, ok := strings.CutSuffix(f.Name(), ".json"); ok && id != "" && id[0] != '.' {
			ids = append(ids, id)
		}
	}
	return ids, err
}

// readJSON follows no link and waits on no pipe, since the reviewer can read more than the file's author.
func readJSON[T any](path string, into *T) error {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return errors.New("it is not a plain file")
	}
	return textfile.ReadJSON(f, 2*MaxProposalBytes, into)
}

// Get reads a pending entry, and makes sure that its content is what its id says.
func (q Queue) Get(id string) (Entry, error) {
	var f file
	err := readJSON(q.Path(id), &f)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Entry{}, fault.BadRequest.Errorf("the entry %s is not pending: %w", id, fs.ErrNotExist)
	case f.Format > Format:
		return Entry{}, fmt.Errorf("%s: %w", q.Path(id), statedb.ErrNewer)
	case err == nil && f.Proposal.ID() != id:
		err = errors.New("it was changed after it was queued")
	}
	if err != nil {
		return Entry{}, fault.Refused.Errorf("%s is damaged: %w; reject it, and have it proposed again",
			q.Path(id), err)
	}
	return Entry{ID: id, QueuedAt: f.QueuedAt, Proposal: f.Proposal.Tidy(), Origin: f.Origin}, nil
}

// Decision returns the zero Decision if none has been made.
func (q Queue) Decision(id string) (d Decision, err error) {
	path := q.Decided().Path(id)
	err = readJSON(path, &d)
	switch {
	case d.Format > Format: // before err, since a newer file may have fields that are unknown here
		return Decision{}, fmt.Errorf("%s: %w", path, statedb.ErrNewer)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return Decision{}, fmt.Errorf("%s: %w; remove it", path, err)
	}
	return d, nil
}

// MinPrefix is the shortest start of an id that names an entry.
const MinPrefix = 4

var isID = lazy.Regexp(`^[0-9a-f]{64}$`)

// Resolve returns the one id that starts with prefix, among the pending entries or else the decided ones.
func (q Queue) Resolve(prefix string) (string, error) {
	for _, folder := range []Queue{q, q.Decided()} {
		ids, err := folder.ids()
		if err != nil {
			return prefix, err
		}
		if slices.Contains(ids, prefix) {
			return prefix, nil // even a damaged file's name, so that it can be rejected
		}
		ids = slices.DeleteFunc(ids, func(id string) bool {
			return len(prefix) < MinPrefix || !isID().MatchString(id) || !strings.HasPrefix(id, strings.ToLower(prefix))
		})
		if len(ids) > 1 {
			return "", fault.BadRequest.Errorf("%d entries start with %q; give more of the id", len(ids), prefix)
		}
		if len(ids) == 1 {
			return ids[0], nil
		}
	}
	return "", fault.BadRequest.Errorf("no entry has the id %.80q; "+
		"give at least %d characters of one that genie-bank-review list shows", prefix, MinPrefix)
}

// Damaged is a file in the queue that is not an entry.
type Damaged struct {
	ID    string `json:"id"`
	Error string `json:"error"`
}

// Listing is the queue, the oldest entry first.
type Listing struct {
	Entries []Entry   `json:"entries"`
	Damaged []Damaged `json:"damaged"`
}

// List reads every pending entry.
func (q Queue) List() (Listing, error) {
	l := Listing{Entries: []Entry{}, Damaged: []Damaged{}}
	ids, err := q.ids()
	for _, id := range ids {
		e, err := q.Get(id)
		switch {
		case errors.Is(err, fs.ErrNotExist): // decided meanwhile
		case err != nil:
			l.Damaged = append(l.Damaged, Damaged{ID: id, Error: err.Error()})
		default:
			l.Entries = append(l.Entries, e)
		}
	}
	slices.SortStableFunc(l.Entries, func(a, b Entry) int { return a.QueuedAt.Compare(b.QueuedAt) })
	return l, err
}

// OldestAge is zero for an empty queue.
func (l Listing) OldestAge() time.Duration {
	if len(l.Entries) == 0 {
		return 0
	}
	return time.Since(l.Entries[0].QueuedAt)
}

// Put writes an entry with no check and no limit. It is for [Inbox], and for the reviewer's edits.
func (q Queue) Put(p Proposal) error { return q.PutFrom(p, Origin{}) }

// PutFrom is Put for an entry whose origin is known.
func (q Queue) PutFrom(p Proposal, from Origin) error {
	f := file{Format: Format, QueuedAt: time.Now().UTC(), Proposal: p, Origin: from}
	return durable.WriteJSON(q.Path(p.ID()), f)
}
