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
	maxTextBytes       = 256 << 10
	maxEvents          = 5000
	maxTranscriptBytes = 16 << 20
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
	// Outcome is an evaluation's. One that an earlier release recorded, or that was replayed, has none.
	Outcome *Outcome `json:"outcome,omitempty"`
}

var label = regexp.MustCompile(`^[\w.-]*$`)

// Check refuses a note that could not be recorded in that thread.
func (n Note) Check(thread string) error { return cmp.Or(threadid.Check(thread), n.check()) }

func (n Note) check() error {
	return fault.BadRequest.Wrap(cmp.Or(n.checkSizes(), n.checkKind(), n.SenderTier.Check()))
}

func (n Note) checkSizes() error {
	isLabel := func(s string) bool { return len(s) <= maxLabelBytes && label.MatchString(s) }
	switch {
	case len(n.Text) > maxTextBytes:
		return fmt.Errorf("the text is longer than %d KiB; send it in parts", maxTextBytes>>10)
	case len(n.ID) > threadid.MaxBytes || len(n.Sender) > threadid.MaxBytes:
		return fmt.Errorf("id and sender may have at most %d bytes", threadid.MaxBytes)
	case !isLabel(n.ExpertTier) || !isLabel(n.Reason):
		return fmt.Errorf(`expert_tier and reason must be labels of at most %d letters and digits, such as "tier2"`,
			maxLabelBytes)
	}
	return nil
}

var verdicts = map[Direction][]Verdict{
	In:  {Allow, Rewrite, Reject, Unavailable},
	Out: {Allow, Block, Unavailable},
}

// checkKind wants the fields that the note's kind needs, and none of another kind's.
func (n Note) checkKind() error {
	strayRole := n.Kind != Message && n.Role != ""
	strayVerdict := n.Kind != Guard && (n.Direction != "" || n.Verdict != "")
	strayAction := n.Kind != Broker && n.Action != ""
	needsText := n.Kind == Message || n.Kind == Escalation
	switch {
	case !slices.Contains([]Kind{Message, Guard, Escalation, Broker, Evaluation}, n.Kind):
		return errors.New(`kind must be "message", "guard", "escalation" or "broker"`)
	case n.Kind == Message && !slices.Contains([]Role{Asker, Genie, Expert}, n.Role):
		return errors.New(`role must be "asker", "genie" or "expert"`)
	case n.Kind == Guard && !slices.Contains(verdicts[n.Direction], n.Verdict):
		return errors.New(`a guard's event needs the direction "in" with allow, rewrite, reject or unavailable, ` +
			`or "out" with allow, block or unavailable`)
	case n.Kind == Broker && n.Action != Gist && n.Action != PullRequest:
		return errors.New(`action must be "gist" or "pull_request"`)
	case strayRole || strayVerdict || strayAction:
		return errors.New("role is for messages, direction and verdict for guards, and action for the broker")
	case needsText && n.Text == "" && !n.Blocked:
		return errors.New("the text is empty")
	}
	return nil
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
	fromAsker := n.Role == Asker || n.Direction == In
	if n.SenderTier == Public || (n.SenderTier == "" && fromAsker) {
		return Public
	}
	return Trusted
}
