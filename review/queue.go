package review

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"genie/internal/agentqueue"
	"genie/internal/durable"
	"genie/internal/fault"
	"genie/internal/lazy"
	"genie/internal/textfile"
	"genie/quotas/statedb"
)

// Queue is a folder with a file for each pending entry, named by its id.
// Whoever can write there can plant anything, so nothing in it is trusted.
// It may also be a queue that the bot sini/genie-agent writes, whose entries keep their ids and their folders.
type Queue struct{ Dir string }

// Format is the version of the queue's files, other than entries with an origin.
const Format = 1

// originFormat is the version of an entry with an origin, a field that readers of the first format refuse.
const originFormat = 2

// Entry is a pending proposal.
type Entry struct {
	ID       string    `json:"id"`
	QueuedAt time.Time `json:"queued_at"`
	Proposal
	Origin Origin `json:"origin,omitzero"`
	// Caveat is what the reviewer should know of the entry's file.
	Caveat string `json:"caveat,omitempty"`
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
	Edited   Status = "edited"  // the owner put another version in its place
	Revoked  Status = "revoked" // it was approved, and then taken out of the bank
)

// Path is a pending entry's file.
func (q Queue) Path(id string) string {
	if agentqueue.IsID(id) {
		return q.candidates().Path(agentqueue.Pending, id)
	}
	return filepath.Join(q.Dir, id+".json")
}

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

func (q Queue) pendingIDs() ([]string, error) {
	ids, err := q.ids()
	if err != nil {
		return nil, err
	}
	candidates, err := q.candidates().IDs(agentqueue.Pending)
	if err != nil {
		err = explainUnreadable(err)
	}
	return append(slices.DeleteFunc(ids, agentqueue.IsID), candidates...), err
}

func readJSON[T any](path string, into *T) error {
	f, err := textfile.OpenPlain(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return textfile.ReadJSON(f, 2*MaxProposalBytes, into)
}

// Get reads a pending entry, and makes sure that its content is what its id says.
// The ids of genie-agent say nothing of the content; compare [Proposal.ID] for those.
// A file that cannot be read is not called damaged, since it may be sound.
func (q Queue) Get(id string) (Entry, error) {
	read := q.stored
	if agentqueue.IsID(id) {
		read = q.candidate
	}
	e, err := read(id)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Entry{}, fault.BadRequest.Errorf("the entry %s is not pending: %w", id, fs.ErrNotExist)
	case errors.Is(err, statedb.ErrNewer):
		return Entry{}, fmt.Errorf("%s: %w", q.Path(id), err)
	case unreadable(q.Path(id), err):
		return Entry{}, explainUnreadable(err)
	case err != nil:
		return Entry{}, fault.Refused.Errorf("%s is damaged: %w; reject it, and have it proposed again",
			q.Path(id), err)
	}
	return e, nil
}

// unreadable reports whether the system failed to read a file, which says nothing of what is in it.
// A link, a pipe or a folder is no entry, whoever can read it.
func unreadable(path string, err error) bool {
	if _, ok := errors.AsType[*fs.PathError](err); !ok {
		return false
	}
	info, err := os.Lstat(path)
	return err != nil || info.Mode().IsRegular()
}

// explainUnreadable adds the remedy to an error that names a file or a folder.
func explainUnreadable(err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; let this user read it, as with chmod g+rX and a group shared with its owner", err)
	}
	return fmt.Errorf("%w; check the disk, and try again", err)
}

func (q Queue) stored(id string) (Entry, error) {
	var f file
	err := readJSON(q.Path(id), &f)
	switch {
	case f.Format > originFormat: // before err, since a newer file may have fields that are unknown here
		return Entry{}, statedb.ErrNewer
	case err != nil:
		return Entry{}, err
	case f.Proposal.ID() != id:
		return Entry{}, errors.New("it was changed after it was queued")
	}
	return Entry{ID: id, QueuedAt: f.QueuedAt, Proposal: f.Proposal.Tidy(), Origin: f.Origin}, nil
}

// MinPrefix is the shortest start of an id that names an entry.
const MinPrefix = 4

var isID = lazy.Regexp(`^[0-9a-f]{64}$`)

func namesEntry(id string) bool { return isID().MatchString(id) || agentqueue.IsID(id) }

// Resolve returns the one id that starts with prefix, among the pending entries or else the decided ones.
func (q Queue) Resolve(prefix string) (string, error) {
	ids, err := q.pendingIDs()
	if err != nil {
		return prefix, err
	}
	found := startingWith(ids, prefix)
	var unread []Damaged
	if len(found) == 0 {
		if ids, unread, err = q.decidedIDs(); err != nil {
			return prefix, err
		}
		found = startingWith(ids, prefix)
	}
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", fault.BadRequest.Errorf("%d entries start with %q; give more of the id", len(found), prefix)
	case len(unread) > 0:
		return "", fault.BadRequest.Errorf("no entry that can be read has the id %.80q (%s); "+
			"give one that genie-bank-review list shows", prefix, unread[0].Error)
	}
	return "", fault.BadRequest.Errorf("no entry has the id %.80q; "+
		"give at least %d characters of one that genie-bank-review list shows", prefix, MinPrefix)
}

// startingWith returns the ids that start with prefix as it is spelt, or else those that do in any case.
func startingWith(ids []string, prefix string) []string {
	if slices.Contains(ids, prefix) {
		return []string{prefix} // even a damaged file's name, so that it can be rejected
	}
	if len(prefix) < MinPrefix {
		return nil
	}
	var asSpelt, inAnyCase []string
	for _, id := range ids {
		switch {
		case !namesEntry(id):
		case strings.HasPrefix(id, prefix):
			asSpelt = append(asSpelt, id)
		case strings.HasPrefix(strings.ToLower(id), strings.ToLower(prefix)):
			inAnyCase = append(inAnyCase, id)
		}
	}
	if len(asSpelt) > 0 {
		return asSpelt
	}
	return inAnyCase
}

// Damaged is a file in the queue that is not an entry, or cannot be read.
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
	if names, _ := q.ids(); slices.ContainsFunc(names, agentqueue.IsID) { // pendingIDs reports the error
		l.Damaged = append(l.Damaged, Damaged{ID: "cand-*", Error: q.Dir + " has files of genie-agent, " +
			"which are read only in pending/; name the folder that holds pending/ as the queue"})
	}
	l.Damaged = append(l.Damaged, q.misnamedCandidates()...)
	ids, err := q.pendingIDs()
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
	return q.PutEntry(Entry{QueuedAt: time.Now().UTC(), Proposal: p, Origin: from})
}

// PutEntry is Put for an entry that keeps its place in the queue. Its proposal decides its id.
func (q Queue) PutEntry(e Entry) error {
	f := file{Format: Format, QueuedAt: e.QueuedAt, Proposal: e.Proposal, Origin: e.Origin}
	if e.Origin != (Origin{}) {
		f.Format = originFormat
	}
	return durable.WriteJSON(q.Path(e.Proposal.ID()), f)
}
