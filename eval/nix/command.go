package nix

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"genie/sandbox"
)

// BinaryCache is used by evaluations that may build, if the egress policy allows it.
const BinaryCache = "cache.nixos.org"

// Self is what a flake learns of its own origin. Zero fields are absent.
type Self struct {
	Rev          string
	DirtyRev     string // the commit on which a checkout's changes lie
	RevCount     int64
	LastModified int64
	Subdir       string // of flake.nix
}

// Evaluation is one run of Nix.
type Evaluation struct {
	Root   Source // the flake itself
	Self   Self
	Inputs []Source

	Question Question

	MayBuild      bool // allows import from derivation
	MaySubstitute bool
	MemoryBytes   int64
	// Isolation is the sandbox's, which says where the store is.
	Isolation sandbox.Isolation

	// Attr and Apply make the question, if Question is zero.
	//
	// Deprecated: set Question.
	Attr, Apply string
	// Baseline is short for the Isolation of a baseline sandbox.
	//
	// Deprecated: set Isolation.
	Baseline bool
}

// maxInitialHeap is Nix's own.
const maxInitialHeap = 384 << 20

// Spec returns the command and all that it must see. Limits and network are the caller's to add.
func (n Nix) Spec(e Evaluation) (sandbox.Spec, error) {
	question := cmp.Or(e.Question, NewQuestion(e.Attr, e.Apply))
	kind, err := question.kind()
	if err != nil {
		return sandbox.Spec{}, err
	}
	if e.Baseline {
		e.Isolation.Root = sandbox.BaselineRoot
	}
	e.Root.Fingerprint = fmt.Sprintf("path:%x:", e.Root.Hash[:])
	mounts, files, err := n.store(append([]Source{e.Root}, e.Inputs...))
	if err != nil {
		return sandbox.Spec{}, err
	}
	flake, err := n.refer(e.Root.Hash, e.Self)
	if err != nil {
		return sandbox.Spec{}, err
	}
	// --offline only silences a warning about the lack of a network interface; the proxy still works.
	options := []string{"--offline", "--no-write-lock-file"}
	// Nix does not collect garbage until its first heap is full.
	heap := min(e.MemoryBytes/4, maxInitialHeap)
	return sandbox.Spec{
		Argv: slices.Concat([]string{n.Program.Path}, kind.arguments(question, flake.text), options),
		Env: []string{
			"NIX_CONFIG=" + fixedSettings + storeSetting(e.Isolation) + buildSettings(e) + flake.settings,
			"GC_INITIAL_HEAP_SIZE=" + strconv.FormatInt(heap, 10),
			"GIT_TEMPLATE_DIR=",
		},
		Programs: []sandbox.Program{n.Program, {Name: buildHook, Path: n.Program.Path}},
		Mounts:   mounts,
		Files:    append(files, flake.files...),
		Devices:  e.MayBuild, // a builder's output goes to a terminal
	}, nil
}

// buildHook is Nix under another name. It is asked before every build, and its usual path varies.
const buildHook = "build-remote"

// fixedSettings hold for every evaluation. The store lives for one run, so it
// needs no syncing or reserve; the sandbox around Nix stands in for Nix's own.
const fixedSettings = `experimental-features = nix-command flakes
accept-flake-config = false
eval-cache = false
fsync-metadata = false
use-sqlite-wal = false
gc-reserved-space = 0
sandbox = false
build-users-group =
builders =
build-hook = ` + sandbox.BinDir + "/" + buildHook + `
connect-timeout = 30
download-attempts = 1
`

// storeSetting points Nix at the store, which keeps the name /nix/store wherever the sandbox has put it.
func storeSetting(isolation sandbox.Isolation) string {
	if isolation.Root == "" {
		return "store = local\n"
	}
	return "store = ./" + isolation.Root + "\n"
}

func buildSettings(e Evaluation) string {
	switch {
	case !e.MayBuild:
		return "allow-import-from-derivation = false\nmax-jobs = 0\nsubstituters =\n"
	case e.MaySubstitute:
		return "substitute = true\nsubstituters = https://" + BinaryCache + "\n"
	default:
		return "substituters =\n"
	}
}
