package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"genie/threads"
)

// These bound the reviews that one message can cause. The newest text is what is kept.
const (
	maxReplayParts   = 16
	maxReplaySingles = 32 // events of rejected parts that are reviewed one by one
)

// pieceBytes leaves room in a part for the line that says who spoke.
const pieceBytes = maxTextBytes - 1024

// Replay screens an archived transcript, in parts as large as one review, of which it takes the newest 16. It
// returns what may be read again, with each part's verdict. If any review gets no verdict it returns nothing.
func (g *Guard) Replay(ctx context.Context, archived []threads.Event) ([]threads.Event, []Review, error) {
	var passed []threads.Event
	var reviews []Review
	singlesLeft := maxReplaySingles
	for _, part := range slices.Backward(divide(archived)) {
		r, err := g.Review(ctx, threads.In, render(part...))
		if err != nil {
			return nil, nil, err
		}
		reviews = slices.Insert(reviews, 0, r)
		if r.Verdict == threads.Reject && len(part) > 1 && singlesLeft > 0 {
			newest := part[max(0, len(part)-singlesLeft):]
			singlesLeft -= len(newest)
			part, r, err = g.salvage(ctx, newest)
			if err != nil {
				return nil, nil, err
			}
		}
		passed = slices.Concat(readable(part, r), passed)
	}
	return passed, reviews, nil
}

// readable returns what a review leaves of a part.
func readable(part []threads.Event, r Review) []threads.Event {
	switch r.Verdict {
	case threads.Allow:
		return part
	case threads.Rewrite:
		// Who said what is now only the guard's word, so all of it counts as the asker's.
		note := threads.Note{Kind: threads.Message, Role: threads.Asker, Text: r.Text}
		return []threads.Event{{Time: part[0].Time, Note: note}}
	default:
		return nil
	}
}

// salvage keeps the events that pass alone, and has them reviewed together again, since an attack may span several.
func (g *Guard) salvage(ctx context.Context, part []threads.Event) (kept []threads.Event, together Review, err error) {
	for _, e := range part {
		r, err := g.Review(ctx, threads.In, render(e))
		if err != nil {
			return nil, r, err
		}
		if r.Verdict == threads.Allow {
			kept = append(kept, e)
		}
	}
	if len(kept) == 0 || len(kept) == len(part) {
		return nil, Review{Verdict: threads.Reject}, nil
	}
	together, err = g.Review(ctx, threads.In, render(kept...))
	return kept, together, err
}

// render shows every field that [pieces] keeps.
func render(events ...threads.Event) string {
	var text strings.Builder
	for _, e := range events {
		heading := strings.Fields(fmt.Sprintln(e.Kind, e.Role, e.Action, e.Sender))
		fmt.Fprintf(&text, "[%s]\n%s\n\n", strings.Join(heading, " "), e.Text)
	}
	return text.String()
}

// divide packs events into parts that each fit one review, and returns the newest parts.
func divide(events []threads.Event) (parts [][]threads.Event) {
	var room int
	for _, e := range events {
		if e.Kind == threads.Guard {
			continue
		}
		for _, piece := range pieces(e) {
			size := len(render(piece))
			if size > room {
				parts = append(parts, nil)
				room = maxTextBytes
			}
			last := len(parts) - 1
			parts[last] = append(parts[last], piece)
			room -= size
		}
	}
	return slices.Delete(parts, 0, max(0, len(parts)-maxReplayParts))
}

// pieces cuts an event's text between characters, into events that each fit a part. No text gives none.
func pieces(e threads.Event) (cut []threads.Event) {
	for rest := e.Text; rest != ""; {
		n := min(len(rest), pieceBytes)
		for n < len(rest) && !utf8.RuneStart(rest[n]) {
			n--
		}
		note := threads.Note{Kind: e.Kind, Role: e.Role, Action: e.Action, Sender: e.Sender, Text: rest[:n]}
		cut = append(cut, threads.Event{Time: e.Time, Note: note})
		rest = rest[n:]
	}
	return cut
}
