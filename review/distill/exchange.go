package distill

import (
	"regexp"
	"slices"
	"strings"

	"genie/threads"
)

// exchange is the part of a thread that one answer belongs to.
type exchange struct {
	asked       []string // the asker's messages before the answer
	rejected    int      // how many more guard-in rejected
	rewritten   bool     // guard-in passed one of them only in its own words
	answer      string
	others      []string // the other replies, the latest first
	evaluations []threads.Event
	// later counts the evaluations after the asker spoke again, which may be of another problem.
	later int
}

// exchangeOf takes the accepted reply's exchange. If accepted is zero it takes the whole thread, and its last reply.
func exchangeOf(events []threads.Event, accepted int64) (x exchange) {
	verdicts := threads.VerdictsOn(events)
	var answered, movedOn bool
	for _, e := range events {
		e.Text = withoutColours(e.Text)
		switch {
		case e.Text == "": // a blocked reply is among these
		case e.Kind == threads.Evaluation && movedOn:
			x.later++
		case e.Kind == threads.Evaluation:
			x.evaluations = append(x.evaluations, e)
		case e.Kind != threads.Message:
		case e.Role == threads.Asker && answered:
			movedOn = true
		case e.Role == threads.Asker && verdicts[e.Seq] == threads.Reject:
			x.rejected++
		case e.Role == threads.Asker:
			x.asked = append(x.asked, e.Text)
			x.rewritten = x.rewritten || verdicts[e.Seq] == threads.Rewrite
		case e.Seq != accepted:
			x.others = append(x.others, e.Text)
		default:
			x.answer = e.Text
		}
		// By its number, since the answer's text may have been erased.
		answered = answered || e.Seq == accepted
	}
	slices.Reverse(x.others)
	if accepted == 0 && len(x.others) > 0 {
		x.answer, x.others = x.others[0], x.others[1:]
	}
	return x
}

var colour = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)

func withoutColours(text string) string {
	return strings.TrimSpace(strings.ReplaceAll(colour.ReplaceAllString(text, ""), "\r\n", "\n"))
}
