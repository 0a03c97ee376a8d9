// Package defaults has the limits that hold when neither a setting nor an option names
// another, so that the programs and the library agree. docs/settings.md explains each.
package defaults

import "time"

// The limits of an evaluation.
const (
	EvalMemory     = 4 << 30
	EvalProcesses  = 256
	EvalCPUs       = 2
	EvalTimeout    = 120 * time.Second
	PrepareTimeout = 10 * time.Minute
	MaxConcurrent  = 2
	MaxFetches     = 8
	InputsMax      = 16 << 30
	KeptMax        = 4 << 30
	KeptFor        = 10 * time.Minute

	// MinEvalMemory is the least in which Nix can start.
	MinEvalMemory = 32 << 20
)

// The limits of the mirrors.
const (
	PerRepoMax   = 2 << 30
	MirrorsMax   = 32 << 30
	GitMemory    = 2 << 30
	FetchTimeout = 10 * time.Minute
)

// The limits of threads.
const (
	CloseAfter        = 24 * time.Hour
	CollectAfter      = 96 * time.Hour
	CheckoutsMax      = 2 << 30
	CheckoutsTotalMax = 16 << 30
)

// The limits of the review queue and the guards.
const (
	MaxQueued          = 1000
	MaxQueuedPerThread = 20
	GuardConcurrency   = 1
	GuardTimeout       = 120 * time.Second
)
