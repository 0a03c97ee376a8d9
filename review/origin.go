package review

import (
	"strings"

	"genie/internal/excerpt"
	"genie/review/screen"
)

// Origin is the part of a thread that an entry came from. The worker stores it beside the entry, since the
// owner cannot read the threads. It is only shown: it is no part of the id, and is never admitted.
type Origin struct {
	Question string `json:"question,omitempty"`
	Answer   string `json:"answer,omitempty"`
	// Withheld names the rule for which the question and the answer were left out.
	Withheld string `json:"withheld,omitempty"`
	Proof    Proof  `json:"proof,omitempty"`
	// Evidence is the worker's record of the evaluations on which Proof rests. It may have several lines.
	Evidence string `json:"evidence,omitempty"`
}

// Proof is what a thread's evaluations show of a fix.
type Proof string

// The proofs, the strongest first.
const (
	Proved      Proof = "proved"      // an evaluation failed, and the same question succeeded after a change
	Evaluated   Proof = "evaluated"   // the last evaluation succeeded, but no change was seen to mend a failure
	Failing     Proof = "failing"     // the last evaluation failed
	Unevaluated Proof = "unevaluated" // nothing was evaluated
	Unknown     Proof = "unknown"     // the thread or its outcomes are not on record; Evidence says which
)

// With every byte escaped these take 156 KiB, which a queue's file has to spare beside the largest proposal.
const (
	maxQuestionBytes = 8 << 10
	maxAnswerBytes   = 16 << 10
	maxEvidenceBytes = 2 << 10
)

// fit returns what may be stored of an origin: a bounded start of each text, and none that has a secret.
func (o Origin) fit(s *screen.Screen) (Origin, error) {
	fitted := Origin{Proof: o.Proof, Evidence: excerpt.Start(o.Evidence, maxEvidenceBytes)}
	rule, err := ruleBroken(s, pastCut(o.Evidence, maxEvidenceBytes))
	if err != nil {
		return Origin{}, err
	}
	if rule != "" {
		fitted.Evidence = "The record is withheld, for the rule " + rule + "."
	}
	fitted.Withheld, err = ruleBroken(s, pastCut(o.Question, maxQuestionBytes), pastCut(o.Answer, maxAnswerBytes))
	if err != nil {
		return Origin{}, err
	}
	if fitted.Withheld == "" {
		fitted.Question = excerpt.Start(o.Question, maxQuestionBytes)
		fitted.Answer = excerpt.Start(o.Answer, maxAnswerBytes)
	}
	return fitted, nil
}

// pastCut is more than is kept of a text, so that a secret which the cut divides is screened whole.
func pastCut(text string, kept int) string {
	const longestSecret = 4 << 10
	return excerpt.Start(text, kept+longestSecret)
}

// ruleBroken passes what is only doubtful, as in an entry, and hidden characters, which are spelled out for the owner.
func ruleBroken(s *screen.Screen, texts ...string) (string, error) {
	text := strings.TrimSpace(strings.Join(texts, "\n"))
	if text == "" {
		return "", nil
	}
	found, err := s.Weigh(text)
	if err != nil {
		return "", err
	}
	for _, f := range found.Refusals {
		if f.Rule != screen.HiddenCharacter {
			return f.Rule, nil
		}
	}
	return "", nil
}
