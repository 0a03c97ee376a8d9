package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"genie/eval/inputs"
	"genie/internal/fault"
	"genie/internal/flakeref"
	"genie/mirrors"
	"genie/sandbox/egress"
)

// Unprepared is an input that is not in the sandbox's store. If the
// evaluation needs it, Nix tries to fetch it through the proxy.
type Unprepared struct {
	Input  string `json:"input"`          // its name in flake.lock, or its path if it is not locked
	Path   string `json:"path,omitempty"` // by which it is overridden, if that is not Input
	Reason string `json:"reason"`         // in the worker's own words
	Detail string `json:"detail,omitempty"`
	Needed bool   `json:"needed,omitempty"` // the evaluation failed for lack of it

	denied    string
	source    string // its commit, URL or path, which Nix quotes if it misses the input
	isGit     bool
	unlocked  bool // so Nix needs it whatever is asked
	wrongHash bool
	missing   bool // upstream says so
	late      bool
	upstream  bool // its server is at fault, so Nix will fare no better
}

// name is the input as a request names it.
func (u Unprepared) name() string { return cmp.Or(u.Path, u.Input) }

// answered reports whether upstream has given the worker the reason why Nix fails. That the
// proxy then refused Nix a second look is no limit.
func (u Unprepared) answered() bool { return u.wrongHash || u.missing && u.unlocked }

const errOutsideSource = unsupportedError("is a folder outside the source")

// unsupportedError is an input of a kind that is never prepared.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

// explainUnprepared is given late, the reason why the time to prepare ran out, if it has.
func explainUnprepared(name string, ref flakeref.Ref, err, late error) Unprepared {
	address, _, _ := strings.Cut(ref.URL, "?")
	u := Unprepared{
		Input:  fmt.Sprintf("%.60s", cmp.Or(name, "?")),
		Detail: fmt.Sprintf("%.400s", err),
		source: cmp.Or(strings.TrimPrefix(address, "file://"), ref.Rev, ref.Path),
		isGit:  ref.Type == "git",
	}
	denied, isDenied := errors.AsType[*egress.DeniedError](err)
	unsupported, isUnsupported := errors.AsType[unsupportedError](err)
	mismatch, isMismatch := errors.AsType[*inputs.MismatchError](err)
	wrong, isWrong := errors.AsType[*wrongHashError](err)
	known, isKnown := errors.AsType[*setback](err)
	switch {
	case isKnown:
		u.Reason, u.missing, u.late, u.upstream = known.Reason, known.Missing, known.Late, true
	case isMismatch && ref.LFS || errors.Is(err, errLFS):
		u.Reason = "uses Git LFS, which is not mirrored"
	case isMismatch:
		u.Reason = fmt.Sprintf("does not match its narHash in flake.lock, %s, but has %s", mismatch.Want, mismatch.Got)
		u.Detail, u.wrongHash = "", true
	case isWrong:
		u.Reason = fmt.Sprintf("does not match its narHash in flake.nix, %s, but has %s", wrong.want, wrong.got)
		u.Detail, u.wrongHash = "", true
	case errors.Is(err, mirrors.ErrNoRepository):
		u.Reason, u.missing = "is in a repository that was not found, or is not public", true
	case errors.Is(err, mirrors.ErrNoRevision):
		u.Reason, u.missing = "names a branch, tag or commit that its repository does not have", true
	case late != nil && (errors.Is(err, late) || errors.Is(err, context.DeadlineExceeded)):
		u.Reason, u.late = "took too long to fetch", true
		u.Detail = late.Error()
	case isDenied && denied.PrivateAddress():
		u.Reason = "is on a host that resolves to a private address"
		u.denied = denied.Target
	case isDenied:
		u.Reason = "is on a host that is not allowed"
		u.denied = denied.Target
	case fault.KindOf(err) == fault.Limit:
		u.Reason = "is over one of the worker's limits"
	case isUnsupported:
		u.Reason = string(unsupported)
	default:
		u.Reason, u.upstream = "could not be fetched", !fault.DiskFull(err)
	}
	u.upstream = u.upstream || u.missing || u.late
	if u.Detail == u.Reason {
		u.Detail = ""
	}
	return u
}

// excerpt is a line of source in Nix's trace. One from flake.nix shows inputs that had no part in the error.
var excerpt = regexp.MustCompile(`(?m)^ *\d+\|.*$`)

// gitFailed is all that an old Nix says of a git input that it could not fetch.
const gitFailed = "program 'git' failed"

// markNeeded marks the inputs that a failed evaluation lacked, and brings them to the front.
// Nix needs every unlocked input, if it got as far as locking.
func markNeeded(unprepared []Unprepared, complaint string, cameToLock bool) []Unprepared {
	complaint = excerpt.ReplaceAllString(complaint, "")
	var needed, others []Unprepared
	for _, u := range unprepared {
		u.Needed = u.unlocked && cameToLock || u.source != "" && strings.Contains(complaint, u.source)
		if u.Needed {
			needed = append(needed, u)
		} else {
			others = append(others, u)
		}
	}
	i := slices.IndexFunc(others, func(u Unprepared) bool { return u.isGit })
	if len(needed) == 0 && i >= 0 && strings.Contains(complaint, gitFailed) {
		others[0], others[i] = others[i], others[0]
		others[0].Needed = true
	}
	return append(needed, others...)
}
