package threads

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"genie/quotas/statedb"
)

// Root may record a message before its verdict or after, so the two are tied by the hash of the text. These marks
// share the table of blocked drafts, where their prefixes keep them apart.
const (
	markPrefix  = "in "
	passedMark  = markPrefix + "passed "
	stoppedMark = markPrefix + "stopped "
)

func mark(kind, text string) string { return kind + hashOf(strings.Trim(text, blank)) }

// AppendVerdict records guard-in's verdict on the asker's message n.Text, and what it passed on, if anything.
// The event has no text but that of a rewrite, which [Store.Recent] gives in the message's place.
func (s *Store) AppendVerdict(ctx context.Context, id string, n Note, passed string) (Receipt, error) {
	var marks []string
	if n.Verdict != Allow {
		marks = append(marks, mark(stoppedMark, n.Text))
	}
	if passed != "" {
		marks = append(marks, mark(passedMark, passed))
	}
	n.Text = ""
	if n.Verdict == Rewrite {
		n.Text = passed
	}
	return s.appendWith(ctx, id, n, func(tx *sql.Tx) error {
		for _, m := range marks {
			if _, err := tx.ExecContext(ctx, "INSERT OR IGNORE INTO blocked VALUES (?, ?)", id, m); err != nil {
				return err
			}
		}
		return nil
	})
}

// appendWith records a note that has no id and blocks nothing, and then runs more in the same transaction.
func (s *Store) appendWith(ctx context.Context, id string, n Note, more func(*sql.Tx) error) (r Receipt, err error) {
	if err := n.Check(id); err != nil {
		return Receipt{}, err
	}
	err = s.update(ctx, statedb.Record, func(tx *sql.Tx) (err error) {
		r.Seq, err = s.insert(ctx, tx, id, n)
		if err != nil {
			return err
		}
		r.Thread, err = get(ctx, tx, id)
		if err != nil {
			return err
		}
		return more(tx)
	})
	return r, err
}

// AppendAside records guard-in's verdict on a text that no sender wrote, with a description in place of the text.
// It leaves the thread's tier as it is, unless the note names one.
func (s *Store) AppendAside(ctx context.Context, id string, n Note, description string) (Receipt, error) {
	n.Text = description
	if n.SenderTier == "" {
		t, err := s.Get(ctx, id)
		if errors.Is(err, ErrNotFound) {
			t.Tier = Trusted // as with guard-out, it is the first public sender who lowers it
		} else if err != nil {
			return Receipt{}, err
		}
		n.SenderTier = t.Tier
	}
	return s.Append(ctx, id, n)
}

// recentEvents is how far back [Store.Recent] looks, so that its cost does not grow with the transcript.
const recentEvents = 1000

// Recent returns up to count of a thread's latest messages as a model may have read them, the oldest first.
// One that guard-in never let through is left out, and one that it rewrote is as rewritten. No thread has none.
func (s *Store) Recent(ctx context.Context, id string, count int) ([]Note, error) {
	db, err := s.reader()
	if err != nil {
		return nil, err
	}
	const ofMarks = "SELECT hash FROM blocked WHERE thread = ? AND hash LIKE ?"
	marks, err := statedb.Column[string](ctx, db, ofMarks, id, markPrefix+"%")
	if err != nil {
		return nil, err
	}
	const newestFirst = `SELECT event FROM events
		WHERE thread = ?1 AND seq > (SELECT max(seq) FROM events WHERE thread = ?1) - ?2
		AND (event ->> 'kind' = 'message' OR event ->> 'verdict' = 'rewrite') ORDER BY seq DESC`
	rows, err := db.QueryContext(ctx, newestFirst, id, recentEvents)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var recent []Note
	for len(recent) < count && rows.Next() {
		var data []byte
		var e Event
		if err := rows.Scan(&data); err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &e); err != nil {
			return nil, err
		}
		n, read := asRead(e.Note, marks)
		// A repeat says nothing new, and root may have recorded a rewrite as a message too.
		repeats := func(later Note) bool { return later.Role == n.Role && later.Text == n.Text }
		if read && !slices.ContainsFunc(recent, repeats) {
			recent = append(recent, n)
		}
	}
	slices.Reverse(recent)
	return recent, rows.Err()
}

// asRead returns the message that a note stands for, and whether a model may have read it.
func asRead(n Note, marks []string) (_ Note, read bool) {
	marked := func(kind string) bool { return slices.Contains(marks, mark(kind, n.Text)) }
	switch {
	case n.Text == "":
		return n, false
	case n.Kind == Guard:
		return Note{Kind: Message, Role: Asker, Sender: n.Sender, Text: n.Text}, marked(passedMark)
	case n.Role == Asker:
		// Having passed once counts, or a stranger could hide a message by sending it again to be rejected.
		return n, !marked(stoppedMark) || marked(passedMark)
	}
	return n, true
}
