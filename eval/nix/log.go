package nix

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strconv"
	"strings"

	"genie/internal/lazy"
)

// Limits on what a [Log] keeps. The trace of an endless recursion has 10,000 frames, in some 3 MiB.
const (
	maxLogLineBytes = 16 << 20
	maxWarnings     = 20
	maxContextShown = 6
	maxBuiltLines   = 25
)

// Position is a place in code, as Nix names it. File is [InArgument] for an expression on the command line.
type Position struct {
	File         string
	Line, Column int
}

// InArgument stands for the file of an expression that Nix was given as an argument.
const InArgument = "«string»"

// Frame is one step on the way to an error. One that only says what Nix was doing has no Position.
type Frame struct {
	Message string
	Position
}

// Error is what ended a run.
type Error struct {
	Frame
	Hint  string  // such as "Did you mean a?"
	Trace []Frame // the innermost first
}

// Log is a writer for the stderr of a Nix that runs with [Evaluation.Logged].
type Log struct {
	// Text gets what Nix would have shown a person, with an error's trace cut down to its context.
	Text io.Writer

	Error    Error    // the last one
	Warnings []string // those that the code itself gave, each once

	built   []string // the last lines of a builder, which Nix shows a person only if there is an error
	line    []byte
	tooLong bool
}

// logEntry is a line of Nix's log format internal-json, or a frame in one.
type logEntry struct {
	Action string            `json:"action"`
	Level  int               `json:"level"`
	Text   string            `json:"text"` // of an activity
	Type   int               `json:"type"`
	Fields []json.RawMessage `json:"fields"`
	Msg    string            `json:"msg"`
	RawMsg *string           `json:"raw_msg"`
	File   string            `json:"file"`
	Line   int               `json:"line"`
	Column int               `json:"column"`
	Trace  []logEntry        `json:"trace"`
}

// Nix's levels of verbosity.
const errorLevel, infoLevel = 0, 3

// builtLine is the type of a result that is a line of a builder's.
const builtLine = 101

// isSilent is true for Nix's account of its progress, of which a [Log] shows nothing.
func (e logEntry) isSilent() bool {
	switch e.Action {
	case "start":
		return e.Level > infoLevel || e.Text == ""
	case "result":
		return e.Type != builtLine
	}
	return e.Action != "msg"
}

func (l *Log) Write(p []byte) (int, error) {
	for part := range bytes.Lines(p) {
		l.tooLong = l.tooLong || len(l.line)+len(part) > maxLogLineBytes
		if !l.tooLong {
			l.line = append(l.line, part...)
		}
		if bytes.HasSuffix(part, []byte("\n")) {
			l.Flush()
		}
	}
	return len(p), nil
}

// Flush reads what is left of a line. It is for when the run has ended.
func (l *Log) Flush() {
	var entry logEntry
	data, isEntry := bytes.CutPrefix(l.line, []byte("@nix "))
	switch {
	case l.tooLong:
		l.say("(a message of more than " + strconv.Itoa(maxLogLineBytes>>20) + " MiB is left out)")
	case !isEntry || json.Unmarshal(data, &entry) != nil:
		_, _ = l.Text.Write(l.line) // from git, or from a Nix that crashed
	case entry.isSilent():
	case entry.Action == "start":
		l.say(plain(entry.Text) + "...")
	case entry.Action == "result" && len(entry.Fields) > 0:
		var line string
		_ = json.Unmarshal(entry.Fields[0], &line) // if it is no string, there is nothing to show
		l.built = append(l.built[max(0, len(l.built)-maxBuiltLines+1):], plain(line[:min(len(line), maxWordBytes)]))
	case entry.Action == "msg" && entry.Level == errorLevel && entry.RawMsg != nil:
		l.readError(entry)
	case entry.Action == "msg":
		l.readMessage(plain(entry.Msg))
	}
	l.line, l.tooLong = l.line[:0], false
}

func (l *Log) say(text string) { _, _ = io.WriteString(l.Text, text+"\n") }

// warningStarts are those of builtins.warn, and of lib.warn where Nix or lib is too old for that.
var warningStarts = []string{"evaluation warning: ", "trace: evaluation warning: ", "trace: warning: "}

func (l *Log) readMessage(text string) {
	l.say(text)
	for _, start := range warningStarts {
		warning, isWarning := strings.CutPrefix(text, start)
		if !isWarning || len(l.Warnings) == maxWarnings {
			continue
		}
		warning = strings.Join(strings.Fields(warning[:min(len(warning), maxWordBytes)]), " ")
		if !slices.Contains(l.Warnings, warning) {
			l.Warnings = append(l.Warnings, warning)
		}
	}
}

const (
	indent     = "\n       " // of all lines of an error but the first
	frameStart = "\n" + indent + "… "
)

func (l *Log) readError(entry logEntry) {
	l.Error = Error{Frame: entry.frame()}
	var context []string
	for _, traced := range entry.Trace {
		frame := traced.frame()
		l.Error.Trace = append(l.Error.Trace, frame)
		if frame.File == "" && strings.HasPrefix(frame.Message, "while ") && len(context) < maxContextShown {
			context = slices.Insert(context, 0, "… "+frame.Message)
		}
	}
	// The message has its place and source lines below it. The trace is above it or, before Nix 2.13, below.
	shown := plain(entry.Msg)
	firstLine, _, _ := strings.Cut(l.Error.Message, "\n")
	start := 0
	for _, gap := range []string{" ", indent, " " + indent} { // a message may start with a line break
		start = max(start, strings.LastIndex(shown, "error:"+gap+firstLine))
	}
	shown, _, _ = strings.Cut(shown[start:], frameStart)
	if i := strings.LastIndex(shown, indent+"Did you mean "); i >= 0 && !strings.Contains(l.Error.Message, "Did you") {
		l.Error.Hint = strings.TrimSpace(shown[i:])
	}
	if len(context) > 0 {
		shown = "error:" + indent + strings.Join(append(context, shown), "\n"+indent)
	}
	for _, line := range l.built {
		l.say("> " + line)
	}
	l.built = nil
	l.say(shown)
}

func (e logEntry) frame() Frame {
	var f Frame
	if e.RawMsg != nil {
		f.Message = strings.TrimSpace(plain(*e.RawMsg))
	}
	if e.Line <= 0 {
		return f
	}
	// A newer Nix ends the file with its line and column. An older one gives an argument's whole text.
	file := strings.TrimSuffix(e.File, ":"+strconv.Itoa(e.Line)+":"+strconv.Itoa(e.Column))
	if file == e.File && !strings.HasPrefix(file, "/") {
		file = InArgument
	}
	f.Position = Position{File: file, Line: e.Line, Column: e.Column}
	return f
}

var escapeSequence = lazy.Regexp("\x1b\\[[0-?]*[ -/]*[@-~]")

// plain takes out the colours, as Nix does when it writes to no terminal.
func plain(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapeSequence().ReplaceAllString(text, "")
}

// Without is the error with a text taken out of every message and file.
func (e Error) Without(text string) Error {
	if text == "" {
		return e
	}
	clean := func(f Frame) Frame {
		f.Message, f.File = strings.ReplaceAll(f.Message, text, ""), strings.ReplaceAll(f.File, text, "")
		return f
	}
	cleaned := Error{Frame: clean(e.Frame), Hint: e.Hint}
	for _, f := range e.Trace {
		cleaned.Trace = append(cleaned.Trace, clean(f))
	}
	return cleaned
}

// Words are the error's message and those of its frames, each on a line.
func (e Error) Words() string {
	var text strings.Builder
	text.WriteString(e.Message)
	for _, f := range e.Trace {
		text.WriteString("\n" + f.Message)
	}
	return text.String()
}
