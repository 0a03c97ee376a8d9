package mirrors

import (
	"archive/tar"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"genie/sandbox"
)

// Checkout is what git says of a working tree.
type Checkout struct {
	Head  Commit // zero before the first commit
	Dirty bool
	Files []string // the tracked ones, whether or not they are still there
	// Gitlinks are the paths at which the index records a submodule's commit.
	Gitlinks []string

	// Only [Store.ReadCheckoutWithSubmodules] sets these.
	Absent []Submodule // declared, but not checked out
	Moved  bool        // a submodule is checked out at another commit than the one that Head records
}

// checkoutScript prints three parts with NUL between them: the head commit, "dirty" or nothing, and
// the files. Like Nix it ignores untracked files, unless $2 is true.
//
// In the sandbox every file has another owner. If git looked at that, it would read them all again,
// and call one changed that .gitattributes would convert.
const checkoutScript = `cd "$1"
with_untracked=$2
if git rev-parse --quiet --verify HEAD >/dev/null; then
	git rev-list -1 --timestamp HEAD --
	git rev-list --count HEAD --
	printf '\0'
	git -c core.checkStat=minimal diff --quiet --no-ext-diff --no-textconv --ignore-submodules HEAD -- || printf dirty
else
	printf '\0dirty'
fi
printf '\0'
git ls-files -z --stage
if [ "$with_untracked" = true ]; then
	git ls-files -z --others -t
fi`

// How an entry of git ls-files starts.
const (
	untrackedTag  = "? "
	submoduleMode = "160000 "
)

// ReadCheckout examines the working tree at dir. git runs sandboxed, since a repository's own
// configuration can name commands. A confined checkout is a thread's: git sees dir alone, even if .git
// points elsewhere, and a new file counts without git add, even if it is ignored or in another repository's folder.
func (s *Store) ReadCheckout(ctx context.Context, dir string, confined bool) (Checkout, error) {
	r := checkoutReader{s: s, top: dir, confined: confined}
	return r.read(ctx, dir, 0)
}

// ReadCheckoutWithSubmodules is [Store.ReadCheckout] with the files of the submodules that are checked out.
// One that is dirty makes the whole dirty.
func (s *Store) ReadCheckoutWithSubmodules(ctx context.Context, dir string, confined bool) (Checkout, error) {
	r := checkoutReader{s: s, top: dir, confined: confined, submodules: true}
	return r.read(ctx, dir, 0)
}

// checkoutReader reads a working tree and those within it.
type checkoutReader struct {
	s          *Store
	top        string
	confined   bool
	submodules bool
	budget     SubmoduleBudget
}

// index is what git lists of one repository.
type index struct {
	tracked   []string
	untracked []string          // a nested repository is its folder's name and a slash
	gitlinks  map[string]string // the commit at each path
}

func (r *checkoutReader) read(ctx context.Context, dir string, depth int) (Checkout, error) {
	withUntracked := r.confined
	out, err := r.run(ctx, dir, checkoutScript, strconv.FormatBool(withUntracked))
	if err != nil {
		return Checkout{}, err
	}
	head, rest, _ := strings.Cut(out, "\x00")
	dirty, files, _ := strings.Cut(rest, "\x00")
	listed := parseIndex(files)
	c := Checkout{Dirty: dirty != "", Files: listed.tracked, Gitlinks: slices.Sorted(maps.Keys(listed.gitlinks))}
	if head != "" {
		c.Head, err = parseCommit(head)
		if err != nil {
			return Checkout{}, err
		}
	}
	var taken []string
	if r.submodules {
		taken, err = r.addSubmodules(ctx, &c, dir, listed, depth)
		if err != nil {
			return Checkout{}, err
		}
	}
	if r.confined {
		err = r.addNewFiles(ctx, &c, dir, listed, taken, depth)
	}
	return c, err
}

// run runs a script whose $1 is dir, which is the top or a repository within it.
func (r *checkoutReader) run(ctx context.Context, dir, script string, args ...string) (string, error) {
	run := inCheckout(r.top, r.confined)
	if !r.confined && dir != r.top {
		run.mounts = append(run.mounts, repositoryMounts(dir)...)
	}
	run.script = script
	run.args = append([]string{dir}, args...)
	return r.s.gitOutput(ctx, run)
}

// parseIndex reads the entries of git ls-files: "? name", or "mode id stage<tab>name".
func parseIndex(list string) index {
	listed := index{gitlinks: map[string]string{}}
	for _, entry := range entries(list) {
		if name, untracked := strings.CutPrefix(entry, untrackedTag); untracked {
			listed.untracked = append(listed.untracked, name)
			continue
		}
		details, name, _ := strings.Cut(entry, "\t")
		if rest, isGitlink := strings.CutPrefix(details, submoduleMode); isGitlink {
			listed.gitlinks[name], _, _ = strings.Cut(rest, " ")
		} else {
			listed.tracked = append(listed.tracked, name)
		}
	}
	return listed
}

// ExportCheckout streams a commit of the checkout at dir, in the [Archive] style.
func (s *Store) ExportCheckout(
	ctx context.Context, dir string, confined bool, c Commit, read func(*tar.Reader) error,
) error {
	run := inCheckout(dir, confined)
	run.args = []string{"-C", dir, "archive", "--format=tar", "--end-of-options", c.ID}
	return s.export(ctx, run, read)
}

func inCheckout(dir string, confined bool) gitRun {
	run := gitRun{what: "read the checkout " + dir, mounts: []sandbox.Mount{{Source: dir, Target: dir}}}
	if !confined {
		run.mounts = repositoryMounts(dir)
	}
	return run
}
