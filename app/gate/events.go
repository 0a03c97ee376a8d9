package gate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"genie/internal/audit"
	"genie/review/screen"
)

// activity has the fields that name what a runtime does, in a request or in an item.
type activity struct {
	ID, CallID, TurnID, Type, Status string
	Tool, Server, Query, Path        string
	Command                          json.RawMessage // a string, or in the first protocol a list
	ExitCode                         *int
	Changes                          []struct{ Path string }
	Item                             *activity
}

var itemKinds = map[string]audit.Kind{
	"dynamicToolCall":     audit.ToolCall,
	"webSearch":           audit.WebSearch,
	"commandExecution":    audit.CommandExecution,
	"mcpToolCall":         audit.MCPToolCall,
	"fileChange":          audit.FileChange,
	"imageView":           audit.OtherTool,
	"imageGeneration":     audit.OtherTool,
	"collabAgentToolCall": audit.OtherTool,
}

// recordedMethods show the runtime at work, as requests for approval do too.
var recordedMethods = []string{"item/tool/call", "item/started", "item/completed", backendCommand}

// recordOf describes a message that shows the runtime at work. It takes no arguments of a tool, and no output.
func recordOf(m message, s *screen.Screen) (r audit.Record, ok bool) {
	_, asks := approvalOf(m.method)
	if !asks && !slices.Contains(recordedMethods, m.method) {
		return audit.Record{}, false
	}
	var a activity
	_ = json.Unmarshal(m.params, &a) // a field of another shape is left out, and the rest still tells
	switch {
	case asks:
		r = audit.Record{Kind: audit.RequestApproval, Subject: a.subject(), Outcome: "asked", Detail: m.method}
	case m.method == "item/tool/call":
		r = audit.Record{Kind: audit.ToolCall, Subject: a.Tool, Outcome: "started", Call: a.call(a.CallID)}
	case m.method == backendCommand:
		r = audit.Record{Kind: audit.CommandExecution, Subject: a.subject(), Outcome: "asked", Detail: "by the backend"}
	case a.Item != nil && itemKinds[a.Item.Type] != "":
		r = a.itemRecord(m.method)
	default:
		return audit.Record{}, false
	}
	r.Subject = screened(r.Subject, s)
	return r, true
}

// itemRecord describes the start or the end of a.Item.
func (a activity) itemRecord(method string) audit.Record {
	item := a.Item
	r := audit.Record{
		Kind:    itemKinds[item.Type],
		Subject: cmp.Or(item.subject(), item.Type),
		Outcome: "started",
		Call:    a.call(item.ID),
	}
	if method == "item/completed" {
		r.Outcome = cmp.Or(item.Status, "completed")
	}
	if item.ExitCode != nil {
		r.Detail = fmt.Sprint("exit ", *item.ExitCode)
	}
	return r
}

// maxScreened is in characters. It is more than a record keeps, so that a secret at the cut is seen whole.
const maxScreened = 4 * audit.MaxField

// screened returns the start of a subject, or a placeholder if that may hold a secret.
func screened(subject string, s *screen.Screen) string {
	subject = fmt.Sprintf("%.*s", maxScreened, subject)
	found, err := s.Scan(subject)
	// What a failed scan did find still names the rule.
	for _, f := range found {
		if f.Rule != screen.HiddenCharacter {
			return "[withheld: " + f.Rule + "]"
		}
	}
	if err != nil {
		return "[withheld]"
	}
	return subject
}

func (a activity) call(id string) string {
	if id == "" {
		return ""
	}
	return a.TurnID + "/" + id
}

func (a activity) subject() string {
	words := a.commandWords()
	for _, change := range a.Changes {
		words = append(words, change.Path)
	}
	words = append(words, a.Server, a.Tool, a.Query, a.Path)
	words = slices.DeleteFunc(words, func(w string) bool { return w == "" })
	return strings.Join(words, " ")
}

func (a activity) commandWords() []string {
	var line string
	if err := json.Unmarshal(a.Command, &line); err == nil {
		return []string{line}
	}
	var words []string
	_ = json.Unmarshal(a.Command, &words) // or there is no command
	return words
}
