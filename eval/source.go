package eval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"strings"
	"unicode"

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
	// flake gets revCount, for which the whole history is fetched unless Shallow. It makes Dir a git+file one.
	Git, Shallow bool
	// Submodules, LFS and ExportIgnore are the parameters of a git reference that change its tree.
	Submodules, LFS, ExportIgnore bool
	// Plain takes every file of Dir even in a git checkout, as path: does.
	Plain bool

	// committed means that Nix would take a checkout's commit and fetch its submodules, and not read its files.
	committed bool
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
		return errors.New("give one source: a repository, a name, a tarball, a directory or a worktreeSubdir")
	}
	if s.Rev != "" {
		if err := mirrors.CheckRev(s.Rev); err != nil {
			return err
		}
	}
	if s.Name != "" {
		if err := checkName(s.Name); err != nil {
			return err
		}
	}
	if s.NarHash != "" {
		if _, err := nix.ParseHash(s.NarHash); err != nil {
			return fmt.Errorf("%w; write it as flake.lock does, or leave it out", err)
		}
	}
	return cmp.Or(s.checkTarball(), s.checkLink(), s.checkSwitches(),
		checkSubdir("dir", s.Subdir), checkSubdir("worktreeSubdir", s.Worktree))
}

func (s Source) checkTarball() error {
	if s.Tarball == "" {
		return nil
	}
	if len(s.Tarball) > maxSourceBytes {
		return fmt.Errorf("the tarball's URL is longer than %d bytes", maxSourceBytes)
	}
	u, err := url.Parse(s.Tarball)
	switch {
	case err != nil || u.Hostname() == "" || (u.Scheme != "https" && u.Scheme != "http"):
		return fmt.Errorf("the tarball %.200q is refused: only https:// and http:// URLs are fetched",
			mirrors.Redact(s.Tarball))
	case u.User != nil:
		return errors.New("the tarball's URL has credentials in it; only public tarballs are fetched")
	case s.Rev != "" && !mirrors.IsCommitID(s.Rev):
		return fmt.Errorf("a tarball has no revision %q; leave that out, or name the repository", s.Rev)
	}
	return nil
}

// maxLinkBytes limits the revision and path of a browser's link.
const maxLinkBytes = mirrors.MaxRevBytes + maxSubdirBytes

func (s Source) checkLink() error {
	switch {
	case s.Link == "":
		return nil
	case !s.isRepository():
		return errors.New("only a repository can have a link's revision and path")
	case s.Subdir != "":
		return errors.New("the link already shows a folder; give no other, or name the repository alone")
	case len(s.Link) > maxLinkBytes:
		return fmt.Errorf("the link's revision and path are longer than %d bytes", maxLinkBytes)
	case !fs.ValidPath(s.Link) || strings.ContainsFunc(s.Link, unicode.IsControl):
		return fmt.Errorf(`the link shows %.100q, which is no revision and path: those are plain names, `+
			`with no ".." or control character`, s.Link)
	}
	start, _, _ := strings.Cut(s.Link, "/")
	return mirrors.CheckRev(start)
}

func (s Source) checkSwitches() error {
	changesTree := s.Submodules || s.LFS || s.ExportIgnore
	switch {
	case s.Plain && s.Dir == "":
		return errors.New("only a directory can be taken plain, as path: takes it")
	case changesTree && (s.Plain || s.Tarball != ""):
		return errors.New("submodules, lfs and exportIgnore are for git, not for path: or a tarball; leave them out")
	case s.ExportIgnore && !s.isRepository():
		return errors.New("exportIgnore is only for a fetched repository; leave it out, or give a git+https URL")
	}
	return nil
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

// sourceOfRef is the source that an input's reference names. It is never on the host.
func sourceOfRef(ref flakeref.Ref) (Source, error) {
	s, err := locateRef(ref)
	if err != nil {
		return Source{}, fault.BadRequest.Wrap(err)
	}
	s.Rev = cmp.Or(ref.Rev, ref.Ref)
	s.Subdir = cleanSubdir(ref.Dir)
	s.NarHash = cmp.Or(ref.NarHash, s.NarHash)
	return checkedSource(s, nil)
}

// locateRef reads where a reference leads, without its revision or folder.
func locateRef(ref flakeref.Ref) (Source, error) {
	switch ref.Type {
	case "indirect":
		return Source{Name: ref.ID}, nil
	case "github", "gitlab", "sourcehut":
		remote, err := forgeRemote(nix.Input{Type: ref.Type, Host: ref.Host, Owner: ref.Owner, Repo: ref.Repo})
		return Source{Remote: remote}, err
	case "tarball":
		return Source{Tarball: ref.URL}, nil
	case "git":
		if !webURL.MatchString(ref.URL) {
			return Source{}, unfetchable(ref.String())
		}
		// Nix leaves narHash in the URL, and older releases left dir as well.
		s, err := parseCloneURL("git+" + ref.URL)
		s.Shallow, s.Submodules, s.LFS, s.ExportIgnore = ref.Shallow, ref.Submodules, ref.LFS, ref.ExportIgnore
		return s, err
	case "file":
		return Source{}, unfetchable("file+" + ref.String())
	}
	return Source{}, unfetchable(ref.String())
}

// checkedSource is the last step of reading a source.
func checkedSource(s Source, err error) (Source, error) {
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return Source{}, fault.BadRequest.Wrap(err)
	}
	return s, nil
}
