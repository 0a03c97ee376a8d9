package eval

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"
)

// maxHostsNamed keeps a finding to one readable sentence.
const maxHostsNamed = 3

// finding is in the worker's words: of the flake's text it holds only names.
func finding(p plan, ev evidence, verdict Verdict) string {
	hosts := strings.Join(ev.Denied[:min(len(ev.Denied), maxHostsNamed)], ", ")
	var what string
	switch {
	case verdict == OOM:
		what = outOfMemory(ev.PeakBytes, p.Limits.MemoryBytes)
	case verdict == Timeout:
		what = fmt.Sprintf("was stopped at the time limit of %s", p.Timeout)
	case verdict == Unknown:
		what = fmt.Sprintf("was killed by %s, which came from none of the worker's limits", signalName(ev.signal()))
	case verdict == Egress:
		what = "failed after it was refused access to " + hosts + remark(ev, verdict)
	case ev.Exit == 0 && hosts != "":
		// Newer Nix prints an error inside a set or list, and goes on.
		what = fmt.Sprintf("finished, but was refused access to %s, so the value may hold an error", hosts)
	case ev.Exit == 0:
		what = "succeeded"
	case ev.signal() != 0:
		what = fmt.Sprintf("crashed Nix %s with %s, which endless recursion often does",
			p.NixVersion, signalName(ev.signal()))
	default:
		what = "failed with an error from Nix " + p.NixVersion + remark(ev, verdict)
	}
	return p.Question.Subject() + " " + what + "."
}

func outOfMemory(peak, limit int64) string {
	peakText, limitText := humanize.IBytes(uint64(peak)), humanize.IBytes(uint64(limit))
	// A kill well short of the limit came from a tighter one above it. A peak of zero is not known.
	if peak > 0 && peak < limit*9/10 {
		return fmt.Sprintf("was killed at %s, when the worker's host ran out of memory before its own limit of %s",
			peakText, limitText)
	}
	return "was stopped at the memory limit of " + limitText
}

func signalName(signal unix.Signal) string {
	if name := unix.SignalName(signal); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(signal))
}

// remark adds what may explain a failure. Whether Nix needed the input is not known.
func remark(ev evidence, verdict Verdict) string {
	if len(ev.Unprepared) > 0 {
		first := ev.Unprepared[0]
		note := fmt.Sprintf("; note that the input %q %s", first.Input, first.Reason)
		if more := len(ev.Unprepared) - 1; more > 0 {
			note += fmt.Sprintf(", and that %d more could not be prepared", more)
		}
		return note
	}
	if verdict == Egress && !ev.HasLock {
		return "; note that the flake has no flake.lock"
	}
	return ""
}
