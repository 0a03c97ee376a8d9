package inputs

import (
	"archive/tar"
	"bytes"
	"context"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
)

// gitTree is a prepared tree in git's terms, as Nix keeps a tarball's.
type gitTree struct {
	id      objectID
	folders map[objectID][]byte // the tree objects
	blobs   map[string]bool     // one path for each distinct content
}

// treeEntry is a line of a tree object.
type treeEntry struct {
	mode, name string
	id         objectID
}

const treeMode = "40000"

// sortName is git's, which puts a folder where its files would be.
func (e treeEntry) sortName() string {
	if e.mode == treeMode {
		return e.name + "/"
	}
	return e.name
}

// blobOf is a file's or link's mode and content, as git has them.
func blobOf(entry *tar.Header, content io.Reader) (mode string, size int64, _ io.Reader) {
	switch {
	case entry.Typeflag == tar.TypeSymlink:
		return "120000", int64(len(entry.Linkname)), strings.NewReader(entry.Linkname)
	case entry.Mode&0o100 != 0:
		return "100755", entry.Size, content
	}
	return "100644", entry.Size, content
}

func readGitTree(ctx context.Context, top *os.Root) (*gitTree, error) {
	t := &gitTree{folders: map[objectID][]byte{}, blobs: map[string]bool{}}
	entries := map[string][]treeEntry{}
	seen := map[objectID]bool{}
	var folders []string
	buf := make([]byte, 64<<10)
	_, err := walk(ctx, top, nil, func(entry *tar.Header, content io.Reader) error {
		if entry.Typeflag == tar.TypeDir {
			folders = append(folders, entry.Name)
			return nil
		}
		mode, size, content := blobOf(entry, content)
		h := newObjectHash("blob", size)
		if _, err := io.CopyBuffer(h, content, buf); err != nil {
			return err
		}
		id, parent := objectID(h.Sum(nil)), path.Dir(entry.Name)
		entries[parent] = append(entries[parent], treeEntry{mode, path.Base(entry.Name), id})
		if !seen[id] {
			seen[id], t.blobs[entry.Name] = true, true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Backwards, each folder comes before the one that holds it.
	for _, name := range slices.Backward(folders) {
		parent := path.Dir(name)
		entries[parent] = append(entries[parent], treeEntry{treeMode, path.Base(name), t.addFolder(entries[name])})
	}
	t.id = t.addFolder(entries["."])
	return t, nil
}

func (t *gitTree) addFolder(entries []treeEntry) objectID {
	slices.SortFunc(entries, func(a, b treeEntry) int { return strings.Compare(a.sortName(), b.sortName()) })
	var object []byte
	for _, e := range entries {
		object = append(append(object, e.mode+" "+e.name+"\x00"...), e.id[:]...)
	}
	h := newObjectHash("tree", int64(len(object)))
	h.Write(object)
	id := objectID(h.Sum(nil))
	t.folders[id] = object
	return id
}

// writeTo adds the tree's objects to a pack, always in the same order.
func (t *gitTree) writeTo(ctx context.Context, top *os.Root, p *packWriter) error {
	for _, object := range slices.SortedFunc(maps.Values(t.folders), bytes.Compare) {
		if err := p.add("tree", int64(len(object)), bytes.NewReader(object)); err != nil {
			return err
		}
	}
	_, err := walk(ctx, top, nil, func(entry *tar.Header, content io.Reader) error {
		if !t.blobs[entry.Name] {
			return nil
		}
		_, size, content := blobOf(entry, content)
		return p.add("blob", size, content)
	})
	return err
}
