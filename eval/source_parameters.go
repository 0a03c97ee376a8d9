package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// literalInQuery keeps a plus a plus and a semicolon a semicolon, as Nix reads them.
var literalInQuery = strings.NewReplacer("+", "%2B", ";", "%3B")

func parseSourceQuery(query string) (url.Values, error) {
	values, err := url.ParseQuery(literalInQuery.Replace(query))
	if err != nil {
		return nil, fmt.Errorf("the source's ?parameters: %w; write a percent sign as %%25", err)
	}
	return values, nil
}

// withParameters is s as the part of its reference after the question mark changes it.
func (s Source) withParameters(query string) (Source, error) {
	values, err := parseSourceQuery(query)
	if err != nil {
		return Source{}, err
	}
	return s.withValues(values)
}

// sourceParameters are those that withValues knows.
var sourceParameters = []string{
	"dir", "ref", "rev", "narHash", "shallow", "submodules", "lfs", "exportIgnore",
	// These change nothing: any ref's commit can be fetched, and the rest are facts that the worker measures.
	"allRefs", "lastModified", "revCount", "__final",
}

func (s Source) withValues(values url.Values) (Source, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := checkSourceParameter(name, values.Get(name)); err != nil {
			return Source{}, err
		}
	}
	s.Rev = cmp.Or(values.Get("rev"), values.Get("ref"), s.Rev)
	s.Subdir = cleanSubdir(values.Get("dir"))
	s.NarHash = values.Get("narHash")
	s.Shallow = values.Get("shallow") == "1"
	s.Submodules = values.Get("submodules") == "1"
	s.LFS = values.Get("lfs") == "1"
	s.ExportIgnore = values.Get("exportIgnore") == "1"
	if s.Dir == "" {
		return s, nil
	}
	if s.Rev != "" {
		return Source{}, errors.New("a directory is evaluated as it is now, with no ref or rev; " +
			"check that revision out, as git worktree add does, and name its directory")
	}
	// With a narHash, lastModified is what Nix measured and printed. Without, Nix is being told to pretend.
	if values.Has("revCount") || (values.Has("lastModified") && s.NarHash == "") {
		return Source{}, errors.New("a directory has its own revCount and lastModified; leave those out")
	}
	return s, nil
}

func checkSourceParameter(name, value string) error {
	if !slices.Contains(sourceParameters, name) {
		return fmt.Errorf("the source's parameter %.40q is not supported; there are dir, ref, rev, narHash, shallow, "+
			"submodules, lfs, exportIgnore, and for a forge host; a tarball's URL keeps its own after tarball+", name)
	}
	if name != "lastModified" && name != "revCount" {
		return nil
	}
	if _, err := strconv.ParseUint(value, 10, 63); err != nil {
		return fmt.Errorf("the source's %s is %.40q; it must be a number, or be left out", name, value)
	}
	return nil
}

func cleanSubdir(dir string) string {
	dir = strings.TrimSuffix(path.Clean(dir), "/")
	if dir == "." {
		return ""
	}
	return dir
}

// asGitIfNeeded is for the spellings that are the worker's own and stand for a forge's archive. That has no
// submodules or LFS content, so asking for either makes it a git reference, still of one commit.
func (s Source) asGitIfNeeded() Source {
	switch {
	case s.Git:
	case s.Submodules || s.LFS:
		s.Git, s.Shallow = true, true
	default:
		s.ExportIgnore = false // as an archive is already
	}
	return s
}
