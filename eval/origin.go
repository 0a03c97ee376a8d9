package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// origin is a source with nothing left that can move. At most one of Commit and Folder is set.
type origin struct {
	Commit  commitSource
	Folder  folderSource
	NarHash string // what the request says that the tree must be
}

// commitSource is a flake in a repository. It need not have been fetched.
type commitSource struct {
	Repository string // its URL as the request spelled it, which is the one to fetch from
	ID         string
	Subdir     string
	Linked     bool // Subdir is what a link shows, which may be a file or lie below the flake
	Style      mirrors.Style
	Git        bool
	History    bool // the flake is told its revCount
	Submodules bool
}

// folderSource is a flake in a tree that is known by its content: a copy of a directory or of
// a thread's checkout, or a tarball. The job holds it.
type folderSource struct {
	Tree nix.Archive
	Self nix.Self
}

var errLFS = fault.BadRequest.Errorf("Git LFS is not supported, and the flake would see pointers in place of its " +
	"files; if the question does not read them, take out lfs, by giving an edited flake.nix in files if need be")

// settle finds what a source stands for today. A directory must have the file entry, unless that is "".
func (j *job) settle(ctx context.Context, source Source, entry string) (o origin, err error) {
	if source.LFS {
		return origin{}, errLFS
	}
	o.NarHash = source.NarHash
	if source.isRepository() && source.Link == "" && mirrors.IsCommitID(source.Rev) {
		o.Commit = j.commitOf(source, strings.ToLower(source.Rev))
		return o, nil
	}
	switch {
	case source.isRepository():
		o.Commit, err = j.settleCommit(ctx, source)
	case source.Tarball != "":
		o.Folder, err = j.download(ctx, source)
	default:
		o.Folder, err = j.copy(ctx, source, entry)
	}
	return o, fault.Cause(ctx, err)
}

func (j *job) commitOf(source Source, id string) commitSource {
	style := mirrors.Archive
	if source.Git && !j.nix.ArchivesGit() {
		style = gitStyle(source.ExportIgnore)
	}
	return commitSource{
		Repository: source.Remote.String(), ID: id, Subdir: source.Subdir, Style: style,
		Git: source.Git || source.Submodules, History: source.Git && !source.Shallow, Submodules: source.Submodules,
	}
}

// gitStyle is how a current Nix takes a git reference's commit.
func gitStyle(exportIgnore bool) mirrors.Style {
	if exportIgnore {
		return mirrors.Trimmed
	}
	return mirrors.Raw
}

func (j *job) settleCommit(ctx context.Context, source Source) (commitSource, error) {
	r, err := j.resolve(ctx, source)
	if err != nil {
		return commitSource{}, err
	}
	switch {
	case r.noBranch && !source.Git, source.Git && strings.HasPrefix(source.Rev, "refs/tags/") && !j.nix.PeelsTags():
		j.warn(fmt.Sprintf("If %q is an annotated tag of %s, Nix gives the tag's own id as rev, not its commit's.",
			source.Rev, source.Remote))
	case r.noBranch:
		j.warn(fmt.Sprintf("%s has no branch %q, so Nix itself would fail on a git reference with that ref; "+
			"it wants ref=refs/tags/NAME for a tag, and rev= with a whole id for a commit.", source.Remote, source.Rev))
	}
	c := j.commitOf(source, r.id)
	if source.Link != "" {
		c.Subdir, c.Linked = r.shown, true
	}
	return c, nil
}

// resolved is a revision's commit.
type resolved struct {
	id       string
	shown    string // the path in a link
	noBranch bool   // Nix would look for a branch first, and the revision is something else
}

// resolve asks a repository for the commit of a revision or a link. A revision wins over the link's own.
func (e *Evaluator) resolve(ctx context.Context, source Source) (r resolved, err error) {
	rev := source.Rev
	if source.Link != "" {
		r.id, r.shown, err = e.opts.Mirrors.ResolvePrefix(ctx, source.Remote, source.Link)
		if err != nil || rev == "" {
			return r, err
		}
	}
	isShortName := rev != "" && rev != "HEAD" && !strings.HasPrefix(rev, "refs/") && !mirrors.IsCommitID(rev)
	onSourcehut := source.Link == "" && strings.HasPrefix(source.Remote.String(), "https://git.sr.ht/")
	if (source.Git || onSourcehut) && isShortName {
		r.id, err = e.opts.Mirrors.Resolve(ctx, source.Remote, "refs/heads/"+rev)
		if err == nil || fault.KindOf(err) != fault.BadRequest {
			return r, err
		}
		r.noBranch = true
	}
	r.id, err = e.opts.Mirrors.Resolve(ctx, source.Remote, rev)
	return r, err
}

func (j *job) download(ctx context.Context, source Source) (folderSource, error) {
	tree, d, err := j.inputs.Latest(ctx, source.Tarball, true)
	if err != nil {
		return folderSource{}, err
	}
	j.hold(tree)
	if j.nix.ArchivesGit() {
		j.warn("A tarball is taken as current Nix takes it. A Nix as old as this may give it no lastModified or rev, " +
			"or refuse it for having several top folders.")
	}
	self := nix.Self{
		Subdir: source.Subdir, Rev: cmp.Or(source.Rev, d.Rev), RevCount: d.RevCount, LastModified: d.LastModified,
	}
	return folderSource{Tree: tree.Archive, Self: self}, nil
}

// copy brings a folder into the input store, since only its content can name it.
func (j *job) copy(ctx context.Context, source Source, entry string) (folderSource, error) {
	tree, self, err := j.copyFolder(ctx, source, entry)
	if err != nil {
		return folderSource{}, err
	}
	j.hold(tree)
	return folderSource{Tree: tree.Archive, Self: self}, nil
}

// placed is a tree that the job holds, and what a flake in it knows of itself.
type placed struct {
	tree *inputs.Tree
	self nix.Self
}

func (p placed) source() nix.Source { return nix.Source{Archive: p.tree.Archive, Dir: p.tree.Dir()} }

// fetch brings an origin's tree into the input store.
func (j *job) fetch(ctx context.Context, o origin) (p placed, err error) {
	if o.Commit == (commitSource{}) {
		p = placed{tree: j.held(o.Folder.Tree.Hash), self: o.Folder.Self}
	} else {
		p, err = j.fetchCommit(ctx, o.Commit)
	}
	if err != nil || o.NarHash == "" {
		return p, err
	}
	return p, checkHash(p.tree, o.NarHash)
}

func checkHash(tree *inputs.Tree, narHash string) error {
	want, err := nix.ParseHash(narHash)
	if err != nil {
		return fault.BadRequest.Wrap(err)
	}
	if tree.Hash != want {
		return fault.BadRequest.Wrap(&wrongHashError{want: want, got: tree.Hash})
	}
	return nil
}

// wrongHashError is a reference whose own ?narHash is not that of its tree.
type wrongHashError struct{ want, got nix.Hash }

func (e *wrongHashError) Error() string {
	return fmt.Sprintf("the reference says that the narHash is %s, but the content's is %s; "+
		"correct it or leave it out", e.want, e.got)
}

func (j *job) fetchCommit(ctx context.Context, c commitSource) (placed, error) {
	remote, err := mirrors.ParseRemote(c.Repository)
	if err != nil {
		return placed{}, err
	}
	tree, err := j.commitTree(ctx, remote, c)
	if c.History && errors.Is(err, mirrors.ErrTooLarge) {
		return placed{}, fault.Limit.Errorf("%w, or add ?shallow=1 to do without its history", err)
	}
	if err != nil {
		return placed{}, err
	}
	j.hold(tree, remote)
	self := nix.Self{
		Rev: tree.Commit.ID, RevCount: tree.Commit.Count, LastModified: tree.Commit.Time, Subdir: c.Subdir,
		Git: c.Git, Submodules: c.Submodules,
	}
	return placed{tree, self}, nil
}

func (j *job) commitTree(ctx context.Context, remote mirrors.Remote, c commitSource) (*inputs.Tree, error) {
	switch {
	case !c.Submodules:
		return j.inputs.Commit(ctx, remote, c.ID, c.Style, c.History)
	case c.Style == mirrors.Trimmed:
		return nil, fault.BadRequest.Errorf("Nix does not take exportIgnore together with submodules; leave one out")
	case j.nix.ArchivesGit():
		return j.inputs.CheckedOutWithSubmodules(ctx, remote, c.ID, c.History)
	}
	return j.inputs.CommitWithSubmodules(ctx, remote, c.ID, c.History)
}

// withSubmodules is the origin that a flake has once Nix has read its inputs.self.submodules.
func (j *job) withSubmodules(ctx context.Context, source Source, o origin) (origin, error) {
	if o.Commit == (commitSource{}) {
		source.Submodules = true
		source.NarHash = ""
		source.committed = o.Folder.Self.Rev != ""
		return j.settle(ctx, source, "")
	}
	c := o.Commit
	c.Git, c.Submodules = true, true
	return origin{Commit: c}, nil
}
