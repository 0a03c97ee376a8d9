package eval

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakefile"
	"genie/internal/flakelock"
	"genie/internal/textfile"
)

// The files of a flake.
const (
	flakeFile = "flake.nix"
	lockFile  = "flake.lock"
)

// in is the same tree, at a folder that is named from the present one.
func (p placed) in(folder string) placed {
	p.self.Subdir = path.Join(p.self.Subdir, folder)
	if p.self.Subdir == "." {
		p.self.Subdir = ""
	}
	return p
}

// isOutside is true for a folder that is named from above the tree's top.
func (p placed) isOutside() bool { return !filepath.IsLocal(path.Clean(p.self.Subdir)) }

// open opens a file of the flake's folder. No link leads it out of the tree.
func (p placed) open(name string) (*os.File, error) {
	return os.OpenInRoot(p.tree.Dir(), path.Join(p.self.Subdir, name))
}

// has is true for a link too, wherever it leads: Nix is the one to follow it.
func (p placed) has(name string) bool {
	top, err := os.OpenRoot(p.tree.Dir())
	if err != nil {
		return false
	}
	defer top.Close()
	_, err = top.Lstat(path.Join(p.self.Subdir, name))
	return err == nil
}

func (p placed) isFolder() bool {
	f, err := p.open(".")
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	return err == nil && info.IsDir()
}

// nearest is the folder at or above this one that has the file.
func (p placed) nearest(name string) (_ placed, found bool) {
	for !p.has(name) {
		if p.self.Subdir == "" {
			return p, false
		}
		p = p.in("..")
	}
	return p, true
}

// code is a .nix file's text, to one byte past what the worker parses. A file that cannot be read has none.
func (p placed) code(name string) []byte {
	f, err := p.open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, flakefile.MaxBytes+1))
	if err != nil {
		return nil
	}
	return text
}

// declared is false for a flake.nix that only Nix can read, or find fault with.
func (p placed) declared() (_ flakefile.Flake, understood bool) {
	flake, err := flakefile.Parse(p.code(flakeFile))
	return flake, err == nil
}

// lock is a flake's lock file. With none, root has no inputs.
type lock struct {
	root *flakelock.Node
	text []byte
	// unreadable means a fault in the file, which is Nix's to report, in its own words.
	unreadable bool
}

func (p placed) lock() (lock, error) {
	l := lock{root: &flakelock.Node{}}
	f, err := p.open(lockFile)
	if err != nil {
		l.unreadable = !errors.Is(err, fs.ErrNotExist)
		return l, nil
	}
	defer f.Close()
	l.text, err = textfile.Read(f, nix.MaxLockBytes)
	if _, large := errors.AsType[*textfile.TooLargeError](err); large {
		return l, fault.Limit.Errorf("flake.lock: %w", err)
	}
	if root, err := flakelock.Parse(l.text); err == nil {
		l.root = root
	} else {
		l.unreadable = true
	}
	return l, nil
}
