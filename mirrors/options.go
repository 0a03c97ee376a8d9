package mirrors

import (
	"time"

	"genie/internal/audit"
	"genie/sandbox"
	"genie/sandbox/egress"
)

// Options configure a [Store].
type Options struct {
	Dir          string
	PerRepoMax   int64
	TotalMax     int64
	FetchTimeout time.Duration // for each run of git
	MemoryMax    int64         // likewise
	Rewrite      Rewrites
	Egress       egress.Policy
	Sandbox      *sandbox.Runner
	Audit        *audit.Log
}
