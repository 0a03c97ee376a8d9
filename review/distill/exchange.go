package distill

import (
	"slices"
	"strings"

	"genie/review"
	"genie/threads"
)

// exchange is the part of a thread that one answer belongs to.
type exchange struct {
	asked       []string // the asker's messages before the answer
	errors      []string // the headline of the error that each of those pastes, or ""
	stopped     int      // how many more guard-in did not pass
	answer      string
	others      []string // the other replies, the latest first
	evaluations []threads.Event
	// later counts the evaluations after the asker spoke again, which may be of another problem.
	later int
}

// exchangeOf takes the accepted reply's exchange. If accepted is zero it takes the whole thread, and its last reply.
func exchangeOf(events []threads.Event, accepted int64) (x exchange) {
	var answered, movedOn bool
	for _, e := range events {
		e.Text = tidy(e.Text)
		switch {
		case e.Role == threads.Asker && answered:
			movedOn = true
		case e.Role == threads.Asker && e.Blocked:
			x.stopped++
		case e.Text == "": // a blocked reply is among these
		case e.Kind == threads.Evaluation && movedOn:
			x.later++
		case e.Kind == threads.Evaluation:
			x.evaluations = append(x.evaluations, e)
		case e.Kind != threads.Message:
		case e.Role == threads.Asker:
			// Root may have recorded a rewritten message beside its verdict.
			if !slices.Contains(x.asked, e.Text) {
				x.asked = append(x.asked, e.Text)
				x.errors = append(x.errors, lastError(e.Text).headline())
			}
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

// tidy is what a proposal makes of a text: it drops a terminal's colours, for one.
func tidy(text string) string {
	return strings.TrimSpace(review.Proposal{Problem: text}.Tidy().Problem)
}
