package distill

import (
	"fmt"
	"strings"

	"genie/review"
	"genie/threads"
)

// Origin is what the owner is shown beside a proposal that names a thread: the accepted answer's
// exchange or, if the thread does not stand accepted, all that was asked and the last reply.
func Origin(t threads.Transcript) review.Origin {
	if t.Thread.Reason == threads.Accepted {
		return exchangeOf(t.Events, t.Thread.Answer).origin()
	}
	return exchangeOf(t.Events, 0).origin()
}

func (x exchange) origin() review.Origin {
	// The notes go first, where no cut can take them.
	var notes []string
	if x.rejected > 0 {
		notes = append(notes, fmt.Sprintf("[Left out: %d that guard-in rejected.]", x.rejected))
	}
	if x.rewritten {
		notes = append(notes, "[guard-in rewrote some of this; it is here as root recorded it.]")
	}
	o := review.Origin{Question: strings.Join(append(notes, x.asked...), "\n\n"), Answer: x.answer}
	o.Proof, o.Evidence = x.proof()
	return o
}
