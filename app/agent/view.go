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

	"genie/internal/realpath"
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
	dir          string
	own          *ownPaths
	system       sandbox.Program   // all that is shown read-only
	interpreters []sandbox.Program // of the command, if it is a script
}

func newView(dir string, own *ownPaths) *view {
	v := &view{dir: dir, own: own}
	for _, path := range installed {
		_ = v.system.Add(path) // no host has them all
	}
	return v
}

func within(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (v *view) shown(resolved string) bool {
	return within(resolved, v.dir) || withinAny(resolved, v.system.Needs)
}

var errThroughDir = errors.New(
	"it is reached by a link in the writable directory, which a command could have planted; name its target")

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
	target := p.Needs[0]
	for link := range p.Links {
		if within(link, v.dir) && !v.shown(target) {
			return fmt.Errorf("%s: %w", path, errThroughDir)
		}
	}
	if target == "/" {
		return errors.New("the whole host cannot be shown; name the folders that are needed")
	}
	if err := v.own.refuse(target); err != nil {
		return fmt.Errorf("%w; name only what lies outside its stores", err)
	}
	return v.system.Add(path)
}

// command finds a program, and shows it if it is installed somewhere of its own.
// A relative path is from the directory.
func (v *view) command(name string) (string, error) {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		name = filepath.Join(v.dir, name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("the command %q cannot be run: %w", name, errors.Unwrap(err))
	}
	resolved, err := realpath.Of(path)
	if err != nil {
		return "", err
	}
	if err := v.show(path); err != nil {
		return "", err
	}
	if within(resolved, v.dir) {
		// An earlier command may have written it, so what it asks for is not shown.
		return path, nil
	}
	// A package from npm finds its own parts in its neighbours.
	if before, _, found := strings.Cut(resolved, "/node_modules/"); found {
		if err := v.show(before + "/node_modules"); err != nil {
			return "", err
		}
	}
	if err := v.showInterpreter(resolved); err != nil {
		return "", err
	}
	return path, nil
}

// maxInterpreters is the kernel's own limit on scripts that run scripts.
const maxInterpreters = 4

// showInterpreter shows the program that runs a file, if the file is a script.
func (v *view) showInterpreter(file string) error {
	name := interpreterOf(file)
	if name == "" || len(v.interpreters) >= maxInterpreters {
		return nil
	}
	// It is counted before it is followed, so that a cycle of scripts ends at the limit.
	i := len(v.interpreters)
	v.interpreters = append(v.interpreters, sandbox.Program{})
	path, err := v.command(name)
	if err != nil {
		return err
	}
	v.interpreters[i] = sandbox.Program{Name: filepath.Base(path), Path: path}
	return nil
}

// interpreterOf returns the program in a script's first line, seeing through env.
func interpreterOf(path string) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _, _ := bufio.NewReader(f).ReadLine() // what cannot be read is no script
	rest, isScript := strings.CutPrefix(string(line), "#!")
	if !isScript {
		return ""
	}
	for word := range strings.FieldsSeq(rest) {
		if filepath.Base(word) != "env" && !strings.HasPrefix(word, "-") && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// searchPath keeps the folders of the worker's PATH that can be seen.
func (v *view) searchPath() string {
	path := []string{sandbox.BinDir}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		resolved, err := filepath.EvalSymlinks(dir)
		if err == nil && v.shown(resolved) && !slices.Contains(path, resolved) {
			path = append(path, resolved)
		}
	}
	return strings.Join(path, ":")
}

// inSight returns those of the real paths that would be seen.
func (v *view) inSight(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !v.shown(path) })
}

// mounts gives the directory, and covers the protected paths that would be seen, parents before children.
func (v *view) mounts(writable bool, hidden, frozen []string) (mounts []sandbox.Mount) {
	frozen = v.inSight(frozen)
	hidden = v.inSight(hidden)

	byTarget := map[string]sandbox.Mount{}
	bind := func(path string) {
		canWrite := writable && within(path, v.dir) && !withinAny(path, frozen)
		byTarget[path] = sandbox.Mount{Source: path, Target: path, Writable: canWrite}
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
		if isDir(path) {
			cover.Source = sandbox.Empty
		}
		byTarget[path] = cover
	}
	for _, target := range slices.Sorted(maps.Keys(byTarget)) {
		if !v.covered(target, hidden) {
			mounts = append(mounts, byTarget[target])
		}
	}
	return mounts
}

// covered reports whether target lies beneath a hidden folder, where a mount would show it again.
// The directory, with all in it, is exempt from a hidden folder that holds it.
func (v *view) covered(target string, hidden []string) bool {
	return slices.ContainsFunc(hidden, func(folder string) bool {
		beneath := target != folder && within(target, folder)
		exempt := within(v.dir, folder) && within(target, v.dir)
		return beneath && !exempt
	})
}
