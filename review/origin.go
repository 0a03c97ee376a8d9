package review

// Origin is the part of a thread that an entry came from. The worker stores it beside the entry, since the
// owner cannot read the threads. It is only shown: it is no part of the id, and is never admitted.
type Origin struct {
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Withheld names the rule for which the question and the answer were left out.
	Withheld string `json:"withheld,omitempty"`
	Proof    Proof  `json:"proof,omitempty"`
	// Evidence is the worker's record of the evaluations on which Proof rests.
	Evidence string `json:"evidence,omitempty"`
}

// Proof is what a thread's evaluations show of a fix.
type Proof string

// The proofs, the strongest first.
const (
	Proved      Proof = "proved"      // an evaluation failed, and the same question succeeded after a change
	Evaluated   Proof = "evaluated"   // the last evaluation succeeded, but no failure of it was seen
	Failing     Proof = "failing"     // the last evaluation failed
	Unevaluated Proof = "unevaluated" // nothing was evaluated
)
