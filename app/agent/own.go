package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"genie/internal/realpath"
	"genie/sandbox"
)

// Own is the worker's own files. They are kept from a command even inside a folder that it is given.
type Own struct {
	// State is hidden. A folder in it that is not among Hidden is the operator's, and may be given by name.
	State string
	// Checkouts holds a folder for each thread. One of those may be given, though a hidden folder holds it.
	Checkouts string
	// Hidden cannot be read, and Frozen cannot be changed. An empty path is none.
	Hidden, Frozen []string
}

// ownPaths is [Own] with every link followed.
type ownPaths struct {
	state, checkouts string
	hidden, frozen   []string
	// links lead to the worker's files. Whoever can replace one can give the worker other files.
	links []string
	// missing is the first name that is not there, on the way to each file that does not exist yet.
	missing []string
}

func (o Own) resolve() (*ownPaths, error) {
	workDir, err := syscall.Getwd()
	if err != nil {
		workDir = "/" // it has been removed, so a relative path names nothing
	}
	p := &ownPaths{}
	p.state, err = realpath.Of(o.State)
	if err != nil {
		return nil, err
	}
	p.checkouts, _ = realpath.Of(o.Checkouts) // there may be none yet
	p.follow(workDir, o.State)
	p.frozen = p.follow(workDir, o.Frozen...)
	p.hidden = p.follow(workDir, o.Hidden...)
	// An operator may have moved a part of a store to another disk.
	for _, store := range slices.Clone(p.hidden) {
		p.hidden = append(p.hidden, p.follow(workDir, linksIn(store)...)...)
	}
	return p, nil
}

func linksIn(dir string) (links []string) {
	if !isDir(dir) {
		return nil
	}
	entries, _ := os.ReadDir(dir) // what the worker cannot read, a command cannot either
	for _, e := range entries {
		if e.Type() == fs.ModeSymlink {
			links = append(links, filepath.Join(dir, e.Name()))
		}
	}
	return links
}

// follow returns the real paths of those that exist, and notes the links and missing names on the way.
func (p *ownPaths) follow(workDir string, paths ...string) (resolved []string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		for _, reading := range readings(workDir, path) {
			var way sandbox.Program
			err := way.Add(reading)
			if absent, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrNotExist) {
				p.missing = append(p.missing, absent.Path)
			}
			p.links = slices.AppendSeq(p.links, maps.Keys(way.Links))
			resolved = append(resolved, way.Needs...)
		}
	}
	return slices.Compact(resolved)
}

// readings are a path as Go cleans it and as the kernel walks it, which differ where ".." follows a link.
func readings(workDir, path string) []string {
	cleaned, _ := filepath.Abs(path) // it fails only where a relative path names nothing
	if !filepath.IsAbs(path) {
		path = workDir + "/" + path
	}
	return []string{cleaned, path}
}

// covers are the paths to hide from a command that would see them.
func (p *ownPaths) covers() []string { return append([]string{p.state}, p.hidden...) }

// refuse returns an error for a real path that is one of the worker's own, or lies in one.
func (p *ownPaths) refuse(path string) error {
	ofOneThread := p.checkouts != "" && path != p.checkouts && within(path, p.checkouts)
	inHidden := slices.ContainsFunc(p.hidden, func(hidden string) bool {
		exempt := ofOneThread && within(p.checkouts, hidden)
		return within(path, hidden) && !exempt
	})
	lockOrSocket := filepath.Dir(path) == p.state && !isDir(path)
	if inHidden || lockOrSocket || path == p.state {
		return fmt.Errorf("the command would have %s, which is the worker's own", path)
	}
	return nil
}

// checkWritable refuses a directory in which a command could put a file of its own where the worker will look.
// A mount protects what exists, but not a link or a name that is still free.
func (p *ownPaths) checkWritable(dir string) error {
	protected := slices.Concat(p.covers(), p.frozen)
	canChange := func(path string) bool {
		mountedOver := slices.ContainsFunc(protected, func(mount string) bool {
			return within(mount, dir) && within(path, mount)
		})
		return within(path, dir) && !mountedOver
	}
	if i := slices.IndexFunc(p.links, canChange); i >= 0 {
		return fmt.Errorf("the command could replace the link %s, which leads to the worker's own files", p.links[i])
	}
	if i := slices.IndexFunc(p.missing, canChange); i >= 0 {
		return fmt.Errorf("the command could make %s, where the worker's own files will be looked for", p.missing[i])
	}
	return nil
}
