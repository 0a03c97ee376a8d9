package guard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/internal/threadid"
	"genie/threads"
)

const (
	// maxTextBytes is Matrix's limit on an event.
	maxTextBytes = 64 << 10
	// MaxHistory is how many of the messages before a text the model is shown.
	MaxHistory = 20
	// maxQuestions is how many of the asker's messages stand for a question that is not given.
	maxQuestions = 4
)

// Source is where a text for guard-in is from.
type Source string

// The sources.
const (
	FromMessage Source = "message"
	FromEval    Source = "eval" // or from a stranger's files
	FromWeb     Source = "web"
)

// Request is a text to review, and what helps to judge it.
type Request struct {
	Direction threads.Direction
	Text      string // at most 64 KiB

	// These are for guard-in.
	Source  Source // FromMessage if empty
	Sender  string
	History []Message // the oldest first

	// Question is for guard-out: what the draft answers.
	Question string
}

// Message is one that came before a text.
type Message struct {
	Text   string       `json:"text"   toml:"text"`
	Role   threads.Role `json:"role"   toml:"role"` // the asker if empty
	Sender string       `json:"sender" toml:"sender"`
	// Tier is not shown to the model, since a trusted person can paste a stranger's text.
	Tier threads.Tier `json:"tier" toml:"tier"`
}

// UnmarshalJSON also takes a string, as a message of the asker's.
func (m *Message) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &m.Text) == nil {
		return nil
	}
	type plain Message // which lacks this method
	if err := textfile.ReadJSON(bytes.NewReader(data), int64(len(data)), (*plain)(m)); err != nil {
		return fmt.Errorf("a message of history is a string, or has text, role, sender and tier: %w", err)
	}
	return nil
}

// Check refuses a request that could not be reviewed.
func (r Request) Check() error {
	return fault.BadRequest.Wrap(cmp.Or(r.checkFields(), r.checkHistory()))
}

func (r Request) checkFields() error {
	_, knownSource := origins[cmp.Or(r.Source, FromMessage)]
	switch {
	case r.Direction != threads.In && r.Direction != threads.Out:
		return fmt.Errorf("the direction is %.40q; give threads.In or threads.Out", r.Direction)
	case len(r.Text) > maxTextBytes:
		return fmt.Errorf("the text: %w; have it reviewed in parts", &textfile.TooLargeError{Limit: maxTextBytes})
	case strings.TrimSpace(r.Text) == "":
		return errors.New("the text is empty")
	case !knownSource:
		return fmt.Errorf(`the source is %.40q; it must be "message", "eval" or "web"`, r.Source)
	case len(r.Sender) > threadid.MaxBytes:
		return fmt.Errorf("the sender may have at most %d bytes", threadid.MaxBytes)
	case r.Direction == threads.In && r.Question != "":
		return errors.New("question is for guard-out; give guard-in the history")
	case r.Direction == threads.Out && (len(r.History) > 0 || cmp.Or(r.Source, FromMessage) != FromMessage):
		return errors.New("source and history are for guard-in; give guard-out the question")
	}
	return nil
}

func (r Request) checkHistory() error {
	for i, m := range r.History {
		err := m.Tier.Check()
		if !slices.Contains([]threads.Role{"", threads.Asker, threads.Genie, threads.Expert}, m.Role) {
			err = errors.New(`role must be "asker", "genie" or "expert"`)
		} else if len(m.Sender) > threadid.MaxBytes {
			err = fmt.Errorf("the sender may have at most %d bytes", threadid.MaxBytes)
		}
		if err != nil {
			return fmt.Errorf("message %d of history: %w", i+1, err)
		}
	}
	return nil
}

// After returns the request with the history, or the question, that a thread's latest messages give it.
func (r Request) After(recent []threads.Note) Request {
	var history []Message
	var asked []string
	for _, n := range recent {
		// Root may have recorded the text before it called the guard.
		if strings.TrimSpace(n.Text) == strings.TrimSpace(r.Text) {
			continue
		}
		history = append(history, Message{Text: n.Text, Role: n.Role, Sender: n.Sender})
		if n.Role == threads.Asker {
			asked = append(asked, n.Text)
		}
	}
	if r.Direction == threads.In {
		r.History = history
	} else {
		r.Question = strings.Join(asked[max(0, len(asked)-maxQuestions):], "\n\n")
	}
	return r
}
