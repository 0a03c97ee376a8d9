package guard

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"genie/internal/threads"
)

// MaxReplayParts bounds the reviews that one message can cause. The newest parts are the ones kept.
const MaxReplayParts = 16

// pieceBytes leaves room in a part for the line that says who spoke.
const pieceBytes = MaxTextBytes - 1024

// Replay screens an archived transcript, in parts as large as one review. It returns what
// may be read again, with each part's verdict. If any part gets no verdict it returns nothing.
func (g *Guard) Replay(ctx context.Context, archived []threads.Event) (passed []threads.Event, reviews []Review, err error) {
	for _, part := range divide(archived) {
		r, err := g.Review(ctx, threads.In, render(part...))
		if err != nil {
			return nil, nil, err
		}
		switch r.Verdict {
		case threads.Allow:
			passed = append(passed, part...)
		case threads.Rewrite:
			// Who said what is now only the guard's word, so all of it counts as the asker's.
			passed = append(passed, threads.Event{Time: part[0].Time, Note: threads.Note{Kind: threads.Message, Role: threads.Asker, Text: r.Text}})
		default:
		}
		reviews = append(reviews, r)
	}
	return passed, reviews, nil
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
