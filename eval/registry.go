package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"genie/internal/defaults"
	"genie/internal/fault"
	"genie/mirrors"
)

// Registry gives names to sources. Each value is a repository, a link, a tarball or an absolute directory.
type Registry map[string]string

// DefaultRegistry names nixpkgs, home-manager and nix-darwin.
func DefaultRegistry() Registry { return defaults.Registry() }

const (
	maxNameBytes     = 100
	maxRegistryNames = 1000
)

var registryName = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

func checkName(name string) error {
	if len(name) > maxNameBytes || !registryName.MatchString(name) {
		return fmt.Errorf("%.100q cannot be a name in the registry: that is a letter, then letters, digits, - and _, "+
			"of at most %d bytes", name, maxNameBytes)
	}
	return nil
}

func (r Registry) check() error {
	if len(r) > maxRegistryNames {
		return fmt.Errorf("eval.registry has more than the limit of %d names", maxRegistryNames)
	}
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if err := checkName(name); err != nil {
			return fmt.Errorf("eval.registry: %w", err)
		}
		if _, err := r.entry(name); err != nil {
			return err
		}
	}
	return nil
}

// resolve replaces a Name by the source that it stands for, and leaves any other source as it is.
func (r Registry) resolve(s Source) (Source, error) {
	if s.Name == "" {
		return s, nil
	}
	entry, err := r.entry(s.Name)
	if err != nil {
		return Source{}, fault.BadRequest.Wrap(err)
	}
	if entry.Link != "" && (s.Rev != "" || s.Subdir != "") {
		return Source{}, fault.BadRequest.Errorf("%s is a browser's link in eval.registry, which fixes its revision "+
			"and folder; leave those out, or name the repository itself", s.Name)
	}
	if s.Rev != "" {
		if !entry.isRepository() {
			return Source{}, fault.BadRequest.Errorf("%s is not a repository in eval.registry, so it has no "+
				"revision %q; leave that out, or name the repository itself", s.Name, s.Rev)
		}
		entry.Rev = s.Rev
		entry.NarHash = "" // it was another revision's
	}
	entry.Subdir = cmp.Or(s.Subdir, entry.Subdir)
	entry.NarHash = cmp.Or(s.NarHash, entry.NarHash)
	return entry, nil
}

// Remote is the git repository that a source's spelling leads to, whatever revision it names.
func (r Registry) Remote(repo string) (mirrors.Remote, error) {
	s, err := r.repository(repo, "")
	return s.Remote, err
}

// repository is for what only a git repository will do for.
func (r Registry) repository(repo, rev string) (Source, error) {
	s, err := checkedSource(r.source(Arguments{Repo: repo, Rev: rev}))
	if err != nil {
		return Source{}, err
	}
	s, err = r.resolve(s)
	if err == nil && !s.isRepository() {
		return Source{}, fault.BadRequest.Errorf("%.200q is not a git repository; name one", mirrors.Redact(repo))
	}
	return s, err
}

func (r Registry) entry(name string) (Source, error) {
	text, ok := r[name]
	if !ok {
		return Source{}, fmt.Errorf("%.100q is not a name in eval.registry, %s; "+
			"name its repository instead, such as github:owner/repo", name, r.known())
	}
	s, err := r.parseEntry(text)
	if err != nil {
		return Source{}, fmt.Errorf("eval.registry.%s: %w", name, err)
	}
	return s, nil
}

// parseEntry gives the same source whatever the working directory holds.
func (r Registry) parseEntry(text string) (Source, error) {
	if filepath.IsAbs(text) || directoryURL.MatchString(text) || strings.HasPrefix(text, ".") {
		s, err := r.parseSource(text)
		if err == nil && !filepath.IsAbs(s.Dir) {
			return Source{}, fmt.Errorf("%.200q is neither a repository nor an absolute directory", text)
		}
		return s, err
	}
	// Any name/rest would pass for the name's own repository here, so only name/name does.
	first, rest, _ := strings.Cut(text, "/")
	_, named := r[first]
	s, err := r.ParseRepository(text)
	if s.Name != "" || (named && !strings.HasPrefix(rest+"/", first+"/")) {
		return Source{}, errors.New("it is itself a name; give a repository, such as github:owner/repo")
	}
	return s, err
}

// known describes the names, for an error.
func (r Registry) known() string {
	if len(r) == 0 {
		return "which is empty"
	}
	return fmt.Sprintf("which has %.500s", strings.Join(slices.Sorted(maps.Keys(r)), ", "))
}
