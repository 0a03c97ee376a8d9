package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/threadid"
	"genie/threads"
)

// MinMemory is the least in which Nix can start.
const MinMemory = 32 << 20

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

func (r Request) check() error {
	var threadErr error
	if r.Thread != "" {
		threadErr = threadid.Check(r.Thread)
	}
	return fault.BadRequest.Wrap(cmp.Or(nix.CheckAttr(r.Attr), nix.CheckApply(r.Apply), threadErr, r.Source.check(), r.checkRest()))
}

func (r Request) checkRest() error {
	switch {
	case r.Attr == nix.Checks && r.Apply != "":
		return errors.New(`the attribute checks runs nix flake check, which has no value to apply a function to; for the attribute set, put it in quotes: "checks"`)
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

// maxSubdirBytes limits ?dir= and worktreeSubdir.
const maxSubdirBytes = 1024

func checkSubdir(field, dir string) error {
	if dir != "" && (len(dir) > maxSubdirBytes || !filepath.IsLocal(dir) || strings.ContainsRune(dir, 0)) {
		return fmt.Errorf(`%s is %.100q; it must be a relative path of at most %d bytes that does not leave its folder by ".."`, field, dir, maxSubdirBytes)
	}
	return nil
}
