package eval

import "genie/internal/fault"

// ErrorKind says whose fault an error is. Its number is the command line's exit status for it.
type ErrorKind int

// The kinds of error.
const (
	// Refused means that a check refused the content. A flake that fails gives a [Report], not an error.
	Refused = ErrorKind(fault.Refused)
	// BadRequest means that the request or the options must change, as for a repository that does not exist.
	BadRequest = ErrorKind(fault.BadRequest)
	// OverLimit means that a quota or a limit on fetching was in the way.
	OverLimit = ErrorKind(fault.Limit)
	// WorkerFailed means that the host or an upstream server failed, or that the context ended.
	WorkerFailed = ErrorKind(fault.Worker)
)

// KindOf returns the kind of an error from any package of this module, or 0 for nil.
func KindOf(err error) ErrorKind {
	if err == nil {
		return 0
	}
	return ErrorKind(fault.KindOf(err))
}

// String is the word for the kind in the code of an HTTP error.
func (k ErrorKind) String() string { return fault.Kind(k).String() }
