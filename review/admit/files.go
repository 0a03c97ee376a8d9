package admit

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"genie/internal/agentqueue"
	"genie/internal/durable"
	"genie/review"
)

// files changes an entry's files, in the layout of the queue that it came from. Each method writes
// before it removes, so that a crash leaves the entry pending.
type files interface {
	// prepare makes sure that this user could record a decision of this status, before anything is signed or written.
	prepare(id string, status review.Status) error
	// settle records a decision and takes the entry out of the queue.
	settle(d review.Decision) error
	// reopen puts a decided entry back, and forgets the decision.
	reopen(e review.Entry) error
	// addVersion queues an edit of e. It reports whether that version was waiting already.
	addVersion(e review.Entry, edited review.Proposal) (id string, existed bool, err error)
	// remove takes an entry out of the queue with no decision.
	remove(id string) error
	// discard takes a damaged file out of the queue.
	discard(id string) error
}

func (o Owner) filesOf(id string) files {
	if agentqueue.IsID(id) {
		return candidateFiles{agentqueue.Queue(o.Queue.Dir)}
	}
	return ownFiles{o.Queue}
}

// ownFiles is the worker's layout, in which a decided entry's text is gone.
type ownFiles struct{ queue review.Queue }

func (f ownFiles) prepare(id string, _ review.Status) error {
	if err := checkWritable(f.queue.Path(id)); err != nil {
		return err
	}
	decided := f.queue.Decided()
	if err := makeDir(decided.Dir); err != nil {
		return err
	}
	return checkWritable(decided.Path(id))
}

func (f ownFiles) settle(d review.Decision) error {
	if err := durable.WriteJSON(f.queue.Decided().Path(d.ID), d); err != nil {
		return err
	}
	return f.remove(d.ID)
}

func (f ownFiles) reopen(e review.Entry) error {
	if err := f.queue.PutEntry(e); err != nil {
		return err
	}
	decided := f.queue.Decided()
	if err := makeDir(decided.Dir); err != nil {
		return err
	}
	return removeDurably(decided.Path(e.ID))
}

func (f ownFiles) addVersion(e review.Entry, edited review.Proposal) (string, bool, error) {
	id := edited.ID()
	if _, err := f.queue.Get(id); err == nil {
		return id, true, nil
	}
	e.Proposal = edited
	return id, false, f.queue.PutEntry(e)
}

func (f ownFiles) remove(id string) error { return removeDurably(f.queue.Path(id)) }

func (f ownFiles) discard(id string) error { return f.remove(id) }

func removeDurably(path string) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	return durable.SyncDir(filepath.Dir(path))
}

// makeDir makes a folder that the worker can read, whatever the umask. One that exists is left as it is.
func makeDir(dir string) error {
	if info, err := os.Lstat(dir); err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is not a folder; remove it", dir)
		}
		return nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// candidateFiles is genie-agent's layout, in which a decided entry moves to another folder.
type candidateFiles struct{ queue agentqueue.Queue }

func (f candidateFiles) prepare(id string, status review.Status) error {
	to, other := agentqueue.Refused, agentqueue.Approved
	if status == review.Approved {
		to, other = other, to
	}
	if err := f.queue.Make(to); err != nil {
		return err
	}
	if err := checkWritable(f.queue.Path(agentqueue.Pending, id), f.queue.Path(to, id)); err != nil {
		return err
	}
	if err := checkRemovable(f.queue.Path(other, id)); err != nil {
		return err
	}
	return f.queue.CheckCopy(id, to)
}

func (f candidateFiles) settle(d review.Decision) error {
	c, err := f.queue.Read(agentqueue.Pending, d.ID)
	if err != nil {
		return fmt.Errorf("%s: %w", f.queue.Path(agentqueue.Pending, d.ID), err)
	}
	c.Verdict = agentqueue.Verdict{By: d.Operator, At: d.Time, Reason: d.Reason}
	if d.Status == review.Approved {
		return f.queue.Put(agentqueue.Approved, c)
	}
	return f.queue.Put(agentqueue.Refused, c)
}

func (f candidateFiles) reopen(e review.Entry) error {
	for _, folder := range []agentqueue.Folder{agentqueue.Pending, agentqueue.Approved, agentqueue.Refused} {
		c, err := f.queue.Read(folder, e.ID)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w; mend it", f.queue.Path(folder, e.ID), err)
		}
		return f.queue.Put(agentqueue.Pending, c)
	}
	return fmt.Errorf("the file of %s is no longer in %s; have it proposed again", e.ID, f.queue)
}

func (f candidateFiles) addVersion(e review.Entry, edited review.Proposal) (string, bool, error) {
	c, err := f.queue.Read(agentqueue.Pending, e.ID)
	if err != nil {
		return "", false, fmt.Errorf("%s: %w", f.queue.Path(agentqueue.Pending, e.ID), err)
	}
	c = c.Edited(agentqueue.Memory{
		DocumentID: edited.DocumentID, Title: edited.Title, Problem: edited.Problem, Solution: edited.Solution,
		Steps: edited.DiagnosticSteps, Tags: edited.Tags,
	})
	return c.ID, false, f.queue.Put(agentqueue.Pending, c)
}

func (f candidateFiles) remove(id string) error { return f.queue.Remove(agentqueue.Pending, id) }

// discard keeps the file, since the bot has no other copy and cannot propose it again.
func (f candidateFiles) discard(id string) error { return f.queue.SetAside(id) }
