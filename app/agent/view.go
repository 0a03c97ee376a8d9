package agent

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"genie/sandbox"
)

// installed is where distributions keep programs. The rest of /etc stays out of sight.
var installed = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/run/current-system/sw",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime",
}

// view is what a command sees of the host. Working it out runs nothing, since an
// earlier command may have written any file in the directory.
type view struct {
	dir    string
	system sandbox.Program // all that is shown read-only
	tools  []sandbox.Program
}

func newView(dir string) *view {
	v := &view{dir: dir}
	for _, path := range installed {
		_ = v.system.Add(path) // no host has them all
	}
	return v
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func (v *view) shown(resolved string) bool {
	return within(resolved, v.dir) || slices.ContainsFunc(v.system.Needs, func(dir string) bool { return within(resolved, dir) })
}

var errThroughDir = errors.New("it is reached by a link in the writable directory, which a command could have planted; name its target")

// show adds a path, with the links that lead to it.
func (v *view) show(path string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	var p sandbox.Program
	if err := p.Add(path); err != nil {
		return err
	}
	for link := range p.Links {
		if within(link, v.dir) && !v.shown(p.Needs[0]) {
			return fmt.Errorf("%s: %w", path, errThroughDir)
		}
	}
	if p.Needs[0] == "/" {
		return errors.New("the whole host cannot be shown; name the folders that are needed")
	}
	return v.system.Add(path)
}

// command finds a program, and shows it if it is installed somewhere of its own. A relative path is from the directory.
func (v *view) command(name string) (string, error) {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(v.dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the command %q cannot be run: %w", name, errors.Unwrap(err))
	}
	resolved, err := realPath(path)
	if err != nil {
		return "", err
	}
	if err := v.show(path); err != nil || within(resolved, v.dir) {
		return path, err
	}
	// A package from npm finds its own parts in its neighbours.
	if before, _, found := strings.Cut(resolved, "/node_modules/"); found {
		err = v.show(before + "/node_modules")
	}
	if interpreter := interpreterOf(resolved); err == nil && interpreter != "" && len(v.tools) < maxInterpreters {
		v.tools = append(v.tools, sandbox.Program{})
		tool := len(v.tools) - 1
		if interpreter, err = v.command(interpreter); err == nil {
			v.tools[tool] = sandbox.Program{Name: filepath.Base(interpreter), Path: interpreter}
		}
	}
	return path, err
}

// maxInterpreters is the kernel's own limit on scripts that run scripts.
const maxInterpreters = 4

// interpreterOf returns the program in a script's first line, seeing through env.
func interpreterOf(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _, _ := bufio.NewReader(f).ReadLine() // what cannot be read is no script
	if rest, isScript := strings.CutPrefix(string(line), "#!"); isScript {
		for word := range strings.FieldsSeq(rest) {
			if filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
				return word
			}
		}
	}
	return ""
}

// searchPath keeps the folders of the worker's PATH that can be seen.
func (v *view) searchPath() string {
	path := []string{sandbox.BinDir}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && v.shown(resolved) && !slices.Contains(path, resolved) {
			path = append(path, resolved)
		}
	}
	return strings.Join(path, ":")
}

// inSight returns the real paths of those that exist and would be seen.
func (v *view) inSight(paths []string) (seen []string) {
	for _, path := range paths {
		if resolved, err := realPath(path); path != "" && err == nil && v.shown(resolved) {
			seen = append(seen, resolved)
		}
	}
	return seen
}

// mounts gives the directory, and covers the protected paths that would be seen, parents before children.
func (v *view) mounts(writable bool, hidden, frozen []string) (mounts []sandbox.Mount) {
	frozen = v.inSight(frozen)
	hidden = slices.DeleteFunc(v.inSight(hidden), func(path string) bool { return slices.Contains(v.system.Needs, path) }) // it was named
	at := map[string]sandbox.Mount{}
	bind := func(path string) {
		at[path] = sandbox.Mount{Source: path, Target: path, Writable: writable && within(path, v.dir) &&
			!slices.ContainsFunc(frozen, func(f string) bool { return within(path, f) })}
	}
	bind(v.dir)
	for _, path := range slices.Concat(frozen, hidden) {
		// A mount point cannot be renamed, so no other file can take a protected one's path.
		for ; within(path, v.dir); path = filepath.Dir(path) {
			bind(path)
		}
	}
	for _, path := range hidden {
		cover := sandbox.Mount{Source: os.DevNull, Target: path}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			cover.Source = sandbox.Empty
		}
		at[path] = cover
	}
	for _, target := range slices.Sorted(maps.Keys(at)) {
		if !slices.ContainsFunc(hidden, func(h string) bool {
			granted := within(v.dir, h) && within(target, v.dir)
			return h != target && within(target, h) && !granted
		}) {
			mounts = append(mounts, at[target])
		}
	}
	return mounts
}
