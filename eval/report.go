package eval

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"genie/eval/nix"
	"genie/internal/printable"
	"genie/sandbox/egress"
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
	// NotEnforced is empty unless the operator chose the baseline.
	NotEnforced []string `json:"not_enforced,omitempty"`

	// Stdout and Stderr are longer tails, raw, for a person. StdoutDropped bytes came before Stdout.
	Stdout, Stderr string `json:"-"`
	StdoutDropped  int64  `json:"-"`
}

func report(j job, s *sources, r *run) Report {
	// Nix's words decide only which input the finding mentions.
	if i := slices.IndexFunc(s.unprepared, func(u Unprepared) bool { return u.source != "" && strings.Contains(r.stderr.String(), u.source) }); i > 0 {
		s.unprepared[0], s.unprepared[i] = s.unprepared[i], s.unprepared[0]
	}
	rep := Report{
		Result:  Result{r.Exit, tail(r.stdout.Bytes()), tail(r.stderr.Bytes()), classify(r)},
		Rev:     s.self.Rev,
		Usage:   Usage{r.Wall.Milliseconds(), r.CPU.Milliseconds(), r.PeakBytes},
		Denied:  []string{},
		NarHash: s.root.Hash.String(), NixVersion: j.nix.Version, Tier: j.tier, Unprepared: s.unprepared,
		Stdout: r.stdout.String(), Stderr: r.stderr.String(), StdoutDropped: r.stdout.Dropped(),
	}
	for _, d := range r.network.Denials() {
		rep.Denied = append(rep.Denied, d.Target)
	}
	rep.Finding = printable.Line(finding(j, s, rep))
	for _, u := range s.unprepared {
		if u.denied != "" && !slices.Contains(rep.Denied, u.denied) {
			rep.Denied = append(rep.Denied, u.denied)
		}
	}
	return rep
}

func reportDeniedSource(j job, denied *egress.DeniedError) Report {
	return Report{
		Result:     Result{Exit: 1, LimitHit: Egress},
		Finding:    fmt.Sprintf("The repository was not fetched, because %s is not an allowed host.", denied.Target),
		Denied:     []string{denied.Target},
		NixVersion: j.nix.Version, Tier: j.tier,
	}
}

// crashes are the signals that a program brings on itself, as by endless recursion.
var crashes = []unix.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGABRT, unix.SIGILL, unix.SIGFPE, unix.SIGTRAP}

// classify looks at nothing that the flake printed.
func classify(r *run) Verdict {
	switch {
	case r.Exit == 0:
		return None
	case r.OOMKills > 0:
		return OOM
	case r.TimedOut:
		return Timeout
	case r.Exit > 128 && !slices.Contains(crashes, unix.Signal(r.Exit-128)):
		return Unknown
	case r.Exit <= 128 && len(r.network.Denials()) > 0:
		return Egress
	}
	return None
}

// finding is in the worker's words: of the flake's text it holds only names.
func finding(j job, s *sources, rep Report) string {
	subject := "The evaluation of " + fmt.Sprintf("%.120s", j.Attr)
	if j.Attr == nix.Checks {
		subject = "The flake check"
	}
	hosts := strings.Join(rep.Denied[:min(len(rep.Denied), 3)], ", ")
	switch rep.Result.LimitHit {
	case OOM:
		limit := j.limits.MemoryBytes
		if peak := rep.Usage.PeakBytes; peak > 0 && peak < limit*9/10 {
			return fmt.Sprintf("%s was killed at %s, when the worker's host ran out of memory before its own limit of %s.",
				subject, humanize.IBytes(uint64(peak)), humanize.IBytes(uint64(limit)))
		}
		return fmt.Sprintf("%s was stopped at the memory limit of %s.", subject, humanize.IBytes(uint64(limit)))
	case Timeout:
		return fmt.Sprintf("%s was stopped at the time limit of %s.", subject, j.Timeout)
	case Unknown:
		return fmt.Sprintf("%s was killed by %s, which came from none of the worker's limits.", subject, signalName(rep.Result.Exit))
	case Egress:
		return fmt.Sprintf("%s failed after it was refused access to %s%s.", subject, hosts, remarks(s, true))
	case None:
	}
	switch exit := rep.Result.Exit; {
	case exit == 0 && hosts != "":
		// Newer Nix prints an error inside a set or list, and goes on.
		return fmt.Sprintf("%s finished, but was refused access to %s, so the value may hold an error.", subject, hosts)
	case exit == 0:
		return subject + " succeeded."
	case exit > 128:
		return fmt.Sprintf("%s crashed Nix %s with %s, which endless recursion often does.", subject, j.nix.Version, signalName(exit))
	}
	return fmt.Sprintf("%s failed with an error from Nix %s%s.", subject, j.nix.Version, remarks(s, false))
}

func signalName(exit int) string {
	if name := unix.SignalName(unix.Signal(exit - 128)); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", exit-128)
}

// remarks adds what may explain a failure. Whether Nix needed the input is not known.
func remarks(s *sources, fetched bool) string {
	switch n := len(s.unprepared); {
	case n == 1:
		return fmt.Sprintf("; note that the input %q %s", s.unprepared[0].Input, s.unprepared[0].Reason)
	case n > 1:
		return fmt.Sprintf("; note that the input %q %s, and that %d more could not be prepared", s.unprepared[0].Input, s.unprepared[0].Reason, n-1)
	case fetched && !s.locked:
		return "; note that the flake has no flake.lock"
	}
	return ""
}

// tail returns the last tailRunes characters, with U+FFFD for each byte that is not UTF-8.
func tail(b []byte) string {
	start := len(b)
	for n := 0; n < tailRunes && start > 0; n++ {
		_, size := utf8.DecodeLastRune(b[:start])
		start -= size
	}
	return string([]rune(string(b[start:])))
}
