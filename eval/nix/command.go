package nix

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"genie/sandbox"
)

// Limits on what is asked.
const (
	MaxAttrBytes  = 1024
	MaxApplyBytes = 64 << 10
)

// Checks is the attribute that stands for `nix flake check --no-build`.
const Checks = "checks"

// BinaryCache is used by evaluations that may build, if the egress policy allows it.
const BinaryCache = "cache.nixos.org"

// CheckAttr refuses what is not an attribute path: names with dots between them, quoted where they hold dots.
func CheckAttr(attr string) error {
	switch {
	case attr == "":
		return errors.New("the attribute is missing; name one, such as lib.version")
	case len(attr) > MaxAttrBytes:
		return fmt.Errorf("the attribute is longer than %d bytes", MaxAttrBytes)
	case !utf8.ValidString(attr) || strings.ContainsFunc(attr, unicode.IsControl):
		return fmt.Errorf("the attribute %q has a control character or is not UTF-8", attr)
	case strings.Count(attr, `"`)%2 != 0:
		return fmt.Errorf("the attribute %q lacks a closing quote", attr)
	}
	return nil
}

// CheckApply refuses an expression that cannot be an argument.
func CheckApply(expr string) error {
	if len(expr) > MaxApplyBytes {
		return fmt.Errorf("the apply expression is longer than %d bytes", MaxApplyBytes)
	}
	if strings.ContainsRune(expr, 0) {
		return errors.New("the apply expression has a NUL byte")
	}
	return nil
}

// Self is what a flake learns of its own origin. Zero fields are absent.
type Self struct {
	Rev          string
	DirtyRev     string // the commit on which a checkout's changes lie
	RevCount     int64
	LastModified int64
	Subdir       string // of flake.nix
}

// Evaluation is one question to Nix.
type Evaluation struct {
	Root   Source
	Self   Self
	Inputs []Source
	Attr   string
	Apply  string

	MayBuild      bool // allows import from derivation
	MaySubstitute bool
	MemoryBytes   int64
	Baseline      bool // there is no sandbox to put the store at /nix/store
}

// Spec returns the command and all that it must see. Limits and network are the caller's to add.
func (n Nix) Spec(e Evaluation) (sandbox.Spec, error) {
	e.Root.Fingerprint = fmt.Sprintf("path:%x:", e.Root.Hash[:])
	mounts, files, err := n.store(append([]Source{e.Root}, e.Inputs...))
	if err != nil {
		return sandbox.Spec{}, err
	}
	settings := settings(e)
	if e.Baseline {
		settings += "store = ./" + sandbox.BaselineRoot + "\n"
	}
	flake := pathReference(e.Root.Hash, e.Self)
	// A path: URL cannot say everything, but a registry entry can. It is the
	// exception because it displaces the registry that unlocked inputs may need.
	if e.Self.Subdir != "" && n.minor < Recommended || e.Self.DirtyRev != "" && n.minor >= dirtyRevs {
		registry, err := n.registry(e.Root.Hash, e.Self)
		if err != nil {
			return sandbox.Spec{}, err
		}
		files = append(files, registry)
		flake, settings = "flake:source", settings+"flake-registry = /proc/self/cwd/"+registryFile+"\n"
	}

	argv := []string{n.Program.Path, "eval", flake + "#" + escape(e.Attr)}
	if e.Attr == Checks {
		argv = []string{n.Program.Path, "flake", "check", "--no-build", flake}
	} else if e.Apply != "" {
		argv = append(argv, "--apply", e.Apply)
	}
	// --offline only silences a warning about the lack of a network interface; the proxy still works.
	argv = append(argv, "--offline", "--no-write-lock-file")
	// Nix does not collect garbage until its first heap, up to 384 MiB, is full.
	heap := min(e.MemoryBytes/4, 384<<20)
	return sandbox.Spec{
		Argv:     argv,
		Env:      []string{"NIX_CONFIG=" + settings, "GC_INITIAL_HEAP_SIZE=" + strconv.FormatInt(heap, 10), "GIT_TEMPLATE_DIR="},
		Programs: []sandbox.Program{n.Program, {Name: buildHook, Path: n.Program.Path}},
		Mounts:   mounts,
		Files:    files,
		Devices:  e.MayBuild, // a builder's output goes to a terminal
	}, nil
}

// buildHook is Nix under another name. It is asked before every build, and its usual path varies.
const buildHook = "build-remote"

// fixedSettings hold for every evaluation. The store lives for one run, so it
// needs no syncing or reserve; the sandbox around Nix stands in for Nix's own.
const fixedSettings = `experimental-features = nix-command flakes
store = local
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

func settings(e Evaluation) string {
	switch {
	case !e.MayBuild:
		return fixedSettings + "allow-import-from-derivation = false\nmax-jobs = 0\nsubstituters =\n"
	case e.MaySubstitute:
		return fixedSettings + "substitute = true\nsubstituters = https://" + BinaryCache + "\n"
	default:
		return fixedSettings + "substituters =\n"
	}
}

// escape leaves Nix nothing to read as syntax.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func pathReference(h Hash, self Self) string {
	ref := fmt.Sprintf("path:%s?narHash=%s&lastModified=%d", h.StorePath(), escape(h.String()), self.LastModified)
	if self.Rev != "" {
		ref += "&rev=" + self.Rev
	}
	if self.RevCount != 0 {
		ref += "&revCount=" + strconv.FormatInt(self.RevCount, 10)
	}
	if self.Subdir != "" {
		ref += "&dir=" + escape(self.Subdir)
	}
	return ref
}

// registryFile is in the working directory.
const registryFile = "source.json"

// registry returns a flake registry in which "source" is the root.
func (n Nix) registry(h Hash, self Self) (sandbox.File, error) {
	to := struct {
		Type          string `json:"type"`
		Path          string `json:"path,omitempty"`
		URL           string `json:"url,omitempty"`
		Dir           string `json:"dir,omitempty"`
		NarHash       Hash   `json:"narHash"`
		LastModified  int64  `json:"lastModified"`
		Rev           string `json:"rev,omitempty"`
		RevCount      int64  `json:"revCount,omitempty"`
		DirtyRev      string `json:"dirtyRev,omitempty"`
		DirtyShortRev string `json:"dirtyShortRev,omitempty"`
		Final         bool   `json:"__final,omitempty"`
	}{Type: "path", Path: h.StorePath(), Dir: self.Subdir, NarHash: h, LastModified: self.LastModified, Rev: self.Rev, RevCount: self.RevCount}
	if self.DirtyRev != "" && n.minor >= dirtyRevs {
		to.Type, to.Path, to.URL, to.Final = "git", "", "https://checkout.invalid/source", n.minor >= finalInputs
		to.DirtyRev, to.DirtyShortRev = self.DirtyRev+"-dirty", self.DirtyRev[:7]+"-dirty"
	}
	entry, err := json.Marshal(to)
	return sandbox.File{
		Path: sandbox.Home + "/" + registryFile,
		Data: fmt.Appendf(nil, `{"version":2,"flakes":[{"from":{"type":"indirect","id":"source"},"to":%s}]}`, entry),
	}, err
}
