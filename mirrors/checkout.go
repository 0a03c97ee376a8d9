package mirrors

import (
	"archive/tar"
	"context"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"genie/sandbox"
)

// Checkout is what git says of a working tree.
type Checkout struct {
	Head  Commit // zero before the first commit
	Dirty bool
	Files []string // the tracked ones, whether or not they are still there, without submodules
}

// checkoutScript prints three parts with NUL between them: the head commit, "dirty" or nothing, and
// the files. Like Nix it ignores untracked files, unless $2 is true.
const checkoutScript = `cd "$1"
with_untracked=$2
if git rev-parse --quiet --verify HEAD >/dev/null; then
	git rev-list -1 --timestamp HEAD --
	git rev-list --count HEAD --
	printf '\0'
	git diff --quiet --no-ext-diff --no-textconv --ignore-submodules HEAD -- || printf dirty
	if [ "$with_untracked" = true ] && [ -n "$(git ls-files --others --exclude-standard)" ]; then
		printf dirty
	fi
else
	printf '\0dirty'
fi
printf '\0'
git ls-files -z --stage
if [ "$with_untracked" = true ]; then
	git ls-files -z --others --exclude-standard -t
fi`

// How an entry of git ls-files starts.
const (
	untrackedTag  = "? "
	submoduleMode = "160000 "
)

// ReadCheckout examines the working tree at dir. git runs sandboxed, since a
// repository's own configuration can name commands. A confined checkout is a thread's:
// git sees dir alone, even if .git points elsewhere, and new files count without git add.
func (s *Store) ReadCheckout(ctx context.Context, dir string, confined bool) (Checkout, error) {
	run := inCheckout(dir, confined)
	withUntracked := confined
	run.script = checkoutScript
	run.args = []string{dir, strconv.FormatBool(withUntracked)}
	out, err := s.gitOutput(ctx, run)
	if err != nil {
		return Checkout{}, err
	}
	head, rest, _ := strings.Cut(out, "\x00")
	dirty, files, _ := strings.Cut(rest, "\x00")
	c := Checkout{Dirty: dirty != "", Files: parseFiles(files)}
	if head != "" {
		c.Head, err = parseCommit(head)
	}
	return c, err
}

// parseFiles reads the entries of git ls-files: "? name", or "mode id stage<tab>name".
func parseFiles(list string) []string {
	var names []string
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == 0 }) {
		if name, untracked := strings.CutPrefix(entry, untrackedTag); untracked {
			names = append(names, name)
		} else if !strings.HasPrefix(entry, submoduleMode) {
			_, name, _ := strings.Cut(entry, "\t")
			names = append(names, name)
		}
	}
	return names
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

// adoptScript makes the files here a shallow checkout of the commit $1 from $2. git writes only .git.
const adoptScript = `git init -q
echo "$1" >.git/shallow
echo "$1" | git pack-objects -q --revs .git/objects/pack/pack >/dev/null
unset GIT_ALTERNATE_OBJECT_DIRECTORIES
git update-ref --no-deref HEAD "$1"
git reset -q
git remote add origin "$2"`

// CheckOut makes dest, on the store's file system, a checkout of a commit whose files are given.
func (s *Store) CheckOut(ctx context.Context, r Remote, id string, files fs.FS, dest string) error {
	m, err := s.Lease(ctx, r)
	if err != nil {
		return err
	}
	defer m.Release()
	if _, err := m.Commit(ctx, id, false); err != nil {
		return err
	}
	d, err := s.budget.NewDraft(ctx)
	if err != nil {
		return err
	}
	defer d.Discard()
	if err := os.CopyFS(d.Path(), files); err != nil {
		return err
	}
	run := m.local("check out")
	run.env = []string{m.borrowed()}
	run.script = adoptScript
	run.args = []string{id, r.String()}
	if err := s.git(ctx, s.inDraft(run, d)); err != nil {
		return err
	}
	return os.Rename(d.Path(), dest)
}
