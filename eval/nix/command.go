package nix

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"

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

	// Git means that Nix's git fetcher stands behind the tree, which gives it the attribute submodules.
	Git, Submodules bool
	// Undated leaves out lastModified even if it is zero, as for a downloaded file.
	Undated bool
}

// Pin is a tree that the worker chose for a flake's input, or outside a flake for a <name>.
type Pin struct {
	Name string // an input's is its path, such as a/b
	Tree Archive
	Self Self
}

// Evaluation is one run of Nix.
type Evaluation struct {
	Root   Source // the flake itself, or what holds the question's file
	Self   Self
	Inputs []Source // with those of Pins and Helpers
	// Fetched needs a Nix that is not old.
	Fetched []Fetched
	// RealBranches has Nix ask the server of a fetched commit for its default branch, which that commit does not need.
	RealBranches bool

	Pins []Pin
	// Updated are the inputs among Pins whose own inputs are not to be taken from the flake's lock file.
	Updated []string
	// Lock stands in for flake.lock, if [Nix.TakesOtherLock].
	Lock []byte
	// Helpers is needed outside a flake.
	Helpers Helpers

	Question Question
	Features []string // experimental ones, from [Nix.Feature]

	// Logged has Nix write its stderr for a [Log], with every error's whole trace.
	Logged bool

	// ReadOnly has Nix work out store paths and write none, where [Nix.ReadsOnlySafely]. See [Evaluation.LackedStore].
	ReadOnly bool
	// Kept, unless it is zero, has Nix stay for other questions. Question must then be [Question.Whole].
	Kept Kept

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

// sources are all the trees that Nix is shown.
func (e Evaluation) sources() []Source {
	var sources []Source
	if e.Root.Dir != "" {
		e.Root.Fingerprint = e.Self.Fingerprint(e.Root.Hash)
		sources = append(sources, e.Root)
	}
	sources = append(sources, e.Inputs...)
	for _, f := range e.Fetched {
		sources = append(sources, f.sources()...)
	}
	return sources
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
	sources := e.sources()
	stored := sources
	if e.Kept != (Kept{}) {
		stored = append(slices.Clip(sources), Source{Archive: Archive{Hash: e.Kept.inbox, Size: 1}})
	}
	mounts, files, err := store(stored)
	if err != nil {
		return sandbox.Spec{}, err
	}
	fetched := n.cachesOf(e)
	mounts, files = append(mounts, fetched.mounts...), append(files, fetched.files...)
	cache, err := n.fetcherCache(append(n.sourceRows(sources), fetched.rows...))
	if err != nil {
		return sandbox.Spec{}, err
	}
	t := n.flakeTarget(e)
	if !question.IsOfFlake() {
		t = n.outsideTarget(e)
	}
	if err := t.addRegistry(); err != nil {
		return sandbox.Spec{}, err
	}
	// --offline only silences a warning about the lack of a network interface; the proxy still works.
	options := append([]string{"--offline"}, t.options...)
	if e.Logged {
		options = append(options, "--log-format", "internal-json", "--show-trace")
	}
	if e.ReadOnly {
		options = append(options, "--read-only")
	}
	arguments := kind.arguments(question, t)
	if e.Kept != (Kept{}) {
		arguments = e.Kept.arguments(question, t)
	}
	settings := fixedSettings + storeSetting(e.Isolation) + buildSettings(e) + t.settings
	if system := question.system(); system != "" {
		settings += "system = " + system + "\n"
	}
	if len(e.Features) > 0 {
		settings += "extra-experimental-features = " + strings.Join(e.Features, " ") + "\n"
	}
	// Nix does not collect garbage until its first heap is full.
	heap := min(e.MemoryBytes/4, maxInitialHeap)
	return sandbox.Spec{
		Argv: slices.Concat([]string{n.Program.Path}, arguments, options),
		Env: []string{
			"NIX_CONFIG=" + settings,
			"GC_INITIAL_HEAP_SIZE=" + strconv.FormatInt(heap, 10),
			// The collector would look in /proc for the processors and the stack, and warn that it had to do without.
			"GC_NPROCS=" + strconv.Itoa(runtime.NumCPU()),
			"GC_LOG_FILE=/dev/null",
			"GIT_TEMPLATE_DIR=",
		},
		Programs: []sandbox.Program{n.Program, {Name: buildHook, Path: n.Program.Path}},
		Mounts:   mounts,
		Files:    slices.Concat(files, cache, t.files),
		Devices:  e.MayBuild, // a builder's output goes to a terminal
		// Nix would fetch any file there as a flake's file:// input. Builders expect it.
		NoProc: !e.MayBuild,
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
use-sqlite-wal = true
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
