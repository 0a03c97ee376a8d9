// Package audit records what the worker did, one JSON line at a time.
//
// Any number of processes may append. The record is two files, of which the older
// is dropped when the newer is half the limit. Callers pass names and outcomes,
// never a message, an expression, a value or a credential; a runtime's commands and
// searches are screened for credentials first.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"genie/internal/fault"
)

// Kind is what a record is about.
type Kind string

// The kinds that the worker itself records.
const (
	Evaluation Kind = "evaluation"
	Egress     Kind = "egress"
	Fetch      Kind = "fetch"
	Eviction   Kind = "eviction"
	Proposal   Kind = "proposal"
	Thread     Kind = "thread"
	Guard      Kind = "guard"
	Run        Kind = "run" // of exec or gate
)

// The kinds that tell what a model did. Those after the first have Codex's names.
const (
	ToolCall         Kind = "toolCall"
	WebSearch        Kind = "webSearch"
	CommandExecution Kind = "commandExecution"
	MCPToolCall      Kind = "mcpToolCall"
	RequestApproval  Kind = "requestApproval"
	FileChange       Kind = "fileChange"
	OtherTool        Kind = "otherTool"
)

// Is compares in any letter case.
func (k Kind) Is(other Kind) bool { return strings.EqualFold(string(k), string(other)) }

// Kinds lists every kind.
var Kinds = []Kind{
	Evaluation, Egress, Fetch, Eviction, Proposal, Thread, Guard, Run,
	ToolCall, WebSearch, CommandExecution, MCPToolCall, RequestApproval, FileChange, OtherTool,
}

// Record is one line.
type Record struct {
	Format  int       `json:"format"`
	Time    time.Time `json:"time,omitzero"`
	Kind    Kind      `json:"kind"`
	Thread  string    `json:"thread,omitempty"`
	Run     string    `json:"run,omitempty"`
	Call    string    `json:"call,omitempty"` // the same for a call's start and its end
	Subject string    `json:"subject"`
	Outcome string    `json:"outcome"`
	Detail  string    `json:"detail,omitempty"`
}

const (
	// Format is the version of a [Record].
	Format = 1
	// MaxField is in characters. It keeps a line within bufio.Scanner's 64 KiB.
	MaxField = 500
)

// Log is the record in one folder. A nil Log records nothing.
type Log struct {
	Dir      string
	MaxBytes int64
	// Warn hears of a record that could not be written. The work goes on without it.
	Warn func(error)
}

type (
	threadKey struct{}
	runKey    struct{}
)

// InThread returns a context whose records belong to a thread.
func InThread(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, threadKey{}, id)
}

// InRun returns a context whose records belong to a run of exec or gate.
func InRun(ctx context.Context, id string) context.Context {
	return context.WithValue(ctx, runKey{}, id)
}

// Note appends a record.
func (l *Log) Note(ctx context.Context, kind Kind, subject, outcome, detail string) {
	l.Add(ctx, Record{Kind: kind, Subject: subject, Outcome: outcome, Detail: detail})
}

// Add appends a record, with the time and its context's thread and run.
func (l *Log) Add(ctx context.Context, r Record) {
	if l == nil {
		return
	}
	r.Format = Format
	r.Time = time.Now().UTC()
	r.Thread, _ = ctx.Value(threadKey{}).(string)
	r.Run, _ = ctx.Value(runKey{}).(string)
	for _, field := range []*string{&r.Thread, &r.Call, &r.Subject, &r.Outcome, &r.Detail} {
		*field = fmt.Sprintf("%.*s", MaxField, *field)
	}
	if err := l.append(r); err != nil && l.Warn != nil {
		l.Warn(fmt.Errorf("the audit record lacks one %s: %w", r.Kind, err))
	}
}

// Outcome names an error by its kind alone, since its text may be a stranger's.
func Outcome(err error) string {
	if err == nil {
		return "done"
	}
	if errors.Is(err, context.Canceled) {
		return "cancelled"
	}
	return fault.KindOf(err).String()
}

func (l *Log) paths() (older, newer string) {
	return filepath.Join(l.Dir, "audit.1.jsonl"), filepath.Join(l.Dir, "audit.jsonl")
}

func (l *Log) lock(how int) (unlock func(), err error) {
	dir, err := os.Open(l.Dir)
	if err != nil {
		return nil, err
	}
	unlock = func() {
		_ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) // a child between fork and exec shares the descriptor
		_ = dir.Close()
	}
	if err := unix.Flock(int(dir.Fd()), how); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

func (l *Log) append(r Record) error {
	line, err := json.Marshal(r)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if err := os.MkdirAll(l.Dir, 0o700); err != nil {
		return err
	}
	unlock, err := l.lock(unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer unlock()
	size, err := l.makeRoom(int64(len(line)))
	if err != nil {
		return err
	}
	_, newer := l.paths()
	f, err := os.OpenFile(newer, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = f.Write(line); err != nil {
		_ = f.Truncate(size) // half a line, on a full disk, would spoil the next
	}
	return errors.Join(err, f.Close())
}

// makeRoom rotates the files if n more bytes would not fit the newer, and returns the size that it then has.
func (l *Log) makeRoom(n int64) (size int64, err error) {
	older, newer := l.paths()
	if info, err := os.Stat(newer); err == nil {
		if info.Size()+n > l.MaxBytes/2 {
			return 0, os.Rename(newer, older)
		}
		size = info.Size()
	}
	return size, nil
}
