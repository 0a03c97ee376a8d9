package eval

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"genie/eval/nix"
	"genie/internal/fault"
)

// Limits on pasted files. A chat message holds 64 KiB, and a lock file of 177 inputs about 100.
const (
	maxPastedFiles = 500
	maxPastedBytes = 384 << 10
	maxNameInPath  = 255
)

func checkFiles(files map[string]string) error {
	if len(files) > maxPastedFiles {
		return fmt.Errorf("files has more than the limit of %d; give a repository for the rest", maxPastedFiles)
	}
	total := 0
	spelled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := checkPastedPath(name); err != nil {
			return err
		}
		if other, taken := spelled[path.Clean(name)]; taken {
			return fmt.Errorf("files: %q and %q are one file; give it once", other, name)
		}
		spelled[path.Clean(name)] = name
		total += len(name) + len(files[name])
	}
	if total > maxPastedBytes {
		return fmt.Errorf("files is larger than the limit of %s; give a repository for the rest",
			humanize.IBytes(maxPastedBytes))
	}
	for _, name := range slices.Sorted(maps.Keys(spelled)) {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := spelled[dir]; isFile {
				return fmt.Errorf("files: %q is a file, so %q cannot be below it", dir, name)
			}
		}
	}
	return nil
}

func checkPastedPath(name string) error {
	// Whether there is that much above the source's folder is known only once it is fetched.
	below := name
	for strings.HasPrefix(below, "../") {
		below = below[len("../"):]
	}
	parts := strings.Split(below, "/")
	isFile := path.Clean(below) != "." && !strings.HasSuffix(name, "/")
	odd := func(part string) bool { return part == ".." || part == ".git" || len(part) > maxNameInPath }
	if len(name) > maxSubdirBytes || !filepath.IsLocal(below) || !isFile ||
		slices.ContainsFunc(parts, odd) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf(`files: %.100q must be a file's relative path, such as hosts/a.nix, of at most %d bytes `+
			`and with no ".git", or ".." past its start`, name, maxSubdirBytes)
	}
	return nil
}

// asTyped is code without what an editor or a clipboard added. Nix takes a byte-order mark
// for a syntax error, and keeps a carriage return in an indented string.
func asTyped(code string) string {
	return strings.ReplaceAll(strings.TrimPrefix(code, "\ufeff"), "\r\n", "\n")
}

// pastedEntries are checked files, in order. Only Nix code is tidied: other files are data, and stay as they are.
func pastedEntries(files map[string]string) []nix.Entry {
	var entries []nix.Entry
	for name, text := range files {
		if path.Ext(name) == ".nix" || path.Base(name) == "flake.lock" {
			text = asTyped(text)
		}
		entries = append(entries, nix.Entry{Path: path.Clean(name), Text: text})
	}
	slices.SortFunc(entries, func(a, b nix.Entry) int { return strings.Compare(a.Path, b.Path) })
	return entries
}

// overlay lays the plan's files over a source. Their paths start at the folder that it names, as that of file does.
func (j *job) overlay(ctx context.Context, root placed, p *plan) (placed, error) {
	base := root
	if p.Source.Commit.Linked {
		base = linkedFolder(root, p.Question)
	}
	top := placed{tree: root.tree}
	entries := slices.Clone(p.Files)
	for i, e := range p.Files {
		entries[i].Path = path.Join(base.self.Subdir, e.Path)
		if !filepath.IsLocal(entries[i].Path) {
			return placed{}, fault.BadRequest.Errorf("files: %.200q is outside the source; correct the path", e.Path)
		}
		folder := path.Dir(e.Path)
		meantFromTop := base.self.Subdir != "" && !base.has(e.Path) &&
			(top.has(e.Path) || top.has(folder) && !base.has(folder))
		if meantFromTop {
			j.warn(fmt.Sprintf("The pasted %.200q became the new file %.200q, since paths start at the source's "+
				"folder; ../ leads above it.", e.Path, entries[i].Path))
		}
	}
	tree, err := j.inputs.Overlay(ctx, root.tree, entries)
	if err != nil {
		return placed{}, err
	}
	j.hold(tree)
	// As in a checkout with edits, the commit is then only what they lie on.
	if root.self.Rev != "" && tree.Hash != root.tree.Hash {
		root.self.DirtyRev, root.self.Rev, root.self.RevCount = root.self.Rev, "", 0
	}
	root.tree = tree
	return root, nil
}

// linkedFolder is the folder of the flake that a link leads to or, with no flake, of what it shows.
func linkedFolder(shown placed, q nix.Question) placed {
	if flake, found := shown.nearest(flakeFile); found && q.IsOfFlake() {
		return flake
	}
	if shown.isFolder() {
		return shown
	}
	return shown.in("..")
}

func isFlakeFile(e nix.Entry) bool { return e.Path == flakeFile }
