package review

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"

	"genie/internal/agentqueue"
	"genie/internal/threadid"
)

// candidates is the part of the queue that sini/genie-agent writes, if it is that bot's folder.
func (q Queue) candidates() agentqueue.Queue { return agentqueue.Queue(q.Dir) }

// candidate reads one of the bot's files as an entry. It evens out what the bot allows and a proposal does not.
func (q Queue) candidate(id string) (Entry, error) {
	c, err := q.candidates().Read(agentqueue.Pending, id)
	if err != nil {
		return Entry{}, err
	}
	p := Proposal{
		DocumentID: evenHyphens(c.DocumentID),
		// The bot's title is the start of the question, which may have several lines and end in half a character.
		Title:           strings.TrimSuffix(strings.Join(strings.Fields(c.Title), " "), string(utf8.RuneError)),
		Problem:         c.Problem,
		Solution:        c.Solution,
		DiagnosticSteps: c.Steps,
		Tags:            c.Tags,
	}
	// No edit could mend a thread's id, and it is never admitted.
	if threadid.Check(c.Thread) == nil {
		p.Thread = c.Thread
	}
	return Entry{ID: id, QueuedAt: c.CreatedAt, Proposal: p.Tidy(), Caveat: c.Caveat()}, nil
}

// misnamedCandidates reports the bot's files that would otherwise wait unseen.
func (q Queue) misnamedCandidates() (damaged []Damaged) {
	names, _ := q.candidates().Misnamed() // pendingIDs reports the error
	for _, name := range names {
		path := q.candidates().Path(agentqueue.Pending, name)
		damaged = append(damaged, Damaged{ID: name, Error: fmt.Sprintf("%q is not read, for its name; "+
			"after cand-, give the file and its id from 1 to 120 of a-z, A-Z, 0-9, '.', '_' and '-'", path)})
	}
	return damaged
}

func evenHyphens(slug string) string {
	return strings.Join(strings.FieldsFunc(slug, func(r rune) bool { return r == '-' }), "-")
}

// candidateDecision reads the decision from the folder to which the candidate was moved.
func (q Queue) candidateDecision(id string) (Decision, error) {
	var unread error
	for _, folder := range []agentqueue.Folder{agentqueue.Approved, agentqueue.Refused} {
		c, err := q.candidates().Read(folder, id)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if unreadable(q.candidates().Path(folder, id), err) {
			unread = explainUnreadable(err) // the other folder may have it
			continue
		}
		if err != nil {
			return Decision{}, fmt.Errorf("%s: %w; mend or remove it", q.candidates().Path(folder, id), err)
		}
		d := Decision{
			Format: Format, ID: id, Status: Approved, DocumentID: evenHyphens(c.DocumentID),
			Operator: cmp.Or(c.Verdict.By, "genie-agent"), Time: c.Verdict.At,
		}
		if folder == agentqueue.Approved {
			return d, nil
		}
		d.Status = Rejected
		d.Reason = c.Verdict.Reason
		if c.Verdict.By == "" {
			d.Status = Refused
			d.DocumentID = "" // it may be where the bot found a secret
		}
		return d, nil
	}
	return Decision{}, unread
}
