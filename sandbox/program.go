package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Program is an executable and the host files that it needs in order to run.
// Only those are mounted, so the sandbox assumes no distribution's layout.
type Program struct {
	Name    string            `json:"name"`
	Path    string            `json:"path"`    // the same inside and outside
	Version string            `json:"version"` // the first line of --version, if asked for
	Needs   []string          `json:"needs"`   // real paths to mount
	Links   map[string]string `json:"links"`   // the symbolic links that lead to them
}

// packages names the package for each program whose absence has to be explained.
var packages = map[string]string{"bwrap": "bubblewrap", "nix": "nix-bin", "git": "git"}

func lookPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		remedy := "install it, or add its folder to PATH"
		if pkg, ok := packages[name]; ok {
			remedy = "install it (on Debian and Ubuntu: apt-get install " + pkg + ")"
		}
		return "", &SetupError{name + " is not installed", remedy}
	}
	return filepath.Abs(path)
}

// Program finds an executable on the worker's PATH. Each of inspect may add to
// what is known of it. The answer is kept until the executable changes.
func (r *Runner) Program(
	ctx context.Context, name string, inspect ...func(context.Context, *Program) error,
) (Program, error) {
	path, err := lookPath(name)
	if err != nil {
		return Program{}, err
	}
	return r.programs.get(path, len(inspect), func() (Program, error) {
		p := Program{Name: filepath.Base(name), Path: path}
		if err := p.AddExecutable(ctx, path); err != nil {
			return Program{}, fmt.Errorf("find what %s needs: %w", path, err)
		}
		for _, f := range inspect {
			if err := f(ctx, &p); err != nil {
				return Program{}, fmt.Errorf("examine %s: %w", path, err)
			}
		}
		return p, nil
	})
}

// programCache spares each command-line run the cost of asking the loader and the program again.
type programCache struct {
	dir   string
	mu    sync.Mutex
	known map[string]Program
}

// programFormat changes whenever what is recorded does.
const programFormat = 2

func (c *programCache) get(path string, variant int, find func() (Program, error)) (Program, error) {
	var st unix.Stat_t
	if err := unix.Stat(path, &st); err != nil {
		return Program{}, fmt.Errorf("stat %s: %w", path, err)
	}
	sum := sha256.Sum256(fmt.Append(nil, programFormat, variant, path, st.Dev, st.Ino, st.Size, st.Ctim))
	file := filepath.Join(c.dir, fmt.Sprintf("%s-%x.json", filepath.Base(path), sum[:8]))

	c.mu.Lock()
	defer c.mu.Unlock()
	if p, ok := c.known[file]; ok {
		return p, nil
	}
	p, ok := load(file)
	if !ok {
		var err error
		p, err = find()
		if err != nil {
			return Program{}, err
		}
		c.save(file, p)
	}
	if c.known == nil {
		c.known = map[string]Program{}
	}
	c.known[file] = p
	return p, nil
}

// load gives false for a record that is absent or damaged, or that names a path which has gone.
func load(file string) (Program, bool) {
	data, err := os.ReadFile(file)
	if err != nil {
		return Program{}, false
	}
	var p Program
	if err := json.Unmarshal(data, &p); err != nil {
		return Program{}, false
	}
	return p, !slices.ContainsFunc(p.Needs, missing)
}

// save is best effort: without the file, the next start is only slower.
func (c *programCache) save(file string, p Program) {
	if c.dir == "" {
		return
	}
	data, _ := json.Marshal(p) // strings always can be
	_ = os.MkdirAll(c.dir, 0o700)
	_ = renameio.WriteFile(file, data, 0o600)
}

func missing(path string) bool {
	_, err := os.Lstat(path)
	return err != nil
}
