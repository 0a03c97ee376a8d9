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
	MaxReplayParts   = 16
	MaxReplaySingles = 32 // events of rejected parts that are reviewed one by one
)

// pieceBytes leaves room in a part for the line that says who spoke.
const pieceBytes = MaxTextBytes - 1024

// Replay screens an archived transcript, in parts as large as one review. It returns what
// may be read again, with each part's verdict. If any review gets no verdict it returns nothing.
func (g *Guard) Replay(ctx context.Context, archived []threads.Event) (passed []threads.Event, reviews []Review, err error) {
	spare := MaxReplaySingles
	for _, part := range slices.Backward(divide(archived)) {
		first, err := g.Review(ctx, threads.In, render(part...))
		last := first
		if err == nil && first.Verdict == threads.Reject && len(part) > 1 && spare > 0 {
			part = part[max(0, len(part)-spare):]
			spare -= len(part)
			part, last, err = g.salvage(ctx, part)
		}
		switch {
		case err != nil:
			return nil, nil, err
		case last.Verdict == threads.Allow:
			passed = slices.Concat(part, passed)
		case last.Verdict == threads.Rewrite:
			// Who said what is now only the guard's word, so all of it counts as the asker's.
			passed = slices.Insert(passed, 0, threads.Event{Time: part[0].Time, Note: threads.Note{Kind: threads.Message, Role: threads.Asker, Text: last.Text}})
		}
		reviews = slices.Insert(reviews, 0, first)
	}
	return passed, reviews, nil
}

// salvage keeps the events that pass alone, and has them reviewed together again, since an attack may span several.
func (g *Guard) salvage(ctx context.Context, part []threads.Event) (kept []threads.Event, together Review, err error) {
	for _, e := range part {
		r, err := g.Review(ctx, threads.In, render(e))
		if err != nil {
			return nil, r, err
		} else if r.Verdict == threads.Allow {
			kept = append(kept, e)
		}
	}
	if len(kept) == 0 || len(kept) == len(part) {
		return nil, Review{Verdict: threads.Reject}, nil
	}
	together, err = g.Review(ctx, threads.In, render(kept...))
	return kept, together, err
}

// render shows every field that [divide] keeps.
func render(events ...threads.Event) string {
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "[%s]\n%s\n\n", strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Role, e.Action, e.Sender)), " "), e.Text)
	}
	return text.String()
}

func divide(events []threads.Event) (parts [][]threads.Event) {
	var room int
	for _, e := range events {
		for rest := e.Text; rest != "" && e.Kind != threads.Guard; {
			n := min(len(rest), pieceBytes)
			for n < len(rest) && !utf8.RuneStart(rest[n]) {
				n--
			}
			piece := threads.Event{Time: e.Time, Note: threads.Note{Kind: e.Kind, Role: e.Role, Action: e.Action, Sender: e.Sender, Text: rest[:n]}}
			size := len(render(piece))
			if size > room {
				parts, room = append(parts, nil), MaxTextBytes
			}
			parts[len(parts)-1], room, rest = append(parts[len(parts)-1], piece), room-size, rest[n:]
		}
	}
	return slices.Delete(parts, 0, max(0, len(parts)-MaxReplayParts))
}
