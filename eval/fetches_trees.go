package eval

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"os"
	"slices"

	"genie/eval/inputs"
	"genie/eval/nix"
	"genie/mirrors"
)

// takeFetch has the job hold a fetch's tree and, if it needs one, its pack.
func (j *job) takeFetch(ctx context.Context, store *inputs.Store, s *sources, f knownFetch) (nix.Fetched, error) {
	take := j.takeDownload
	if _, isCommit := f.Commit(); isCommit {
		take = j.takeCommit
	}
	got := nix.Fetched{Fetch: f.Fetch, Content: f.Content, Names: nivNames(s.root, f.URL)}
	tree, err := take(ctx, store, f, &got)
	if err != nil {
		return nix.Fetched{}, err
	}
	got.Archive, got.Dir = tree.Archive, tree.Dir()
	switch {
	case f.Type == nix.FileFetch && got.Content == nix.Hash{}:
		got.Content, err = hashContent(tree.Dir())
	case f.NeedsPack:
		got.Pack, err = j.takePack(ctx, store, f.Fetch, tree)
	}
	if err != nil {
		return nix.Fetched{}, err
	}
	return got, nil
}

func (j *job) takeCommit(
	ctx context.Context, store *inputs.Store, f knownFetch, got *nix.Fetched,
) (*inputs.Tree, error) {
	in, _ := f.Commit()
	remote, err := mirrors.ParseRemote(in.GitURL())
	if err != nil {
		return nil, err
	}
	style, history := mirrors.Archive, false
	if !in.IsForge() {
		style, history = gitStyle(f.ExportIgnore), !f.Shallow
	}
	tree, err := store.Commit(ctx, remote, in.Rev, style, history)
	if err != nil {
		return nil, err
	}
	j.hold(tree, remote)
	got.LastModified, got.RevCount = tree.Commit.Time, tree.Commit.Count
	return tree, nil
}

// takeDownload takes what the URL once gave for as long as only its hash leads Nix to it.
func (j *job) takeDownload(
	ctx context.Context, store *inputs.Store, f knownFetch, got *nix.Fetched,
) (tree *inputs.Tree, err error) {
	var d inputs.Download
	switch {
	case f.NeedsPack || f.NarHash == nix.Hash{}:
		tree, d, err = store.Latest(ctx, f.URL, f.Type == nix.TarballFetch)
	case f.Type == nix.TarballFetch:
		tree, err = store.Tarball(ctx, f.URL, f.NarHash)
	default:
		tree, err = store.File(ctx, f.URL, f.NarHash)
	}
	if err != nil {
		return nil, err
	}
	j.hold(tree)
	if !f.NeedsPack {
		return tree, nil
	}
	if d != (inputs.Download{URL: f.URL, LastModified: d.LastModified}) {
		return nil, errImmutable
	}
	got.LastModified = d.LastModified
	return tree, nil
}

func (j *job) takePack(ctx context.Context, store *inputs.Store, f nix.Fetch, of *inputs.Tree) (nix.Pack, error) {
	prepare := func() (*inputs.Tree, error) { return store.PackOfTree(ctx, of) }
	if f.Type == nix.GitFetch {
		remote, err := mirrors.ParseRemote(f.URL)
		if err != nil {
			return nix.Pack{}, err
		}
		prepare = func() (*inputs.Tree, error) { return store.PackOfCommit(ctx, remote, f.Rev) }
	}
	tree, err := prepare()
	if err != nil {
		return nix.Pack{}, err
	}
	j.hold(tree)
	return tree.Pack()
}

func hashContent(file string) (nix.Hash, error) {
	f, err := os.Open(file)
	if err != nil {
		return nix.Hash{}, err
	}
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	return nix.Hash(h.Sum(nil)), err
}

const (
	nivSources = "nix/sources.json"
	// maxNivNames bounds the mounts for one URL.
	maxNivNames = 4
)

// nivNames are those that niv gives the store path of a URL. Under any other, Nix copies the tree on each run.
func nivNames(root placed, url string) []string {
	if root.tree == nil {
		return nil
	}
	project, _ := root.nearest(nivSources)
	var pins map[string]struct{ URL string }
	_ = json.Unmarshal(project.code(nivSources), &pins) // most sources have none
	var names []string
	for name, pin := range pins {
		if pin.URL == url {
			names = append(names, name+"-src")
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxNivNames)]
}
