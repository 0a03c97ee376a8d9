package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sync/errgroup"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/mirrors"
	"genie/sandbox/egress"
)

// parallelInputs is how many inputs of one flake are fetched and unpacked at once.
const parallelInputs = 4

// Unprepared is a locked input that is not in the sandbox's store. If the
// evaluation needs it, Nix tries to fetch it through the proxy.
type Unprepared struct {
	Input  string `json:"input"`  // its name in flake.lock
	Reason string `json:"reason"` // in the worker's own words
	Detail string `json:"detail,omitempty"`

	denied string
	source string // its commit or URL, which Nix quotes if it misses the input
}

// unsupportedError is an input of a kind that is never prepared.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

// prepareInputs adds the lock file's inputs to s. One that fails is noted, not an error.
func (j *job) prepareInputs(ctx context.Context, s *sources) error {
	flake, err := os.OpenRoot(s.flake.Dir)
	if err != nil {
		return err
	}
	defer flake.Close()
	if err := checkIsFlake(flake, s.self); err != nil {
		return err
	}
	locked, err := readLock(flake, path.Join(s.self.Subdir, "flake.lock"))
	s.hasLock = !errors.Is(err, fs.ErrNotExist)
	// Any other fault in the file is Nix's to report, in its own words.
	if _, large := errors.AsType[*textfile.TooLargeError](err); large || errors.Is(err, nix.ErrTooManyInputs) {
		return fault.Limit.Errorf("flake.lock: %w", err)
	}

	trees, errs := make([]*inputs.Tree, len(locked)), make([]error, len(locked))
	var group errgroup.Group
	group.SetLimit(parallelInputs)
	for i, in := range locked {
		group.Go(func() error {
			trees[i], errs[i] = j.prepareInput(ctx, in, flake, s.self.Subdir)
			return nil
		})
	}
	_ = group.Wait() // no step returns an error
	for i, in := range locked {
		if errs[i] != nil {
			s.unprepared = append(s.unprepared, explainUnprepared(in, errs[i], context.Cause(ctx)))
		} else if trees[i] != nil {
			j.hold(trees[i])
			s.addInput(in, trees[i])
		}
	}
	return nil
}

func (s *sources) addInput(in nix.Input, t *inputs.Tree) {
	s.inputs = append(s.inputs, nix.Source{Archive: t.Archive, Dir: t.Dir(), Fingerprint: in.Fingerprint(t.Hash)})
	if remote, err := mirrors.ParseRemote(in.GitURL()); err == nil {
		s.remotes = append(s.remotes, remote)
	}
}

func checkIsFlake(tree *os.Root, self nix.Self) error {
	file := path.Join(self.Subdir, "flake.nix")
	if _, err := tree.Lstat(file); err == nil {
		return nil
	}
	if self.Rev == "" {
		return fault.BadRequest.Errorf(
			"flake.nix is not tracked by git, so Nix would not see it; run git add flake.nix")
	}
	return fault.BadRequest.Errorf("commit %s has no %q; a flake in a subfolder needs ?dir=FOLDER, "+
		"a new one needs git add, and .gitattributes must not mark it export-ignore", self.Rev, file)
}

func readLock(flake *os.Root, name string) ([]nix.Input, error) {
	f, err := flake.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := textfile.Read(f, nix.MaxLockBytes)
	if err != nil {
		return nil, err
	}
	return nix.ParseLock(data)
}

// prepareInput returns no tree and no error for an input that needs no preparing.
func (e *Evaluator) prepareInput(
	ctx context.Context, in nix.Input, flake *os.Root, subdir string,
) (*inputs.Tree, error) {
	relative := in.Type == "path" && !path.IsAbs(in.Path)
	if relative && in.NarHash == "" {
		return nil, nil // Nix reads it from its parent's tree
	}
	want, err := nix.ParseHash(in.NarHash)
	switch {
	case err != nil:
		return nil, unsupportedError("has no narHash in flake.lock")
	case relative:
		return e.prepareSubtree(ctx, flake, path.Join(subdir, in.Path), want)
	case in.Type == "path":
		return nil, unsupportedError("is an absolute path on its author's machine")
	case in.Type == "tarball":
		return e.inputs.Tarball(ctx, in.URL, want)
	case in.Type != "git" && !in.IsForge():
		return nil, unsupportedError(fmt.Sprintf("is of type %.20q, which only Nix itself can fetch", in.Type))
	case !mirrors.IsCommitID(in.Rev):
		return nil, unsupportedError("is not locked to a commit")
	}
	remote, err := mirrors.ParseRemote(in.GitURL())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", unsupportedError("is not at a plain, public https URL"), err)
	}
	likely := mirrors.Raw
	if in.IsForge() || in.ExportIgnore {
		likely = mirrors.Archive
	}
	return e.inputs.LockedCommit(ctx, remote, in.Rev, likely, want)
}

// prepareSubtree serves the relative path inputs of lock files from before Nix 2.26, which name a copy of the folder.
func (e *Evaluator) prepareSubtree(
	ctx context.Context, flake *os.Root, dir string, want nix.Hash,
) (*inputs.Tree, error) {
	stale := unsupportedError("is a relative path whose content is not as flake.lock says")
	sub, err := flake.OpenRoot(dir)
	if err != nil {
		return nil, stale
	}
	defer sub.Close()
	tree, _, err := e.inputs.Directory(ctx, sub, nil)
	if err == nil && tree.Hash != want {
		tree.Release()
		return nil, stale
	}
	return tree, err
}

// explainUnprepared is given late, the reason why the time to prepare ran out, if it has.
func explainUnprepared(in nix.Input, err, late error) Unprepared {
	u := Unprepared{
		Input:  fmt.Sprintf("%.60s", cmp.Or(in.Name, "?")),
		Detail: fmt.Sprintf("%.400s", err),
		source: cmp.Or(in.URL, in.Rev, in.Path),
	}
	denied, isDenied := errors.AsType[*egress.DeniedError](err)
	unsupported, isUnsupported := errors.AsType[unsupportedError](err)
	mismatch := errors.Is(err, inputs.ErrMismatch)
	switch {
	case mismatch && in.Submodules:
		u.Reason = "uses git submodules, which are not mirrored"
	case mismatch && in.LFS:
		u.Reason = "uses Git LFS, which is not mirrored"
	case mismatch:
		u.Reason = "does not match its narHash in flake.lock"
	case late != nil && (errors.Is(err, late) || errors.Is(err, context.DeadlineExceeded)):
		u.Reason = "took too long to fetch"
		u.Detail = late.Error()
	case isDenied:
		u.Reason = "is on a host that is not allowed"
		u.denied = denied.Target
	case fault.KindOf(err) == fault.Limit:
		u.Reason = "is over one of the worker's limits"
	case isUnsupported:
		u.Reason = string(unsupported)
	default:
		u.Reason = "could not be fetched"
	}
	if u.Detail == u.Reason {
		u.Detail = ""
	}
	return u
}
