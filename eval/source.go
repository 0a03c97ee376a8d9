package eval

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/internal/flakeref"
	"genie/mirrors"
)

// Source is where a flake is. Exactly one of Dir, Worktree, Remote, Name and Tarball is set.
type Source struct {
	Dir      string // on the host
	Worktree string // in the thread's checkouts
	Remote   mirrors.Remote
	Name     string // in the [Registry]
	Tarball  string // an http or https URL

	// Rev is a commit, branch or tag of Remote or Name; the default one if empty.
	// With Tarball it is a whole commit id, which is only what the flake sees as self.rev.
	Rev    string
	Subdir string // the folder that holds flake.nix, if not the top one
	// Link stands for Rev and Subdir in a browser's link to Remote, such as "feature/x/sub/flake.nix".
	// Only the server knows where the revision ends. The flake is the nearest at or above the path.
	Link    string
	NarHash string // what the tree must hash to, if set

	// Git makes Remote a git+https reference rather than a forge's, so the
	// flake gets revCount, for which the whole history is fetched unless Shallow.
	Git, Shallow bool
	// Submodules, LFS and ExportIgnore are the parameters of a git reference that change its tree.
	Submodules, LFS, ExportIgnore bool
	// Plain takes every file of Dir even in a git checkout, as path: does.
	Plain bool
}

func (s Source) isRepository() bool { return s.Remote != mirrors.Remote{} }

func (s Source) check() error {
	given := 0
	for _, set := range []bool{s.Dir != "", s.Worktree != "", s.isRepository(), s.Name != "", s.Tarball != ""} {
		if set {
			given++
		}
	}
	if given != 1 {
		return errors.New("give one source: a repository, a directory or a worktreeSubdir")
	}
	if s.Rev != "" {
		if err := mirrors.CheckRev(s.Rev); err != nil {
			return err
		}
	}
	return cmp.Or(checkSubdir("dir", s.Subdir), checkSubdir("worktreeSubdir", s.Worktree))
}

// maxSubdirBytes limits ?dir= and worktreeSubdir.
const maxSubdirBytes = 1024

func checkSubdir(field, dir string) error {
	if dir != "" && (len(dir) > maxSubdirBytes || !filepath.IsLocal(dir) || strings.ContainsRune(dir, 0)) {
		return fmt.Errorf(`%s is %.100q; it must be a relative path of at most %d bytes `+
			`that does not leave its folder by ".."`, field, dir, maxSubdirBytes)
	}
	return nil
}

var (
	shorthand = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*/[\w.-]+/?$`)
	hasScheme = regexp.MustCompile(`^[\w+.@-]+:`)
	isArchive = regexp.MustCompile(`\.(zip|tar|tgz|tar\.\w+)$`)
)

// ParseTarget reads SOURCE#ATTR from a command line. A directory that exists wins over owner/repo.
func ParseTarget(target string) (s Source, attr string, err error) {
	return DefaultRegistry().ParseTarget(target)
}

// ParseTarget is the package's [ParseTarget] with the names in r.
func (r Registry) ParseTarget(target string) (s Source, attr string, err error) {
	ref, attr, ok := strings.Cut(target, "#")
	if !ok || ref == "" {
		return s, "", fault.BadRequest.Errorf(
			"%.200q is not SOURCE#ATTR, such as .#lib.version or owner/repo#lib.version", mirrors.Redact(target))
	}
	if exists(ref) {
		return Source{Dir: ref}, attr, nil
	}
	location, query, _ := strings.Cut(ref, "?")
	looksRemote := hasScheme.MatchString(location) || shorthand.MatchString(location)
	if looksRemote && !exists(location) {
		s, err = r.ParseRepository(ref)
		return s, attr, err
	}
	s.Dir = location
	if err := s.applyQuery(query); err != nil {
		return s, "", fault.BadRequest.Wrap(err)
	}
	if s.Rev != "" {
		return s, "", fault.BadRequest.Errorf("a directory is evaluated as it is now, with no ref or rev")
	}
	return s, attr, nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// ParseRepository reads owner/repo, github:, gitlab: and sourcehut: references, and http(s) URLs.
// It never names anything on the host.
func ParseRepository(ref string) (Source, error) { return DefaultRegistry().ParseRepository(ref) }

// ParseRepository is the package's [ParseRepository] with the names in r.
func (r Registry) ParseRepository(ref string) (Source, error) {
	if len(ref) > 2*mirrors.MaxURLBytes {
		return Source{}, fault.BadRequest.Errorf("the source is longer than %d bytes", 2*mirrors.MaxURLBytes)
	}
	location, query, _ := strings.Cut(ref, "?")
	s, err := parseLocation(location, ref)
	if err != nil {
		return s, fault.BadRequest.Wrap(err)
	}
	if err := s.applyQuery(query); err != nil {
		return s, fault.BadRequest.Wrap(err)
	}
	return s, fault.BadRequest.Wrap(s.check())
}

// parseLocation reads the part of ref that comes before its parameters.
func parseLocation(location, ref string) (Source, error) {
	if shorthand.MatchString(location) {
		location = "github:" + location
	}
	scheme, rest, _ := strings.Cut(location, ":")
	forge := nix.Input{Type: strings.ToLower(scheme)}
	switch {
	case forge.IsForge():
		return parseForge(forge, rest, ref)
	case hasScheme.MatchString(location):
		return parseURL(location)
	}
	return Source{}, fmt.Errorf("%q is not a repository: write owner/repo, github:owner/repo or an https URL", ref)
}

// parseForge reads owner/repo[/rev].
func parseForge(forge nix.Input, names, ref string) (Source, error) {
	owner, rest, _ := strings.Cut(strings.TrimRight(names, "/"), "/")
	repo, rev, _ := strings.Cut(rest, "/")
	if repo == "" {
		return Source{}, fmt.Errorf("%q lacks a part: write %s:owner/repo or %[2]s:owner/repo/branch",
			mirrors.Redact(ref), forge.Type)
	}
	forge.Owner, forge.Repo = owner, repo
	remote, err := mirrors.ParseRemote(forge.GitURL())
	return Source{Remote: remote, Rev: rev}, err
}

func parseURL(location string) (Source, error) {
	address, saysGit := strings.CutPrefix(location, "git+")
	if !saysGit && isArchive.MatchString(address) {
		return Source{}, errors.New(
			"a tarball can be a flake's input, but the source must be a git repository or a directory")
	}
	// A link to GitHub is taken as github:, which needs one commit rather than the history.
	onGitHub := strings.HasPrefix(strings.ToLower(address), "https://github.com/")
	remote, err := mirrors.ParseRemote(address)
	return Source{Remote: remote, Git: saysGit || !onGitHub}, err
}

func (s *Source) applyQuery(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fmt.Errorf("the source's ?parameters: %w", err)
	}
	s.Rev = cmp.Or(values.Get("rev"), values.Get("ref"), s.Rev)
	for name := range values {
		value := values.Get(name)
		switch name {
		case "rev", "ref":
		case "dir":
			s.Subdir = strings.TrimSuffix(path.Clean(value), "/")
		case "shallow":
			s.Shallow = value == "1"
		case "submodules", "lfs":
			if value != "0" {
				return fmt.Errorf("?%s=1 is not supported for the source: "+
					"git submodules and Git LFS content are not fetched", name)
			}
		default:
			return fmt.Errorf(
				"the source's parameter %.40q is not supported; there are dir, ref, rev and shallow", name)
		}
	}
	if s.Subdir == "." {
		s.Subdir = ""
	}
	return nil
}

// parseSource reads a source from a command line, where it may be a directory.
func (r Registry) parseSource(text string) (Source, error) {
	s, _, err := r.ParseTarget(text + "#")
	return s, err
}

// sourceOfRef is the source that an input's reference names. It is never on the host.
func sourceOfRef(ref flakeref.Ref) (Source, error) {
	if ref.Type == "indirect" {
		return Source{Name: ref.ID, Rev: cmp.Or(ref.Rev, ref.Ref), Subdir: ref.Dir}, nil
	}
	return Registry{}.ParseRepository(ref.String())
}
