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
func (e *Evaluator) prepareInputs(ctx context.Context, s *sources) error {
	root, err := os.OpenRoot(s.root.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Lstat(path.Join(s.self.Subdir, "flake.nix")); err != nil {
		if s.self.Rev == "" {
			return fault.BadRequest.Errorf("flake.nix is not tracked by git, so Nix would not see it; run git add flake.nix")
		}
		return fault.BadRequest.Errorf("commit %s has no %q; a flake in a subfolder needs ?dir=FOLDER, a new one needs git add, "+
			"and .gitattributes must not mark it export-ignore", s.self.Rev, path.Join(s.self.Subdir, "flake.nix"))
	}
	locked, err := readLock(root, path.Join(s.self.Subdir, "flake.lock"))
	s.locked = !errors.Is(err, fs.ErrNotExist)
	// Any other fault in the file is Nix's to report, in its own words.
	if _, large := errors.AsType[*textfile.TooLargeError](err); large || errors.Is(err, nix.ErrTooManyInputs) {
		return fault.Limit.Errorf("flake.lock: %w", err)
	}

	trees, errs := make([]*inputs.Tree, len(locked)), make([]error, len(locked))
	var group errgroup.Group
	group.SetLimit(parallelInputs)
	for i, in := range locked {
		group.Go(func() error {
			trees[i], errs[i] = e.prepareInput(ctx, in, root, s.self.Subdir)
			return nil
		})
	}
	_ = group.Wait() // no step returns an error
	for i, in := range locked {
		if t := trees[i]; t != nil {
			s.trees = append(s.trees, t)
			s.inputs = append(s.inputs, nix.Source{Archive: t.Archive, Dir: t.Dir(), Fingerprint: in.Fingerprint(t.Hash)})
			if remote, err := mirrors.ParseRemote(in.GitURL()); err == nil {
				s.remotes = append(s.remotes, remote)
			}
		} else if errs[i] != nil {
			s.unprepared = append(s.unprepared, explainUnprepared(in, errs[i], context.Cause(ctx)))
		}
	}
	return nil
}

func readLock(root *os.Root, name string) ([]nix.Input, error) {
	f, err := root.Open(name)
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
func (e *Evaluator) prepareInput(ctx context.Context, in nix.Input, root *os.Root, subdir string) (*inputs.Tree, error) {
	relative := in.Type == "path" && !path.IsAbs(in.Path)
	if relative && in.NarHash == "" {
		return nil, nil // Nix reads it from its parent's tree
	}
	want, err := nix.ParseHash(in.NarHash)
	switch {
	case err != nil:
		return nil, unsupportedError("has no narHash in flake.lock")
	case relative:
		return e.prepareSubtree(ctx, root, path.Join(subdir, in.Path), want)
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
func (e *Evaluator) prepareSubtree(ctx context.Context, root *os.Root, dir string, want nix.Hash) (*inputs.Tree, error) {
	stale := unsupportedError("is a relative path whose content is not as flake.lock says")
	sub, err := root.OpenRoot(dir)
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

func explainUnprepared(in nix.Input, err, late error) Unprepared {
	u := Unprepared{Input: fmt.Sprintf("%.60s", in.Name), Reason: "could not be fetched", Detail: fmt.Sprintf("%.400s", err), source: cmp.Or(in.URL, in.Rev, in.Path)}
	mismatch := errors.Is(err, inputs.ErrMismatch)
	if denied, ok := errors.AsType[*egress.DeniedError](err); ok {
		u.Reason, u.denied = "is on a host that is not allowed", denied.Target
	} else if why, ok := errors.AsType[unsupportedError](err); ok {
		u.Reason = string(why)
	}
	switch {
	case mismatch && in.Submodules:
		u.Reason = "uses git submodules, which are not mirrored"
	case mismatch && in.LFS:
		u.Reason = "uses Git LFS, which is not mirrored"
	case mismatch:
		u.Reason = "does not match its narHash in flake.lock"
	case late != nil && (errors.Is(err, late) || errors.Is(err, context.DeadlineExceeded)):
		u.Reason, u.Detail = "took too long to fetch", late.Error()
	case u.denied == "" && fault.KindOf(err) == fault.Limit:
		u.Reason = "is over one of the worker's limits"
	}
	if u.Detail == u.Reason {
		u.Detail = ""
	}
	u.Input = cmp.Or(u.Input, "?")
	return u
}
