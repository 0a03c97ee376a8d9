package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"genie/eval/nix"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/internal/threadid"
	"genie/internal/waiting"
	"genie/threads"
)

// MinMemory is the least in which Nix can start.
const MinMemory = defaults.MinEvalMemory

// Ask is what a request wants to know.
type Ask string

// What can be asked. All but a value need Nix 2.26, and come in the report's [Answer].
const (
	AskValue          Ask = "value" // as is the zero Ask
	AskOutputs        Ask = "outputs"
	AskOption         Ask = "option"
	AskConfigurations Ask = "configurations" // evaluates each configuration of a flake, in a run of its own
)

// Request is one evaluation.
type Request struct {
	Source Source // may be zero with Expr, or with pasted files
	Attr   string // needed for a flake
	Apply  string // a function to apply to the value

	// With any of these three the source is not taken as a flake, and the registry's names are on the search path.
	Expr   string // in place of a source, with pkgs and lib at hand
	File   string // of the source
	Module string // nixos, home-manager or darwin: File is such a configuration

	System      string // the host's if empty
	StubSecrets bool   // makes the paths of agenix's and sops-nix's secrets placeholder files
	Changes     *Changes

	Ask    Ask
	Option string // its name, with [AskOption]
	Depth  int    // the levels of the value to show; zero is all
	JSON   bool   // the value is printed as JSON
	Trace  bool   // the report has a page of a failure's whole trace
	Offset int64  // where that page starts or, without Trace, the page of a long value

	Thread     string       // with none, the evaluation waits for no thread
	Sender     string       // takes turns with other senders; if empty, the thread stands for one
	SenderTier threads.Tier // public if empty
	Trusted    bool         // asks for the trusted tier, which the sender and thread must also have
	NoCache    bool         // evaluate even if the thread has the result

	// Zero means the evaluator's own limit.
	MemoryMax int64
	Timeout   time.Duration

	noFollowUp bool // no other question about these sources is expected, so no evaluator is kept
}

func (r Request) question() nix.Question {
	q := nix.NewQuestion(r.Attr, asTyped(r.Apply)).Outside(asTyped(r.Expr), r.File, r.Module)
	q.System, q.StubSecrets = r.System, r.StubSecrets
	q.Option, q.Depth, q.JSON = r.Option, r.Depth, r.JSON
	switch r.Ask {
	case AskOutputs, AskConfigurations:
		return q.AboutOutputs()
	case AskOption:
		return q.AboutOption(r.Attr, r.Option)
	default:
		return q
	}
}

func (r Request) changes() Changes {
	if r.Changes == nil {
		return Changes{}
	}
	return *r.Changes
}

// check reports the first thing that is wrong.
func (r Request) check() error {
	q := r.question()
	return fault.BadRequest.Wrap(cmp.Or(
		r.checkAsk(), r.checkSource(), q.Check(), r.checkThread(), r.changes().check(q.IsOfFlake()), r.checkRest()))
}

func (r Request) checkAsk() error {
	if !slices.Contains([]Ask{"", AskValue, AskOutputs, AskOption, AskConfigurations}, r.Ask) {
		return fmt.Errorf("ask is %.40q; it must be value, outputs, option or configurations", r.Ask)
	}
	return nil
}

func (r Request) checkSource() error {
	hasSource, hasFiles := r.Source != Source{}, len(r.changes().Files) > 0
	switch {
	case r.Expr != "" && (hasSource || hasFiles):
		return errors.New("expr stands in place of a source; to use a source too, give apply, " +
			"or put the expression in files and name it as file")
	case r.Expr == "" && !hasSource && !hasFiles:
		return errors.New("the request needs one source: repo, worktreeSubdir, files or expr")
	case !hasSource && r.question().IsOfFlake() && !slices.ContainsFunc(pastedEntries(r.changes().Files), isFlakeFile):
		return fmt.Errorf("files has no flake.nix at its top; %s", notAFlake)
	case hasSource:
		return cmp.Or(r.Source.check(), checkSubdir("file", r.File))
	}
	return checkSubdir("file", r.File)
}

func (r Request) checkThread() error {
	if err := waiting.CheckSender(r.Sender); err != nil {
		return err
	}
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
	case r.Offset < 0:
		return errors.New("offset cannot be negative")
	case r.Timeout < 0:
		return errors.New("the timeout must be positive")
	}
	return nil
}
