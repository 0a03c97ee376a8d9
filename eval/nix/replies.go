package nix

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"sync"
	"unicode/utf8"
)

// Limits on what [Replies] holds.
const (
	maxReplyBytes   = 8 << 20
	maxOpeningBytes = 64 << 10
)

// Replies is a writer for the stderr of a [Kept] Nix. It passes on for each question what
// a new Nix would have logged, and takes out the reply.
type Replies struct {
	kept Kept

	mu      sync.Mutex
	line    []byte
	opening []byte // logged before the first question, as a new Nix would for any
	ready   bool
	spoiled bool
	// misplaced means that the log names the question's file, where a new Nix has an argument.
	misplaced bool

	log   io.Writer // of the question that is open, or nil
	done  chan struct{}
	reply string
}

// Replies returns the writer for this Nix's stderr.
func (k Kept) Replies() *Replies { return &Replies{kept: k} }

// Open starts a question. The channel is closed when Nix has replied.
func (r *Replies) Open(log io.Writer) <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log, r.done, r.reply = log, make(chan struct{}), ""
	_, _ = log.Write(r.opening) // a Log takes all
	return r.done
}

// Close ends the question, and returns what `nix eval` would have printed, or "" if that is not known.
func (r *Replies) Close() (stdout string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.log != nil {
		_, _ = r.log.Write(r.line) // the last words of a Nix that crashed
	}
	r.log = nil
	return r.reply
}

// Spoiled reports whether a later question could get less than a new Nix would log. Nix warns and
// traces only when it first evaluates something, so that is so once a question has made it say anything.
func (r *Replies) Spoiled() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spoiled
}

func (r *Replies) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for part := range bytes.Lines(p) {
		if len(r.line)+len(part) > maxReplyBytes {
			r.line, r.spoiled = nil, true
			r.end("")
			continue
		}
		r.line = append(r.line, part...)
		if bytes.HasSuffix(part, []byte("\n")) {
			r.read(r.line)
			r.line = nil
		}
	}
	return len(p), nil
}

func (r *Replies) read(line []byte) {
	var entry logEntry
	data, isEntry := bytes.CutPrefix(line, []byte("@nix "))
	if isEntry && json.Unmarshal(data, &entry) == nil && (entry.isSilent() || r.readReply(entry.Msg)) {
		return
	}
	if r.log != nil {
		_, _ = r.log.Write(line)
	}
	r.misplaced = r.misplaced || bytes.Contains(line, []byte(r.kept.inboxName()))
	if r.ready || len(r.opening)+len(line) > maxOpeningBytes {
		r.spoiled = true
		return
	}
	r.opening = append(r.opening, line...)
}

func (r *Replies) readReply(message string) (isReply bool) {
	start := "trace: " + r.kept.mark + " "
	text, isText := strings.CutPrefix(message, start+"text ")
	printed, isPrinted := strings.CutPrefix(message, `trace: [ "`+r.kept.mark+`" `)
	switch {
	case message == start+"ready":
		r.ready = true
	case message == start+"declined":
		r.end("")
	case isText:
		r.end(text + "\n")
	case isPrinted:
		r.end(strings.TrimSuffix(printed, " ]") + "\n")
	default:
		return false
	}
	return true
}

func (r *Replies) end(stdout string) {
	if r.log == nil {
		r.spoiled = true
		return
	}
	// The log has U+FFFD for what is not UTF-8, and the question's code is not where a new Nix has it.
	differs := strings.ContainsRune(stdout, utf8.RuneError) || strings.Contains(stdout, r.kept.inboxName())
	if !differs && !r.misplaced {
		r.reply = stdout
	}
	r.log = nil
	close(r.done)
}
