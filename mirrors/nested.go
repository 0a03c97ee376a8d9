package mirrors

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// declaredScript prints a working tree's origin and NUL, "moved" or nothing and NUL, and then its .gitmodules.
const declaredScript = `cd "$1"
[ -f .gitmodules ] || exit 0
git config -z remote.origin.url || printf '\0'
git -c core.checkStat=minimal diff --quiet --no-ext-diff --no-textconv --ignore-submodules=dirty HEAD -- || printf moved
printf '\0'
git config -z --no-includes --file .gitmodules --list`

// addSubmodules adds what the checkout's .gitmodules declares, and returns the paths of those that are checked out.
func (r *checkoutReader) addSubmodules(
	ctx context.Context, c *Checkout, dir string, listed index, depth int,
) (taken []string, err error) {
	out, err := r.run(ctx, dir, declaredScript)
	if err != nil {
		return nil, explainGitmodules(err)
	}
	origin, rest, _ := strings.Cut(out, "\x00")
	moved, config, _ := strings.Cut(rest, "\x00")
	c.Moved = moved != "" && !c.Dirty
	for _, declared := range parseGitmodules(config, origin, listed.gitlinks) {
		if !isRepository(dir, declared.Path) {
			c.Absent = append(c.Absent, declared)
			continue
		}
		inner, err := r.readInner(ctx, dir, declared.Path, depth)
		if err != nil {
			return nil, err
		}
		c.include(declared.Path, inner)
		taken = append(taken, declared.Path)
	}
	return taken, nil
}

// addNewFiles adds all that was written into a thread's checkout, apart from the submodules that are taken already.
func (r *checkoutReader) addNewFiles(
	ctx context.Context, c *Checkout, dir string, listed index, taken []string, depth int,
) error {
	for _, name := range listed.untracked {
		folder, isNested := strings.CutSuffix(name, "/")
		if !isNested {
			c.addNew(name)
		} else if !slices.Contains(taken, folder) {
			if err := c.addAllBelow(dir, folder); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(listed.gitlinks)) {
		if slices.Contains(taken, name) {
			continue
		}
		if err := r.addBelowGitlink(ctx, c, dir, name, depth); err != nil {
			return err
		}
	}
	return nil
}

// addBelowGitlink adds the files in the folder of a submodule that Nix would leave out, if any are new or changed.
func (r *checkoutReader) addBelowGitlink(ctx context.Context, c *Checkout, dir, name string, depth int) error {
	if !isRepository(dir, name) {
		return c.addAllBelow(dir, name)
	}
	inner, err := r.readInner(ctx, dir, name, depth)
	if err == nil && inner.Dirty {
		c.include(name, inner)
	}
	return err
}

func (r *checkoutReader) readInner(ctx context.Context, dir, name string, depth int) (Checkout, error) {
	if err := r.budget.Admit(depth + 1); err != nil {
		return Checkout{}, err
	}
	return r.read(ctx, filepath.Join(dir, name), depth+1)
}

// include makes the checkout at the path folder part of c.
func (c *Checkout) include(folder string, inner Checkout) {
	c.Dirty = c.Dirty || inner.Dirty
	c.Moved = c.Moved || inner.Moved
	c.Files = append(c.Files, folder)
	for _, name := range inner.Files {
		c.Files = append(c.Files, path.Join(folder, name))
	}
	for _, name := range inner.Gitlinks {
		c.Gitlinks = append(c.Gitlinks, path.Join(folder, name))
	}
	for _, absent := range inner.Absent {
		absent.Path = path.Join(folder, absent.Path)
		c.Absent = append(c.Absent, absent)
	}
}

func (c *Checkout) addNew(name string) {
	c.Files = append(c.Files, name)
	c.Dirty = true
}

// addAllBelow adds the files and links in a folder that git does not look into.
func (c *Checkout) addAllBelow(dir, folder string) error {
	if !isWithin(dir, folder) {
		return nil
	}
	start := filepath.Join(dir, folder)
	return filepath.WalkDir(start, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() != ".git" && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink):
			c.addNew(folder + strings.TrimPrefix(name, start))
		}
		return nil
	})
}

func isRepository(dir, name string) bool { return isWithin(dir, name) && exists(dir, name, ".git") }

// isWithin reports whether name exists in dir with no link on the way to it.
func isWithin(dir, name string) bool {
	top, topErr := filepath.EvalSymlinks(dir)
	target, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	return topErr == nil && err == nil && filepath.IsLocal(name) && target == filepath.Join(top, name)
}
