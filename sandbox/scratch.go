package sandbox

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"genie/internal/realpath"
	"genie/quotas"
)

// BaselineRoot is where, below Home, the baseline puts each file and mount whose path is not its own on the host.
const BaselineRoot = "root"

// scratch is the baseline's stand-in for a private file system. It is locked while it is in use.
type scratch struct {
	dir    string
	lock   *flock.Flock
	linked map[string]bool // the mounts' places
}

func lockOn(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

const scratchPrefix = "genie-run-"

func newScratch(parent string, spec Spec) (*scratch, error) {
	parent = cmp.Or(parent, os.TempDir())
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	parent, err := realpath.Of(parent) // Nix refuses a store behind a link
	if err != nil {
		return nil, err
	}
	s, err := claimScratch(parent)
	if err != nil {
		return nil, err
	}
	if err := s.furnish(spec); err != nil {
		return nil, errors.Join(err, s.remove())
	}
	return s, nil
}

// claimScratch also removes what dead workers left. The parent's
// lock keeps a new folder from looking like one of those.
func claimScratch(parent string) (*scratch, error) {
	door := lockOn(parent)
	if err := door.Lock(); err != nil {
		return nil, err
	}
	defer door.Close()
	left, _ := fs.Glob(os.DirFS(parent), scratchPrefix+"*") // the pattern is well formed
	for _, name := range left {
		old := scratch{dir: filepath.Join(parent, name), lock: lockOn(filepath.Join(parent, name))}
		if free, _ := old.lock.TryLock(); free {
			_ = old.remove() // the next run tries again
		}
	}
	dir, err := os.MkdirTemp(parent, scratchPrefix)
	if err != nil {
		return nil, err
	}
	s := &scratch{dir, lockOn(dir), map[string]bool{}}
	return s, s.lock.Lock()
}

func (s *scratch) home() string { return filepath.Join(s.dir, "home") }

func (s *scratch) bin() string { return filepath.Join(s.dir, "bin") }

func (s *scratch) place(path string) string {
	if below, ok := strings.CutPrefix(path, Home+"/"); ok {
		return filepath.Join(s.home(), below)
	}
	return filepath.Join(s.home(), BaselineRoot, path)
}

func (m Mount) inPlace() bool {
	source, err := filepath.Abs(m.Source)
	return err == nil && source == m.Target
}

func (s *scratch) furnish(spec Spec) error {
	err := errors.Join(os.Mkdir(s.home(), 0o700), os.Mkdir(s.bin(), 0o700))
	for _, p := range spec.Programs {
		err = errors.Join(err, os.Symlink(p.Path, filepath.Join(s.bin(), p.Name)))
	}
	for _, f := range spec.Files {
		path := s.place(f.Path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, f.Data, 0o644))
	}
	for _, m := range spec.Mounts {
		if !m.inPlace() {
			s.linked[s.place(m.Target)] = true
			err = errors.Join(err, linkTree(m.Source, s.place(m.Target)))
		}
	}
	return err
}

// linkTree copies folders and hard-links the rest, since Nix does not take a symbolic link for a store path.
//
//nolint:gosec // no race on the paths: only the worker writes the source, and the command has not started
func linkTree(from, to string) error {
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		copied := to + strings.TrimPrefix(path, from)
		if d.IsDir() {
			return os.Mkdir(copied, 0o755)
		}
		return os.Link(path, copied)
	})
}

// written is what the command has put on the disk. As on the sandbox's tmpfs, it counts as memory.
func (s *scratch) written() (total int64) {
	_ = filepath.WalkDir(s.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // files come and go
		}
		if s.linked[path] {
			return fs.SkipDir
		}
		if info, err := d.Info(); err == nil {
			total += quotas.Cost(info.Size())
		}
		return nil
	})
	return total
}

// visible lists the host paths that the command may use.
func (s *scratch) visible(spec Spec, sh Program) []Mount {
	paths := []Mount{
		{Source: s.dir, Writable: true},
		{Source: os.DevNull, Writable: true},
		{Source: "/dev/urandom"},
	}
	if !spec.NoProc {
		paths = append(paths, Mount{Source: "/proc"})
	}
	// libgit2, in Nix, does without this file if it is absent, and fails if it is forbidden.
	if !missing("/etc/gitconfig") {
		paths = append(paths, Mount{Source: "/etc/gitconfig"})
	}
	for _, p := range append([]Program{sh}, spec.Programs...) {
		for _, need := range p.Needs {
			paths = append(paths, Mount{Source: need})
		}
	}
	for _, m := range spec.Mounts {
		if m.inPlace() {
			paths = append(paths, m)
		}
	}
	return paths
}

func (s *scratch) remove() error {
	defer s.lock.Close()
	// Nix makes its store's folders read-only.
	_ = filepath.WalkDir(s.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			_ = os.Chmod(path, 0o700) //nolint:gosec // nothing of the run is left to swap a link in
		}
		return nil // RemoveAll reports what is in the way
	})
	return os.RemoveAll(s.dir)
}
