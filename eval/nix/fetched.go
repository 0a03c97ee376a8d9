package nix

import (
	"cmp"
	"crypto/sha256"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"genie/sandbox"
)

// Fetched is what the worker has got for a [Fetch]. It is shown to Nix as its own earlier download would be.
//
// fetchTarball and fetchurl take the store path of the hash that the code gives, if it is valid. fetchTree and
// fetchGit never do: they want rows in the fetcher cache, and the files as objects in a git repository.
type Fetched struct {
	Fetch
	Archive
	Dir string // on the host

	Content Hash     // of a file's bytes, by which fetchurl knows it
	Names   []string // that the code may have given its store path, besides the usual one

	Pack                   Pack // zero for the store path alone
	LastModified, RevCount int64
}

// Pack is a folder on the host with a git pack and its index, as NAME.pack and NAME.idx.
type Pack struct {
	Dir string
	ID  string // of the tree or commit that it holds
}

// Name is that of the pack's files, without their extension.
func (p Pack) Name() string { return "pack-" + p.ID }

// sources are the store paths under which Nix may look for the tree.
func (f Fetched) sources() []Source {
	source := Source{Archive: f.Archive, Dir: f.Dir, content: f.Content}
	var sources []Source
	names := f.Names
	if f.Type == FileFetch {
		names = append(slices.Clip(names), path.Base(f.URL))
	} else {
		sources = append(sources, source)
	}
	for _, name := range names {
		if storeName().MatchString(name) {
			source.name = name
			sources = append(sources, source)
		}
	}
	if f.Pack == (Pack{}) {
		return sources
	}
	// With these, Nix does not copy the pack's files to the store path that has them already.
	source.name = ""
	if commit, isCommit := f.Commit(); isCommit {
		source.Fingerprint = commit.Fingerprint(f.Hash)
		sources = append(sources, source)
	}
	source.Fingerprint = Input{Type: TarballFetch}.Fingerprint(f.Hash)
	return append(sources, source)
}

// rows are what Nix would have noted of the download.
func (f Fetched) rows() []cacheRow {
	if f.Pack == (Pack{}) {
		return nil
	}
	commit, isCommit := f.Commit()
	byRev := map[string]string{"rev": commit.Rev}
	dated := cacheValue{LastModified: &f.LastModified}
	switch {
	case f.Type == GitFetch && f.Shallow:
		return []cacheRow{{"gitLastModified", byRev, dated}}
	case f.Type == GitFetch:
		return []cacheRow{{"gitLastModified", byRev, dated}, {"gitRevCount", byRev, cacheValue{RevCount: f.RevCount}}}
	}
	rows := []cacheRow{
		{"tarball", map[string]string{"url": f.URL}, cacheValue{TreeHash: f.Pack.ID, LastModified: &f.LastModified}},
		{"treeHashToNarHash", map[string]string{"treeHash": f.Pack.ID}, cacheValue{NarHash: f.Hash}},
	}
	if isCommit {
		rows = append(rows,
			cacheRow{"gitRevToTreeHash", byRev, cacheValue{TreeHash: f.Pack.ID}},
			cacheRow{"gitRevToLastModified", byRev, dated})
	}
	return rows
}

// caches is what Nix finds in its home of the things that were fetched for it.
type caches struct {
	rows   []cacheRow
	mounts []sandbox.Mount
	files  []sandbox.File
}

func (n Nix) cachesOf(e Evaluation) caches {
	var c caches
	for _, f := range e.Fetched {
		if f.Pack == (Pack{}) {
			continue
		}
		c.rows = append(c.rows, f.rows()...)
		repository := sandbox.Home + "/.cache/nix/" + n.repositoryOf(f.Fetch)
		c.addFile(repository+"/HEAD", "ref: "+defaultBranch+"\n")
		c.addFile(repository+"/config", "[core]\n\tbare = true\n")
		c.addFile(repository+"/refs/.keep", "")
		// Nix asks the server for its default branch, unless the repository has one. Outside a flake it might
		// then take that for the real one.
		if f.Type == GitFetch && e.Question.IsOfFlake() && !e.RealBranches {
			c.addFile(repository+"/"+defaultBranch, emptyTree+"\n")
		}
		// Each file alone, so that Nix can still put packs of its own beside them.
		for _, name := range []string{f.Pack.Name() + ".pack", f.Pack.Name() + ".idx"} {
			m := sandbox.Mount{Source: filepath.Join(f.Pack.Dir, name), Target: repository + "/objects/pack/" + name}
			if !slices.ContainsFunc(c.mounts, func(other sandbox.Mount) bool { return other.Target == m.Target }) {
				c.mounts = append(c.mounts, m)
			}
		}
	}
	return c
}

const (
	defaultBranch = "refs/heads/default-branch"
	// emptyTree is in every repository. A branch at the commit would make git claim to have that commit's history.
	emptyTree = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
)

// NeedsRealBranch reports whether an error is about the branch that stands in for a server's default one.
// See [Evaluation.RealBranches].
func NeedsRealBranch(text string) bool { return strings.Contains(text, "'"+defaultBranch+"'") }

func (c *caches) addFile(name, text string) {
	if !slices.ContainsFunc(c.files, func(f sandbox.File) bool { return f.Path == name }) {
		c.files = append(c.files, sandbox.File{Path: name, Data: []byte(text)})
	}
}

// repositoryOf is the folder of Nix's cache in which it looks for a fetch's objects.
func (n Nix) repositoryOf(f Fetch) string {
	switch {
	case f.Type == GitFetch && f.Shallow:
		return "gitv3/" + Hash(sha256.Sum256([]byte(f.URL))).Base32() + "-shallow"
	case f.Type == GitFetch:
		return "gitv3/" + Hash(sha256.Sum256([]byte(f.URL))).Base32()
	case cmp.Or(cmp.Compare(n.minor, 33), cmp.Compare(n.patch, 1)) >= 0:
		return "tarball-cache-v2"
	}
	return "tarball-cache"
}
