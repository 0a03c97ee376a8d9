package eval

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"genie/eval/nix"
	"genie/internal/fault"
	"genie/mirrors"
)

// Source is where a flake is. Exactly one of Dir, Worktree and Remote is set.
type Source struct {
	Dir      string // on the host
	Worktree string // in the thread's checkouts
	Remote   mirrors.Remote

	Rev    string // a commit, branch or tag of Remote; its default branch if empty
	Subdir string // the folder that holds flake.nix, if not the top one
	// Git makes Remote a git+https reference rather than a forge's, so the
	// flake gets revCount, for which the whole history is fetched unless Shallow.
	Git, Shallow bool
}

func (s Source) check() error {
	set := 0
	for _, field := range []string{s.Dir, s.Worktree, s.Remote.String()} {
		set += min(len(field), 1)
	}
	if set != 1 {
		return errors.New("give one source: a repository, a directory or a worktreeSubdir")
	}
	var revErr error
	if s.Rev != "" {
		revErr = mirrors.CheckRev(s.Rev)
	}
	return cmp.Or(revErr, checkSubdir("dir", s.Subdir), checkSubdir("worktreeSubdir", s.Worktree))
}

var (
	shorthand = regexp.MustCompile(`^[A-Za-z0-9][\w.-]*/[\w.-]+/?$`)
	hasScheme = regexp.MustCompile(`^[\w+.@-]+:`)
	isArchive = regexp.MustCompile(`\.(zip|tar|tgz|tar\.\w+)$`)
)

// ParseTarget reads SOURCE#ATTR from a command line. A directory that exists wins over owner/repo.
func ParseTarget(target string) (s Source, attr string, err error) {
	ref, attr, ok := strings.Cut(target, "#")
	if !ok || ref == "" {
		return s, "", fault.BadRequest.Errorf("%.200q is not SOURCE#ATTR, such as .#lib.version or owner/repo#lib.version", mirrors.Redact(target))
	}
	location, query, _ := strings.Cut(ref, "?")
	if _, err := os.Stat(ref); err == nil {
		return Source{Dir: ref}, attr, nil
	}
	if _, err := os.Stat(location); err != nil && (hasScheme.MatchString(location) || shorthand.MatchString(location)) {
		s, err = ParseRepository(ref)
		return s, attr, err
	}
	s.Dir = location
	if err := s.applyQuery(query); err != nil || s.Rev != "" {
		return s, "", fault.BadRequest.Wrap(cmp.Or(err, errors.New("a directory is evaluated as it is now, with no ref or rev")))
	}
	return s, attr, nil
}

// ParseRepository reads owner/repo, github:, gitlab: and sourcehut: references, and https URLs.
// It never names anything on the host.
func ParseRepository(ref string) (Source, error) {
	if len(ref) > 2*mirrors.MaxURLBytes {
		return Source{}, fault.BadRequest.Errorf("the source is longer than %d bytes", 2*mirrors.MaxURLBytes)
	}
	s, err := parseRepository(ref)
	if err == nil {
		err = s.check()
	}
	return s, fault.BadRequest.Wrap(err)
}

func parseRepository(ref string) (s Source, err error) {
	location, query, _ := strings.Cut(ref, "?")
	if shorthand.MatchString(location) {
		location = "github:" + location
	}
	scheme, rest, _ := strings.Cut(location, ":")
	repository := strings.TrimPrefix(location, "git+")
	if forge := (nix.Input{Type: strings.ToLower(scheme)}); forge.IsForge() {
		parts := append(strings.SplitN(strings.TrimRight(rest, "/"), "/", 3), "", "")
		forge.Owner, forge.Repo, s.Rev = parts[0], parts[1], parts[2]
		if forge.Repo == "" {
			return s, fmt.Errorf("%q lacks a part: write %s:owner/repo or %[2]s:owner/repo/branch", mirrors.Redact(ref), forge.Type)
		}
		repository = forge.GitURL()
	} else if !hasScheme.MatchString(location) {
		return s, fmt.Errorf("%q is not a repository: write owner/repo, github:owner/repo or an https URL", ref)
	} else {
		// A link to GitHub is taken as github:, which needs one commit rather than the history.
		s.Git = repository != location || !strings.HasPrefix(strings.ToLower(location), "https://github.com/")
		if repository == location && isArchive.MatchString(location) {
			return s, errors.New("a tarball can be a flake's input, but the source must be a git repository or a directory")
		}
	}
	if s.Remote, err = mirrors.ParseRemote(repository); err != nil {
		return s, err
	}
	return s, s.applyQuery(query)
}

func (s *Source) applyQuery(query string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fmt.Errorf("the source's ?parameters: %w", err)
	}
	s.Rev = cmp.Or(values.Get("rev"), values.Get("ref"), s.Rev)
	for name := range values {
		switch value := values.Get(name); name {
		case "rev", "ref":
		case "dir":
			s.Subdir = strings.TrimSuffix(path.Clean(value), "/")
		case "shallow":
			s.Shallow = value == "1"
		case "submodules", "lfs":
			if value != "0" {
				return fmt.Errorf("?%s=1 is not supported for the source: git submodules and Git LFS content are not fetched", name)
			}
		default:
			return fmt.Errorf("the source's parameter %.40q is not supported; there are dir, ref, rev and shallow", name)
		}
	}
	if s.Subdir == "." {
		s.Subdir = ""
	}
	return nil
}
