package eval

import (
	"slices"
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
	// Kept means that a Nix that was kept from an earlier question answered. PeakBytes is then since its start.
	Kept bool `json:"kept,omitempty"`
}

// Report is the answer to a request.
type Report struct {
	Result Result `json:"result"`
	// OK is true only for a whole value with no error in it.
	OK      bool     `json:"ok"`
	Failure *Failure `json:"failure,omitempty"`
	// Warnings are in the worker's own words, but for those that start with [EvaluationWarning].
	Warnings []string `json:"warnings"`
	Answer   *Answer  `json:"answer,omitempty"`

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
	Locked     []Locked     `json:"locked_inputs,omitempty"`
	// StdoutCut and StderrCut mark a tail that lacks its start. Page then has the value from the request's offset.
	StdoutCut bool       `json:"stdout_cut,omitempty"`
	StderrCut bool       `json:"stderr_cut,omitempty"`
	Page      *Page      `json:"stdout_page,omitempty"`
	Trace     *TracePage `json:"trace,omitempty"` // if the request asked for it
	// NotEnforced is empty unless the owner chose the baseline.
	NotEnforced []string `json:"not_enforced,omitempty"`

	// Stdout and Stderr are longer tails, raw, for a person. StdoutDropped bytes came before Stdout.
	Stdout, Stderr string  `json:"-"`
	StdoutDropped  int64   `json:"-"`
	WholeTrace     []Frame `json:"-"` // the innermost frame first
}

// report says what the evidence shows. It reads nothing else, so the same plan and evidence give the same report.
func report(p plan, ev evidence) Report {
	ev.Unprepared = ev.unprepared()
	verdict := classify(ev)
	result := Result{Exit: ev.Exit, StdoutTail: tail(ev.Stdout), StderrTail: tail(ev.Stderr), LimitHit: verdict}
	rep := Report{
		Result:        result,
		OK:            !ev.failed() && ev.StdoutDropped == 0,
		Warnings:      warnings(p, ev),
		Finding:       printable.Line(finding(p, ev, verdict)),
		Rev:           ev.Rev,
		Usage:         ev.usage(),
		Denied:        deniedHosts(ev),
		NarHash:       ev.NarHash,
		NixVersion:    p.NixVersion,
		Tier:          p.Tier,
		Unprepared:    ev.Unprepared,
		Locked:        lockedOf(p.Pins),
		StdoutCut:     utf8.RuneCountInString(ev.Stdout) > tailRunes,
		StderrCut:     utf8.RuneCountInString(ev.Stderr) > tailRunes,
		Stdout:        ev.Stdout,
		Stderr:        ev.Stderr,
		StdoutDropped: ev.StdoutDropped,
		Answer:        ev.Answer,
		WholeTrace:    ev.Diagnosis.Trace,
	}
	if ev.failed() {
		rep.Failure = failure(ev, verdict, rep.Finding)
	}
	return rep
}

func (ev evidence) usage() Usage {
	return Usage{WallMS: ev.Wall.Milliseconds(), CPUMS: ev.CPU.Milliseconds(), PeakBytes: ev.PeakBytes, Kept: ev.Kept}
}

// unprepared has first the inputs that a failed evaluation lacked. Nix's words decide which those are.
func (ev evidence) unprepared() []Unprepared {
	if !ev.failed() {
		return ev.Unprepared
	}
	// Locking comes before all code is run, so an error with a place in code is one in reading flake.nix.
	cameToLock := ev.Error.Line == 0 || len(ev.Denied) > 0
	return markNeeded(ev.Unprepared, ev.complaint(), cameToLock)
}

// lacked is the input that the evaluation failed for, or the zero value. It is for after [evidence.unprepared].
func (ev evidence) lacked() Unprepared {
	if len(ev.Unprepared) > 0 && ev.Unprepared[0].Needed {
		return ev.Unprepared[0]
	}
	return Unprepared{}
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

// classify takes no limit from what the flake printed.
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
	case ev.lacked().answered():
		return None
	case len(ev.Denied) > 0, ev.lacked().unlocked && ev.lacked().denied != "":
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
