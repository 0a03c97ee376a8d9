package differential_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	_ "embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"genie/internal/testbed"
)

//go:embed testdata/describe.nix
var describe string

// flake has the declarations, and an output v that describes it and all its inputs.
func flake(declarations string, formals ...string) testbed.Files {
	const outputs = `{ v = (%s) self; here = toString ./.; copy = "${./.}"; }`
	return flakeOf(declarations, fmt.Sprintf(outputs, describe), formals...)
}

func flakeOf(declarations, outputs string, formals ...string) testbed.Files {
	arguments := strings.Join(append([]string{"self"}, formals...), ", ")
	text := fmt.Sprintf("{\n%s\noutputs = { %s, ... }: %s;\n}\n", declarations, arguments, outputs)
	return testbed.Files{"flake.nix": text, "probe": ""}
}

// join lays each set of files over those before it.
func join(layers ...testbed.Files) testbed.Files {
	all := testbed.Files{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func under(dir string, files testbed.Files) testbed.Files {
	moved := testbed.Files{}
	for name, content := range files {
		moved[filepath.Join(dir, name)] = content
	}
	return moved
}

// repo is a repository on the hub. Each of its commits has a time of its own, and a file that says so.
type repo struct {
	testbed.Repo
	w     *world
	name  string
	files testbed.Files
	head  string // of main
}

// publish makes a repository whose main has two commits with these files.
func (w *world) publish(name string, files testbed.Files) *repo {
	r := &repo{Repo: w.hub.Repo(name), w: w, name: name, files: files}
	r.advance()
	r.advance()
	return r
}

// branch points ref at a new child of main, and returns its id.
func (r *repo) branch(ref string) string {
	r.w.clock += 1000
	stamp := testbed.Files{"stamp": fmt.Sprint(r.w.clock)}
	return r.Snapshot(ref, r.w.clock, join(r.files, stamp), strings.Fields(r.head)...)
}

func (r *repo) advance() { r.head = r.branch("refs/heads/main") }

func (r *repo) url() string { return "https://" + r.name }

// clone makes the checkout that an asker would have.
func (r *repo) clone(options ...string) testbed.Repo {
	dir := r.w.t.TempDir()
	cmd := testbed.GitCommand(r.w.t, dir, slices.Concat([]string{"clone", "-q"}, options, []string{r.url(), "."})...)
	cmd.Env = append(cmd.Env, r.w.hub.Env()...)
	testbed.Run(r.w.t, cmd)
	r.w.age(dir)
	return testbed.OpenRepo(r.w.t, dir)
}

// age makes each index of a checkout newer than its files, as an asker's is. Otherwise it would
// depend on the clock whether git and Nix read the files again, and they convert them differently.
func (w *world) age(dir string) {
	later := time.Now().Add(time.Minute)
	top, err := os.OpenRoot(dir)
	testbed.Check(w.t, err)
	defer top.Close()
	testbed.Check(w.t, fs.WalkDir(top.FS(), ".git", func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.Name() != "index" {
			return err
		}
		return top.Chtimes(path, later, later)
	}))
}

// submodule publishes files, and returns what makes them a submodule at dir.
func (w *world) submodule(dir string, files testbed.Files) testbed.Files {
	r := w.publish(fmt.Sprintf("github.com/o/module%d", w.clock), files)
	pinned := r.head
	r.advance()
	return testbed.Files{
		dir:           "=> " + pinned,
		".gitmodules": fmt.Sprintf("[submodule \"m\"]\n\tpath = %s\n\turl = %s\n", dir, r.url()),
	}
}

// folder writes files where there is no checkout, and so no submodule.
func (w *world) folder(files testbed.Files) string {
	files = maps.Clone(files)
	maps.DeleteFunc(files, func(_, content string) bool { return strings.HasPrefix(content, "=> ") })
	return testbed.Write(w.t, w.t.TempDir(), files)
}

// locked returns the lock file that Nix writes for the flake in a folder of files, or none if it cannot.
func (w *world) locked(files testbed.Files, subdir string) testbed.Files {
	dir := w.folder(files)
	if a := w.nix("flake", "lock", filepath.Join(dir, subdir)); !a.ok {
		w.t.Logf("Nix cannot lock it: %s", a.lastError())
		return nil
	}
	name := filepath.Join(subdir, "flake.lock")
	text, err := os.ReadFile(filepath.Join(dir, name))
	if os.IsNotExist(err) { // there are no inputs
		return nil
	}
	testbed.Check(w.t, err)
	return testbed.Files{name: string(text)}
}

// withLock adds the lock file to a flake at the top of files.
func (w *world) withLock(files testbed.Files) testbed.Files { return join(files, w.locked(files, "")) }

// tarball packs files as git would not: each at a time of its own, with no entries for their folders.
func (w *world) tarball(top string, files testbed.Files, more ...tar.Header) string {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	add := func(header tar.Header, content string) {
		w.clock++
		header.Name, header.ModTime, header.Format = top+header.Name, time.Unix(w.clock, 0), tar.FormatGNU
		header.Size = int64(len(content))
		testbed.Check(w.t, archive.WriteHeader(&header))
		_, err := archive.Write([]byte(content))
		testbed.Check(w.t, err)
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			add(tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}, "")
		} else if strings.HasPrefix(content, "#!") {
			add(tar.Header{Name: name, Mode: 0o700}, content)
		} else {
			add(tar.Header{Name: name, Mode: 0o655}, content)
		}
	}
	for _, header := range more {
		add(header, "")
	}
	testbed.Check(w.t, archive.Close())
	testbed.Check(w.t, compressor.Close())
	return packed.String()
}

// serve puts content on the file server, and returns its URL.
func (w *world) serve(name, content string) string {
	url := w.hub.FileURL(name)
	w.hub.Put(url, content)
	return url
}
