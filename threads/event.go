package threads

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"genie/internal/fault"
	"genie/internal/threadid"
)

// Kind is what an event is.
type Kind string

// The kinds. Root records the first four; the worker records evaluations.
const (
	Message    Kind = "message"
	Guard      Kind = "guard"
	Escalation Kind = "escalation"
	Broker     Kind = "broker"
	Evaluation Kind = "evaluation"
)

// Role is who wrote a message.
type Role string

// The roles.
const (
	Asker  Role = "asker"
	Genie  Role = "genie"
	Expert Role = "expert"
)

// Verdict is a guard's.
type Verdict string

// The verdicts. Unavailable means that the guard gave none, so the text went no further.
const (
	Allow       Verdict = "allow"
	Rewrite     Verdict = "rewrite"
	Reject      Verdict = "reject"
	Block       Verdict = "block"
	Unavailable Verdict = "unavailable"
)

// Direction is which guard.
type Direction string

// The directions.
const (
	In  Direction = "in"
	Out Direction = "out"
)

// Action is what the broker publishes.
type Action string

// The actions.
const (
	Gist        Action = "gist"
	PullRequest Action = "pull_request"
)

// Limits on a transcript.
const (
	MaxTextBytes       = 256 << 10
	MaxEvents          = 5000
	MaxTranscriptBytes = 16 << 20
	maxLabelBytes      = 64
)

// Note is what a caller says of an event.
type Note struct {
	Kind Kind `json:"kind"`
	// ID makes a retry safe: a second event of the kind with the same one is not recorded.
	ID   string `json:"id,omitempty"`
	Text string `json:"text,omitempty"`

	Role       Role   `json:"role,omitempty"`
	Sender     string `json:"sender,omitempty"`
	SenderTier Tier   `json:"sender_tier,omitempty"`
	// ExpertTier labels an expert's reply. It is all that is kept of a blocked one.
	ExpertTier string `json:"expert_tier,omitempty"`
	Blocked    bool   `json:"blocked,omitempty"`

	Direction Direction `json:"direction,omitempty"`
	Verdict   Verdict   `json:"verdict,omitempty"`
	Reason    string    `json:"reason,omitempty"`
	Action    Action    `json:"action,omitempty"`
}

// Event is one line of a transcript.
type Event struct {
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	// Replayed events are from before the thread was last collected.
	Replayed bool `json:"replayed,omitempty"`
	Note
}

var label = regexp.MustCompile(`^[\w.-]*$`)

// Check refuses a note that could not be recorded in that thread.
func (n Note) Check(thread string) error { return cmp.Or(threadid.Check(thread), n.check()) }

func (n Note) check() error {
	verdicts := map[Direction][]Verdict{In: {Allow, Rewrite, Reject, Unavailable}, Out: {Allow, Block, Unavailable}}
	var err error
	switch {
	case len(n.Text) > MaxTextBytes:
		err = fmt.Errorf("the text is longer than %d KiB; send it in parts", MaxTextBytes>>10)
	case len(n.ID) > threadid.MaxBytes || len(n.Sender) > threadid.MaxBytes:
		err = fmt.Errorf("id and sender may have at most %d bytes", threadid.MaxBytes)
	case len(n.ExpertTier) > maxLabelBytes || len(n.Reason) > maxLabelBytes || !label.MatchString(n.ExpertTier+n.Reason):
		err = fmt.Errorf(`expert_tier and reason must be labels of at most %d letters and digits, such as "tier2"`, maxLabelBytes)
	case !slices.Contains([]Kind{Message, Guard, Escalation, Broker, Evaluation}, n.Kind):
		err = errors.New(`kind must be "message", "guard", "escalation" or "broker"`)
	case n.Kind == Message && !slices.Contains([]Role{Asker, Genie, Expert}, n.Role):
		err = errors.New(`role must be "asker", "genie" or "expert"`)
	case n.Kind == Guard && !slices.Contains(verdicts[n.Direction], n.Verdict):
		err = errors.New(`a guard's event needs the direction "in" with allow, rewrite, reject or unavailable, or "out" with allow, block or unavailable`)
	case n.Kind == Broker && n.Action != Gist && n.Action != PullRequest:
		err = errors.New(`action must be "gist" or "pull_request"`)
	case n.Kind != Message && n.Role != "" || n.Kind != Guard && (n.Direction != "" || n.Verdict != "") || n.Kind != Broker && n.Action != "":
		err = errors.New("role is for messages, direction and verdict for guards, and action for the broker")
	case n.Text == "" && !n.Blocked && (n.Kind == Message || n.Kind == Escalation):
		err = errors.New("the text is empty")
	default:
		err = n.SenderTier.Check()
	}
	return fault.BadRequest.Wrap(err)
}

// blocks reports whether the note is about text that must not be kept.
func (n Note) blocks() bool { return n.Blocked || n.Verdict == Block }

// key is the id within its kind, since root may give a message and its verdict the same one.
func (n Note) key() string {
	if n.ID == "" {
		return ""
	}
	return fmt.Sprint(n.Kind, " ", n.Direction, " ", n.ID)
}

// tier is the note's effect on its thread. An asker is public unless root says otherwise.
func (n Note) tier() Tier {
	if n.SenderTier == Public || n.SenderTier == "" && (n.Role == Asker || n.Direction == In) {
		return Public
	}
	return Trusted
}
