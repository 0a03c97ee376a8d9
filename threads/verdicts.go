package threads

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"genie/quotas/statedb"
)

// Passed is [Store.Transcript] with the asker's messages as guard-in passed them on.
// One that it stopped is blocked and has no text, and the verdict that rewrote one is a message.
func (s *Store) Passed(ctx context.Context, id string) (Transcript, error) {
	t, err := s.Transcript(ctx, id)
	if err != nil {
		return Transcript{}, err
	}
	db, err := s.reader()
	if err != nil {
		return Transcript{}, err
	}
	marks, err := statedb.Column[string](ctx, db, "SELECT hash FROM blocked WHERE thread = ?", id)
	if err != nil {
		return Transcript{}, err
	}
	verdicts := verdictsOn(t.Events)
	for i, e := range t.Events {
		if e.Role != Asker && e.Verdict != Rewrite {
			continue
		}
		message, read := asRead(e.Note, marks)
		rejected := verdicts[e.Seq] == Reject && !slices.Contains(marks, mark(passedMark, e.Text))
		switch {
		case read && !rejected:
			t.Events[i].Note = message
		case e.Role == Asker:
			t.Events[i].Text, t.Events[i].Blocked = "", true
		}
	}
	return t, nil
}

// verdictsOn gives guard-in's verdict on each of the asker's messages that has one, by the message's Seq.
// It is for the verdicts that left no mark: those that root recorded itself, and those of an earlier release.
//
// A verdict is about the message with its id or its text. With neither it is about the messages just before it that
// have none yet, or else the next one, since root may record a message before or after it has it reviewed.
func verdictsOn(events []Event) map[int64]Verdict {
	byID, byText := map[string]Verdict{}, map[string]Verdict{}
	isMessage := map[string]bool{} // by id
	for _, e := range events {
		switch {
		case e.Role == Asker && e.ID != "":
			isMessage[e.ID] = true
		case e.judges():
			byID[e.ID] = e.Verdict
			byText[strings.Trim(e.Text, blank)] = e.Verdict
		}
	}
	delete(byID, "")
	delete(byText, "")

	verdicts := map[int64]Verdict{}
	var unjudged []int64
	var early Verdict // of a message that has not come yet
	for _, e := range events {
		named := cmp.Or(byID[e.ID], byText[strings.Trim(e.Text, blank)])
		switch {
		case e.Role == Asker && named != "":
			verdicts[e.Seq] = named
		case e.Role == Asker && early != "":
			verdicts[e.Seq], early = early, ""
		case e.Role == Asker:
			unjudged = append(unjudged, e.Seq)
		case e.Kind != Guard:
			unjudged, early = nil, ""
		case !e.judges() || e.Text != "" || isMessage[e.ID]:
		case len(unjudged) == 0:
			early = e.Verdict
		case e.Verdict == Allow:
			verdicts[unjudged[0]], unjudged = Allow, unjudged[1:]
		default: // it may be about any of them
			for _, seq := range unjudged {
				verdicts[seq] = e.Verdict
			}
			unjudged = nil
		}
	}
	return verdicts
}

// judges reports whether the note is a verdict that guard-in gave.
func (n Note) judges() bool { return n.Direction == In && n.Verdict != Unavailable }
