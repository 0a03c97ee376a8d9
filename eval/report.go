package eval

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"genie/internal/printable"
	"genie/threads"
)

// Verdict is the limit that ended an evaluation.
type Verdict string

// The verdicts.
const (
	None    Verdict = "none"
	OOM     Verdict = "oom"
	Timeout Verdict = "timeout"
	Egress  Verdict = "egress"
	Unknown Verdict = "unknown" // a kill that is none of the others
)

// tailRunes is the length of stdout_tail and stderr_tail.
const tailRunes = 4096

// Result has exactly the fields that root reads.
type Result struct {
	Exit       int     `json:"exit"`
	StdoutTail string  `json:"stdout_tail"`
	StderrTail string  `json:"stderr_tail"`
	LimitHit   Verdict `json:"limit_hit"`
}

// Usage is what the run of Nix took; fetching and waiting are not in it.
type Usage struct {
	WallMS    int64 `json:"wall_ms"`
	CPUMS     int64 `json:"cpu_ms"`
	PeakBytes int64 `json:"peak_bytes"`
}

// Report is the answer to a request.
type Report struct {
	Result  Result   `json:"result"`
	Finding string   `json:"finding"`
	Rev     string   `json:"rev"` // empty for a directory that is not a clean checkout
	Cached  bool     `json:"cached"`
	Usage   Usage    `json:"usage"`
	Denied  []string `json:"denied"`

	WaitMS     int64        `json:"wait_ms"`            // for the thread's turn and a slot
	NarHash    string       `json:"nar_hash,omitempty"` // of the source
	NixVersion string       `json:"nix_version"`
	Tier       threads.Tier `json:"tier"`
	Unprepared []Unprepared `json:"unprepared_inputs,omitempty"`
	// NotEnforced is empty unless the owner chose the baseline.
	NotEnforced []string `json:"not_enforced,omitempty"`

	// Stdout and Stderr are longer tails, raw, for a person. StdoutDropped bytes came before Stdout.
	Stdout, Stderr string `json:"-"`
	StdoutDropped  int64  `json:"-"`
}

// report says what the evidence shows. It reads nothing else, so the same plan and evidence give the same report.
func report(p plan, ev evidence) Report {
	ev.Unprepared = mentionedFirst(ev.Unprepared, ev.Stderr)
	verdict := classify(ev)
	result := Result{Exit: ev.Exit, StdoutTail: tail(ev.Stdout), StderrTail: tail(ev.Stderr), LimitHit: verdict}
	return Report{
		Result:        result,
		Finding:       printable.Line(finding(p, ev, verdict)),
		Rev:           ev.Rev,
		Usage:         Usage{WallMS: ev.Wall.Milliseconds(), CPUMS: ev.CPU.Milliseconds(), PeakBytes: ev.PeakBytes},
		Denied:        deniedHosts(ev),
		NarHash:       ev.NarHash.String(),
		NixVersion:    p.NixVersion,
		Tier:          p.Tier,
		Unprepared:    ev.Unprepared,
		Stdout:        ev.Stdout,
		Stderr:        ev.Stderr,
		StdoutDropped: ev.StdoutDropped,
	}
}

// mentionedFirst brings an input that Nix complained of to the front, where the finding names it.
// That is all that Nix's words decide.
func mentionedFirst(unprepared []Unprepared, stderr string) []Unprepared {
	unprepared = slices.Clone(unprepared)
	mentioned := func(u Unprepared) bool { return u.source != "" && strings.Contains(stderr, u.source) }
	if i := slices.IndexFunc(unprepared, mentioned); i > 0 {
		unprepared[0], unprepared[i] = unprepared[i], unprepared[0]
	}
	return unprepared
}

// deniedHosts are those that Nix was refused, then those that the worker was refused for an input.
func deniedHosts(ev evidence) []string {
	hosts := append([]string{}, ev.Denied...) // never null in JSON
	for _, u := range ev.Unprepared {
		if u.denied != "" && !slices.Contains(hosts, u.denied) {
			hosts = append(hosts, u.denied)
		}
	}
	return hosts
}

// bySignal is added to a signal's number to make the exit status of a process that it ended.
const bySignal = 128

// crashes are the signals that a program brings on itself, as by endless recursion.
var crashes = []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGABRT, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP}

// signal is the one that ended Nix, or 0.
func (ev evidence) signal() unix.Signal {
	if ev.Exit <= bySignal {
		return 0
	}
	return unix.Signal(ev.Exit - bySignal)
}

// classify looks at nothing that the flake printed.
func classify(ev evidence) Verdict {
	switch {
	case ev.Exit == 0:
		return None
	case ev.OOMKills > 0:
		return OOM
	case ev.TimedOut:
		return Timeout
	case slices.Contains(crashes, ev.signal()):
		return None
	case ev.signal() != 0:
		return Unknown
	case len(ev.Denied) > 0:
		return Egress
	}
	return None
}

// tail returns the last tailRunes characters, with U+FFFD for each byte that is not UTF-8.
func tail(text string) string {
	start := len(text)
	for n := 0; n < tailRunes && start > 0; n++ {
		_, size := utf8.DecodeLastRuneInString(text[:start])
		start -= size
	}
	return string([]rune(text[start:]))
}
