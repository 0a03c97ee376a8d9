package distill

import (
	"encoding/json"
	"fmt"

	"genie/review"
	"genie/threads"
)

// Fate is what became of an accepted answer's summary. It holds none of the summary's text.
type Fate struct {
	Status review.Status `json:"status"`
	// ID is the entry's, once it has been queued.
	ID       string          `json:"id,omitempty"`
	Refusals review.Refusals `json:"refusals,omitempty"`
	// Reason is why it waits, or was skipped.
	Reason Reason `json:"reason,omitempty"`
}

// The statuses that a summary may have besides an entry's.
const (
	Waiting review.Status = "waiting"
	Skipped review.Status = "skipped"
	Unknown review.Status = "unknown" // no record was kept, or the queue has lost the entry
)

// Reason is why a summary is not in the queue.
type Reason string

// The reasons.
const (
	NoQuestion Reason = "no_question"
	NoAnswer   Reason = "no_answer"
	Invalid    Reason = "invalid"
	QueueFull  Reason = "queue_full"
	ModelDown  Reason = "model_down"
	Failed     Reason = "error"
)

// FateOf is nil for a thread with no accepted answer. Once the owner has decided, the status is the decision's.
func FateOf(t threads.Thread, q review.Queue) (*Fate, error) {
	var f Fate
	switch {
	case t.Fate != "":
		if err := json.Unmarshal([]byte(t.Fate), &f); err != nil {
			return nil, fmt.Errorf("the record of the summary of %s: %w", t.ID, err)
		}
	case t.Undistilled():
		f.Status = Waiting
	case t.Answer != 0:
		f.Status = Unknown
	case t.Reason == threads.Accepted:
		f = Fate{Status: Skipped, Reason: NoAnswer}
	default:
		return nil, nil
	}
	if f.Status == review.Pending {
		f.Status = statusIn(q, f.ID)
	}
	return &f, nil
}

// statusIn follows an entry through the owner's edits.
func statusIn(q review.Queue, id string) review.Status {
	// A queue that cannot be read is no reason to fail a listing of the threads.
	d, err := q.LastVersion(id)
	if err != nil || d.Status == "" {
		return Unknown
	}
	return d.Status
}

func (f Fate) stored() string {
	data, _ := json.Marshal(f) // strings and numbers cannot fail to marshal
	return string(data)
}
