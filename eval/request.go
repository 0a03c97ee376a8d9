package eval

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"genie/eval/nix"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/threadid"
	"genie/threads"
)

// MinMemory is the least in which Nix can start.
const MinMemory = defaults.MinEvalMemory

// Request is one evaluation.
type Request struct {
	Source Source
	Attr   string
	Apply  string // a function to apply to the value

	Thread     string       // with none, the evaluation waits for no thread
	SenderTier threads.Tier // public if empty
	Trusted    bool         // asks for the trusted tier, which the sender and thread must also have
	NoCache    bool         // evaluate even if the thread has the result

	// Zero means the evaluator's own limit.
	MemoryMax int64
	Timeout   time.Duration
}

func (r Request) question() nix.Question { return nix.NewQuestion(r.Attr, r.Apply) }

// check reports the first thing that is wrong.
func (r Request) check() error {
	return fault.BadRequest.Wrap(cmp.Or(r.question().Check(), r.checkThread(), r.Source.check(), r.checkRest()))
}

func (r Request) checkThread() error {
	if r.Thread == "" {
		return nil
	}
	return threadid.Check(r.Thread)
}

func (r Request) checkRest() error {
	switch {
	case r.SenderTier != "" && r.SenderTier != threads.Public && r.SenderTier != threads.Trusted:
		return fmt.Errorf(`sender_tier is %.40q; it must be "public" or "trusted"`, r.SenderTier)
	case r.Source.Worktree != "" && r.Thread == "":
		return errors.New("worktreeSubdir is a folder in a thread's checkouts, so it needs a thread")
	case r.MemoryMax != 0 && r.MemoryMax < MinMemory:
		return fmt.Errorf("the memory limit must be at least %s", humanize.IBytes(MinMemory))
	case r.Timeout < 0:
		return errors.New("the timeout must be positive")
	}
	return nil
}
