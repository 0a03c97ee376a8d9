package gate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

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
	"dynamicToolCall": audit.ToolCall, "webSearch": audit.WebSearch, "commandExecution": audit.CommandExecution,
	"mcpToolCall": audit.MCPToolCall, "fileChange": audit.FileChange,
	"imageView": audit.OtherTool, "imageGeneration": audit.OtherTool, "collabAgentToolCall": audit.OtherTool,
}

// recordOf describes a message that shows the runtime at work. It takes no arguments of a tool, and no output.
func recordOf(m message, s *screen.Screen) (r audit.Record, ok bool) {
	_, asks := approvalOf(m.method)
	if !asks && !slices.Contains([]string{"item/tool/call", "item/started", "item/completed", backendCommand}, m.method) {
		return r, false
	}
	var a activity
	_ = json.Unmarshal(m.params, &a) // a field of another shape is left out, and the rest still tells
	switch item := a.Item; {
	case asks:
		r = audit.Record{Kind: audit.RequestApproval, Subject: a.subject(), Outcome: "asked", Detail: m.method}
	case m.method == "item/tool/call":
		r = audit.Record{Kind: audit.ToolCall, Subject: a.Tool, Outcome: "started", Call: a.call(a.CallID)}
	case m.method == backendCommand:
		r = audit.Record{Kind: audit.CommandExecution, Subject: a.subject(), Outcome: "asked", Detail: "by the backend"}
	case item == nil || itemKinds[item.Type] == "":
		return r, false
	default:
		r = audit.Record{Kind: itemKinds[item.Type], Subject: cmp.Or(item.subject(), item.Type), Outcome: "started", Call: a.call(item.ID)}
		if m.method == "item/completed" {
			r.Outcome = cmp.Or(item.Status, "completed")
		}
		if item.ExitCode != nil {
			r.Detail = fmt.Sprint("exit ", *item.ExitCode)
		}
	}
	// More is screened than the record keeps, so that a secret at the cut is seen whole.
	r.Subject = fmt.Sprintf("%.*s", 4*audit.MaxField, r.Subject)
	found, err := s.Scan(r.Subject)
	if i := slices.IndexFunc(found, func(f screen.Finding) bool { return f.Rule != screen.HiddenCharacter }); i >= 0 {
		r.Subject = "[withheld: " + found[i].Rule + "]"
	} else if err != nil {
		r.Subject = "[withheld]"
	}
	return r, true
}

func (a activity) call(id string) string {
	if id == "" {
		return ""
	}
	return a.TurnID + "/" + id
}

func (a activity) subject() string {
	words := []string{""}
	if json.Unmarshal(a.Command, &words[0]) != nil {
		_ = json.Unmarshal(a.Command, &words) // or there is none
	}
	for _, change := range a.Changes {
		words = append(words, change.Path)
	}
	return strings.Join(slices.DeleteFunc(append(words, a.Server, a.Tool, a.Query, a.Path), func(w string) bool { return w == "" }), " ")
}

// MaxLogRecords limits what is taken from one log.
const MaxLogRecords = 200_000

// ReadLog finds the same records in a log of an app-server's JSON-RPC, with one message on
// a line. A message may follow a time and other words, or be a field of a log entry.
func ReadLog(log io.Reader, s *screen.Screen) (records []audit.Record, err error) {
	var messages int
	err = eachLine(log, func(line []byte) error {
		start := bytes.IndexByte(line, '{')
		m, err := readMessage(line[max(start, 0):])
		if err != nil {
			return nil //nolint:nilerr // logs have other lines too
		}
		stamp := string(line[:max(start, 0)])
		if m.method == "" {
			_ = json.Unmarshal(either(m.rest, "time", "timestamp", "ts"), &stamp) // not every log has one
			m = wrapped(m.rest)
		}
		if m.method != "" {
			messages++
		}
		if r, ok := recordOf(m, s); ok {
			r.Format, r.Time = audit.Format, timeIn(stamp)
			records = append(records, r)
		}
		if len(records) > MaxLogRecords {
			return fmt.Errorf("it has more than %d events; give it in parts", MaxLogRecords)
		}
		return nil
	})
	if err == nil && messages == 0 {
		// Not "no events", which would read as a clean run.
		err = errors.New("it has no JSON-RPC message; give what the app-server wrote on stdout, one message on a line")
	}
	return records, err
}

var logTime = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?`)

// timeIn finds a time in text, or gives zero. One with no zone is local.
func timeIn(text string) (t time.Time) {
	if found := logTime.FindStringSubmatch(text); found != nil {
		layout := time.DateTime
		if found[3] != "" {
			layout += "Z07:00"
		}
		t, _ = time.ParseInLocation(layout, found[1]+" "+found[2]+found[3], time.Local)
	}
	return t
}

func either(o object, keys ...string) json.RawMessage {
	for _, key := range keys {
		if value := o.Take(key); value != nil {
			return value
		}
	}
	return nil
}

// wrapped finds the message among a log entry's fields, as an object or as a string.
func wrapped(entry object) message {
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		value, text := entry[key], ""
		if json.Unmarshal(value, &text) == nil {
			value = []byte(text)
		}
		if m, err := readMessage(value); err == nil && m.method != "" && key != "result" {
			return m
		}
	}
	return message{}
}
