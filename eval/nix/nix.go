// Package nix knows Nix's command line, lock files and store formats.
//
// It gives each evaluation a private store at /nix/store, in which the prepared
// sources are already valid. Store paths are therefore the ones that Nix gives
// anywhere else, and no source is copied or hashed again.
package nix

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"genie/sandbox"
)

// Nix is an installed Nix.
type Nix struct {
	Program sandbox.Program
	Version string // such as "2.26.3"

	minor, patch int
}

// Minor versions of Nix 2 at which something that we rely on changed.
const (
	oldest      = 8
	otherLocks  = 15 // --reference-lock-file
	dirtyRevs   = 17 // a dirty checkout has dirtyRev
	rawGitTrees = 20 // git inputs stop obeying .gitattributes
	keptNested  = 20 // an override in flake.nix of an input's input stays locked
	finalInputs = 25 // only inputs marked __final are taken from the store
	// Recommended reads every current lock file.
	Recommended = 26
	selfInputs  = 27 // inputs.self, and Git LFS
	shallowDirs = 30 // a checkout with ?shallow=1 again has no revCount
	peeledTags  = 31 // a git reference to an annotated tag has its commit's id
	ownLocks    = 31 // a changed input's own inputs always come from its own lock file
	hashedPaths = 34 // the fetcher cache has a source's hash, and not its store path
	strictStore = 34 // in this one alone, a look at a store path that is not valid is an error
)

var versionPattern = regexp.MustCompile(`\b2\.(\d+)(?:\.(\d+))?\S*$`)

// Find finds nix on the PATH.
func Find(ctx context.Context, r *sandbox.Runner) (Nix, error) {
	p, err := r.Program(ctx, "nix", sandbox.ReadVersion)
	if err != nil {
		return Nix{}, err
	}
	return identify(p)
}

func identify(p sandbox.Program) (Nix, error) {
	// Its version is in Nix's form, but it takes no input from the store in the way that Nix does.
	if strings.Contains(p.Version, "Lix") {
		return Nix{}, fmt.Errorf("%s is Lix (%q), which is not supported; put Nix 2.%d or later first on the PATH",
			p.Path, p.Version, Recommended)
	}
	n := Nix{Program: p}
	if match := versionPattern.FindStringSubmatch(p.Version); match != nil {
		n.Version = match[0]
		n.minor, _ = strconv.Atoi(match[1]) // an overflow is a very new version
		n.patch, _ = strconv.Atoi(match[2]) // a pre-release has none
	}
	if n.minor < oldest {
		return Nix{}, fmt.Errorf("%s is %q; install Nix 2.%d or later (2.%d is the oldest that works)",
			p.Path, p.Version, Recommended, oldest)
	}
	return n, nil
}

// IsOld reports whether some current flakes need a newer Nix.
func (n Nix) IsOld() bool { return n.minor < Recommended }

// ArchivesGit reports whether this Nix applies .gitattributes to a git repository, as it does to a forge's.
func (n Nix) ArchivesGit() bool { return n.minor < rawGitTrees }

// TakesOtherLock reports whether [Evaluation.Lock] can be given.
func (n Nix) TakesOtherLock() bool { return n.minor >= otherLocks }

// KeepsLockedInputs reports whether this Nix, when an input has changed, still takes that
// input's own inputs from the flake's lock file.
func (n Nix) KeepsLockedInputs() bool { return n.minor < ownLocks }

// KeepsOverridesLocked reports whether this Nix takes the lock file's entry for an input's input
// that flake.nix overrides. Otherwise it locks that afresh each time.
func (n Nix) KeepsOverridesLocked() bool { return n.minor >= keptNested }

// CountsShallowCommits reports whether this Nix gives every checkout a revCount, even with ?shallow=1.
func (n Nix) CountsShallowCommits() bool { return n.minor >= rawGitTrees && n.minor < shallowDirs }

// HasSelfInputs reports whether a flake may set inputs.self.
func (n Nix) HasSelfInputs() bool { return n.minor >= selfInputs }

// PeelsTags reports whether a git reference to an annotated tag has the commit's id as its rev, and not the tag's.
func (n Nix) PeelsTags() bool { return n.minor >= peeledTags }
