package distill

import (
	"fmt"
	"strings"

	"genie/review"
	"genie/threads"
)

// Origin is what the owner is shown beside a proposal that names a thread: the accepted answer's
// exchange or, if the thread does not stand accepted, all that was asked and the last reply.
// The transcript must be from [threads.Store.Passed].
func Origin(t threads.Transcript) review.Origin {
	if t.Thread.Reason == threads.Accepted {
		return exchangeOf(t.Events, t.Thread.Answer).origin()
	}
	return exchangeOf(t.Events, 0).origin()
}

func (x exchange) origin() review.Origin {
	o := review.Origin{Question: strings.Join(x.asked, "\n\n"), Answer: x.answer}
	if x.stopped > 0 {
		// It goes first, where no cut can take it.
		o.Question = fmt.Sprintf("[Left out: %d that guard-in did not pass.]\n\n%s", x.stopped, o.Question)
	}
	o.Proof, o.Evidence = x.proof()
	return o
}
