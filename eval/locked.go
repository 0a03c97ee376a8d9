package eval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakelock"
	"genie/internal/flakeref"
	"genie/mirrors"
)

// parallelInputs is how many inputs of one flake are fetched and unpacked at once.
const parallelInputs = 4

// keptNode is an entry of a lock file that Nix will use.
type keptNode struct {
	*flakelock.Node
	path string // of the input, such as a/b
	home placed // from which a relative path starts
}

func (k keptNode) unprepared(err, late error) Unprepared {
	u := explainUnprepared(k.Name, k.Locked, err, late)
	if k.path != k.Name {
		u.Path = k.path
	}
	return u
}

// outcome is what became of one distinct locked input.
type outcome struct {
	keptNode
	placed placed
	err    error
}

// address is the input's repository or URL, without a query.
func (k keptNode) address() string { return nix.InputOf(k.Locked).GitURL() }

// prepareKept adds to the sources those of the kept entries that are at hand, or all of them.
// The rest are pending. One that fails is noted, not an error.
func (l *locker) prepareKept(ctx context.Context, all bool) error {
	var outcomes []*outcome
	distinct := map[nix.Input]*outcome{}
	for _, k := range l.kept {
		in := nix.InputOf(k.Locked)
		readInPlace := isRelative(k.Locked) && in.NarHash == ""
		if distinct[in] == nil && !readInPlace {
			distinct[in] = &outcome{keptNode: k}
			outcomes = append(outcomes, distinct[in])
		}
	}
	if len(outcomes) > nix.MaxInputs {
		return fault.Limit.Errorf("flake.lock: %w", nix.ErrTooManyInputs)
	}
	sideBySide(outcomes, func(o *outcome) {
		o.placed, o.err = l.j.placeAtHand(ctx, o.keptNode)
		// Nix looks in the store only for an entry with a hash, which only the tree can give.
		if errors.Is(o.err, inputs.ErrNotAtHand) && (all || o.Locked.NarHash == "") {
			o.placed, o.err = l.j.placeUnlessFailing(ctx, o.keptNode)
		}
	})
	if err := l.s.take(ctx, outcomes); err != nil {
		return err
	}
	return l.supplyHashes(distinct)
}

// preparePending fetches those of the pending inputs that are wanted.
func (j *job) preparePending(ctx context.Context, s *sources, wanted func(keptNode) bool) error {
	var outcomes []*outcome
	for _, k := range keptWhere(s.pending, wanted) {
		outcomes = append(outcomes, &outcome{keptNode: k})
	}
	s.pending = slices.DeleteFunc(s.pending, wanted)
	if len(s.deferral.URLs) > 0 {
		s.deferPending()
	}
	ctx, done := j.preparing(ctx)
	defer done()
	sideBySide(outcomes, func(o *outcome) { o.placed, o.err = j.placeUnlessFailing(ctx, o.keptNode) })
	return s.take(ctx, outcomes)
}

// sideBySide does the work for each item, for [parallelInputs] of them at once.
func sideBySide[T any](items []T, work func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelInputs)
	for _, item := range items {
		group.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = group.Wait() // no step returns an error
}

// take files each outcome as an input, as pending or as unprepared.
func (s *sources) take(ctx context.Context, outcomes []*outcome) error {
	for _, o := range outcomes {
		switch {
		case fault.DiskFull(o.err):
			return fmt.Errorf("the input %.100q: %w", o.Name, o.err)
		case errors.Is(o.err, inputs.ErrNotAtHand):
			s.pending = append(s.pending, o.keptNode)
		case o.err != nil:
			s.unprepared = append(s.unprepared, o.unprepared(o.err, context.Cause(ctx)))
		default:
			source := o.placed.source()
			source.Fingerprint = nix.InputOf(o.Locked).Fingerprint(source.Hash)
			s.add(o.path, o.Locked.Rev, source)
			s.compareWithCommit(o)
		}
	}
	// The same trees make the same command, in whatever order Nix came to need them.
	slices.SortFunc(s.inputs, func(a, b nix.Source) int {
		return cmp.Or(bytes.Compare(a.Hash[:], b.Hash[:]), strings.Compare(a.Fingerprint, b.Fingerprint))
	})
	return nil
}

// compareWithCommit warns of an entry that Nix believes if it has the tree, and refuses if it must fetch it.
func (s *sources) compareWithCommit(o *outcome) {
	said, commit := o.Locked.LastModified, o.placed.tree.Commit
	if said != 0 && commit.ID != "" && commit.ID == o.Locked.Rev && said != commit.Time {
		s.warnings = append(s.warnings, fmt.Sprintf("The lastModified of the input %.60q in flake.lock is not "+
			"its commit's, so Nix would fail unless it has the input already.", o.Name))
	}
}

// supplyHashes gives Nix a lock file with the narHash that an entry lacks, since only then does Nix look in the store.
func (l *locker) supplyHashes(outcomes map[nix.Input]*outcome) (err error) {
	own := map[*flakelock.Node]bool{}
	l.own.root.Below(own)
	hashes := map[string]string{}
	for _, k := range l.kept {
		o := outcomes[nix.InputOf(k.Locked)]
		if k.Locked.NarHash != "" || o == nil || o.err != nil {
			continue
		}
		if own[k.Node] && l.j.nix.TakesOtherLock() {
			hashes[k.Name] = o.placed.tree.Hash.String()
			l.s.warnings = append(l.s.warnings, fmt.Sprintf("The input %.60q %s. It was given its content's, "+
				"where some versions of Nix give it none.", k.Name, errNoHash))
		} else {
			l.s.unprepared = append(l.s.unprepared, k.unprepared(errNoHash, nil))
		}
	}
	if len(hashes) > 0 {
		l.s.lock, err = flakelock.WithHashes(l.own.text, hashes)
	}
	if err != nil {
		return fault.BadRequest.Errorf("flake.lock: %w; write it again with nix flake lock", err)
	}
	return nil
}

const errNoHash = unsupportedError("has no narHash in flake.lock")

// checkFetchable refuses what the worker never fetches, locked or not.
func checkFetchable(ref flakeref.Ref) error {
	in := nix.InputOf(ref)
	isWeb := strings.HasPrefix(ref.URL, "https://") || strings.HasPrefix(ref.URL, "http://")
	switch {
	case ref.Type == "path":
		return unsupportedError("is an absolute path on its author's machine")
	case ref.Type == "indirect":
		return nil
	case (ref.Type == "tarball" || ref.Type == "file") && !isWeb:
		return unsupportedError("is not at a plain, public https URL")
	case ref.Type == "tarball" || ref.Type == "file":
		return nil
	case ref.Type != "git" && !in.IsForge():
		return unsupportedError(fmt.Sprintf("is of type %.20q, which only Nix itself can fetch", ref.Type))
	}
	if _, err := mirrors.ParseRemote(in.GitURL()); err != nil {
		return fmt.Errorf("%w: %w", unsupportedError("is not at a plain, public https URL"), err)
	}
	return nil
}

// placeLocked prepares a locked input, at the folder of its flake.
func (j *job) placeLocked(ctx context.Context, k keptNode) (placed, error) {
	return j.placeFrom(ctx, j.inputs, j.lockedInputs, k)
}

// placeAtHand asks no server. It gives [inputs.ErrNotAtHand] for an input that is worth fetching.
func (j *job) placeAtHand(ctx context.Context, k keptNode) (placed, error) {
	p, err := j.placeFrom(ctx, j.inputs.AtHand(), j.lockedInputs.AtHand(), k)
	if errors.Is(err, inputs.ErrNotAtHand) {
		err = cmp.Or(j.lockedInputs.Refusal(ctx, nix.InputOf(k.Locked)), err)
	}
	return p, err
}

// placeFrom takes an input from hashed if its entry has a narHash, and else from store.
func (j *job) placeFrom(ctx context.Context, store, hashed *inputs.Store, k keptNode) (placed, error) {
	ref := k.Locked
	if isRelative(ref) {
		return j.placeRelative(ctx, k)
	}
	if err := checkFetchable(ref); err != nil {
		return placed{}, err
	}
	if ref.NarHash != "" {
		store = hashed
	}
	tree, err := fetchLocked(ctx, store, nix.InputOf(ref))
	if err != nil {
		return placed{}, err
	}
	remote, _ := mirrors.ParseRemote(nix.InputOf(ref).GitURL()) // a tarball's names no mirror
	j.hold(tree, remote)
	return placed{tree: tree}.in(ref.Dir), nil
}

func fetchLocked(ctx context.Context, store *inputs.Store, in nix.Input) (*inputs.Tree, error) {
	isDownload := in.Type == "tarball" || in.Type == "file"
	want, err := nix.ParseHash(in.NarHash)
	switch {
	case err != nil && (isDownload || in.NarHash != "" || in.LFS):
		return nil, errNoHash
	case in.Type == "tarball":
		return store.Tarball(ctx, in.URL, want)
	case in.Type == "file":
		return store.File(ctx, in.URL, want)
	case !mirrors.IsCommitID(in.Rev):
		return nil, unsupportedError("is not locked to a commit")
	}
	remote, err := mirrors.ParseRemote(in.GitURL())
	if err != nil {
		return nil, err
	}
	likely := gitStyle(in.ExportIgnore)
	if in.IsForge() {
		likely = mirrors.Archive
	}
	switch {
	case in.NarHash == "" && in.Submodules:
		return store.CommitWithSubmodules(ctx, remote, in.Rev, false)
	case in.NarHash == "":
		return store.Commit(ctx, remote, in.Rev, likely, false)
	case in.Submodules && !in.IsForge():
		return store.LockedCommitWithSubmodules(ctx, remote, in.Rev, want)
	}
	return store.LockedCommit(ctx, remote, in.Rev, likely, want)
}

// placeRelative finds the input in its parent's tree. Lock files from before Nix 2.26 name a copy of the folder.
func (j *job) placeRelative(ctx context.Context, k keptNode) (placed, error) {
	folder := k.home.in(k.Locked.Path)
	if k.Locked.NarHash == "" {
		return folder.in(k.Locked.Dir), nil
	}
	const stale = unsupportedError("is a relative path whose content is not as flake.lock says")
	if !folder.isFolder() {
		return placed{}, stale
	}
	copied, err := j.subtree(ctx, folder)
	if err != nil {
		return placed{}, err
	}
	if err := checkHash(copied.tree, k.Locked.NarHash); err != nil {
		return placed{}, stale
	}
	return copied.in(k.Locked.Dir), nil
}
