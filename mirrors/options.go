package mirrors

import (
	"cmp"
	"time"

	"genie/internal/audit"
	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// Options configure a [Store]. Only Dir is required. [Open] refuses a negative number as a bad request.
type Options struct {
	// Dir holds the mirrors and their index, and is made if need be. Open refuses an empty one.
	Dir string
	// PerRepoMax is the most bytes that one mirror may take. Zero means 2 GiB.
	PerRepoMax int64
	// TotalMax is the most bytes that all may take, with the fetches in flight. Zero means 32 GiB.
	TotalMax int64
	// FetchTimeout limits each run of git. Zero means 10 minutes.
	FetchTimeout time.Duration
	// MemoryMax is the most bytes of memory for each run of git. Zero means 2 GiB.
	MemoryMax int64
	// Rewrite may be nil. Open refuses one that fails [Rewrites.Check].
	Rewrite Rewrites
	// Egress is what git may reach besides the targets of Rewrite. The zero value allows nothing.
	Egress egress.Policy
	// Sandbox runs git. Nil means sandbox.New(sandbox.Options{}), which is full isolation.
	Sandbox *sandbox.Runner
	// Audit records fetches and evictions. Nil means that they are not recorded.
	Audit *audit.Log
}

// check refuses what has no default and could never work.
func (o Options) check() error {
	if o.Dir == "" {
		return fault.BadRequest.Errorf("mirrors.Options.Dir is empty; name a folder to keep the mirrors in")
	}
	for _, limit := range []struct {
		field string
		value int64
	}{
		{"PerRepoMax", o.PerRepoMax},
		{"TotalMax", o.TotalMax},
		{"FetchTimeout", int64(o.FetchTimeout)},
		{"MemoryMax", o.MemoryMax},
	} {
		if limit.value < 0 {
			return fault.BadRequest.Errorf(
				"mirrors.Options.%s is negative; give a positive limit, or zero for the default", limit.field)
		}
	}
	if err := o.Rewrite.Check(); err != nil {
		return fault.BadRequest.Errorf("mirrors.Options.Rewrite: %w; correct or remove that entry", err)
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.PerRepoMax = cmp.Or(o.PerRepoMax, defaults.PerRepoMax)
	o.TotalMax = cmp.Or(o.TotalMax, defaults.MirrorsMax)
	o.FetchTimeout = cmp.Or(o.FetchTimeout, defaults.FetchTimeout)
	o.MemoryMax = cmp.Or(o.MemoryMax, defaults.GitMemory)
	if o.Sandbox == nil {
		o.Sandbox = sandbox.New(sandbox.Options{})
	}
	return o
}
