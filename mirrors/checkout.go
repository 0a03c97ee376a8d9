package mirrors

import (
	"archive/tar"
	"context"
	"io/fs"
	"os"
	"strings"

	"genie/sandbox"
)

// Checkout is what git says of a working tree.
type Checkout struct {
	Head  Commit // zero before the first commit
	Dirty bool
	Files []string // the tracked ones, whether or not they are still there, without submodules
}

// checkoutScript prints three parts with NUL between them. Like Nix it ignores untracked files, unless given a second argument.
const checkoutScript = `cd "$1"
if git rev-parse --quiet --verify HEAD >/dev/null; then
	git rev-list -1 --timestamp HEAD --
	git rev-list --count HEAD --
	printf '\0'
	git diff --quiet --no-ext-diff --no-textconv --ignore-submodules HEAD -- || printf dirty
	[ -z "$2" ] || [ -z "$(git ls-files --others --exclude-standard)" ] || printf dirty
else
	printf '\0dirty'
fi
printf '\0'
git ls-files -z --stage
[ -z "$2" ] || git ls-files -z --others --exclude-standard -t`

// ReadCheckout examines the working tree at dir. git runs sandboxed, since a
// repository's own configuration can name commands. A confined checkout is a thread's:
// git sees dir alone, even if .git points elsewhere, and new files count without git add.
func (s *Store) ReadCheckout(ctx context.Context, dir string, confined bool) (Checkout, error) {
	run := inCheckout(dir, confined)
	if run.script, run.args = checkoutScript, []string{dir}; confined {
		run.args = append(run.args, "new files count")
	}
	out, err := s.gitOutput(ctx, run)
	if err != nil {
		return Checkout{}, err
	}
	head, rest, _ := strings.Cut(out, "\x00")
	dirty, files, _ := strings.Cut(rest, "\x00")
	c := Checkout{Dirty: dirty != ""}
	for entry := range strings.FieldsFuncSeq(files, func(r rune) bool { return r == 0 }) {
		if name, untracked := strings.CutPrefix(entry, "? "); untracked {
			c.Files = append(c.Files, name)
		} else if _, name, _ := strings.Cut(entry, "\t"); !strings.HasPrefix(entry, "160000 ") {
			c.Files = append(c.Files, name)
		}
	}
	if head != "" {
		c.Head, err = parseCommit(head)
	}
	return c, err
}

// ExportCheckout streams a commit of the checkout at dir, in the [Archive] style.
func (s *Store) ExportCheckout(ctx context.Context, dir string, confined bool, c Commit, read func(*tar.Reader) error) error {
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
	run.env, run.script, run.args = []string{m.borrowed()}, adoptScript, []string{id, r.String()}
	if err := s.git(ctx, s.inDraft(run, d)); err != nil {
		return err
	}
	return os.Rename(d.Path(), dest)
}
