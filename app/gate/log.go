package gate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"

	"genie/internal/audit"
	"genie/review/screen"
)

// MaxLogRecords limits what is taken from one log.
const MaxLogRecords = 200_000

// ReadLog finds the same records in a log of an app-server's JSON-RPC, with one message on
// a line. A message may follow a time and other words, or be a field of a log entry.
func ReadLog(log io.Reader, s *screen.Screen) (records []audit.Record, err error) {
	var messages int
	err = eachLine(log, func(line []byte) error {
		m, stamp := readLogLine(line)
		if m.method == "" {
			return nil // logs have other lines too
		}
		messages++
		if r, ok := recordOf(m, s); ok {
			r.Format = audit.Format
			r.Time = timeIn(stamp)
			records = append(records, r)
		}
		if len(records) > MaxLogRecords {
			return fmt.Errorf("it has more than %d events; give it in parts", MaxLogRecords)
		}
		return nil
	})
	if err != nil {
		return records, err
	}
	if messages == 0 {
		// Not "no events", which would read as a clean run.
		return nil, errors.New(
			"it has no JSON-RPC message; give what the app-server wrote on stdout, one message on a line")
	}
	return records, nil
}

// readLogLine returns a line's message, which has no method if there is none, and the text that may hold its time.
func readLogLine(line []byte) (m message, stamp string) {
	start := max(bytes.IndexByte(line, '{'), 0)
	m, err := readMessage(line[start:])
	if err != nil {
		return message{}, ""
	}
	stamp = string(line[:start])
	if m.method != "" {
		return m, stamp
	}
	entry := m.rest
	_ = json.Unmarshal(takeFirst(entry, "time", "timestamp", "ts"), &stamp) // not every log has one
	return messageIn(entry), stamp
}

var logTime = regexp.MustCompile(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:\.\d+)?)(Z|[+-]\d\d:\d\d)?`)

// timeIn finds a time in text, or gives zero. One with no zone is local.
func timeIn(text string) time.Time {
	found := logTime.FindStringSubmatch(text)
	if found == nil {
		return time.Time{}
	}
	date, clock, zone := found[1], found[2], found[3]
	layout := time.DateTime
	if zone != "" {
		layout += "Z07:00"
	}
	t, _ := time.ParseInLocation(layout, date+" "+clock+zone, time.Local)
	return t
}

// takeFirst takes the first of the keys that o has.
func takeFirst(o object, keys ...string) json.RawMessage {
	for _, key := range keys {
		if value := o.Take(key); value != nil {
			return value
		}
	}
	return nil
}

// messageIn finds the message among a log entry's fields, as an object or as a string.
func messageIn(entry object) message {
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		value := entry[key]
		var text string
		if err := json.Unmarshal(value, &text); err == nil {
			value = []byte(text)
		}
		if m, err := readMessage(value); err == nil && m.method != "" && key != "result" {
			return m
		}
	}
	return message{}
}
