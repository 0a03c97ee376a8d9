package mirrors

import (
	"archive/tar"
	"context"
	"strings"

	"genie/sandbox"
)

// Checkout is what git says of a working tree.
type Checkout struct {
	Head  Commit // zero before the first commit
	Dirty bool
	Files []string // the tracked ones, whether or not they are still there, without submodules
}

// checkoutScript prints three parts with NUL between them. Like Nix, it ignores untracked files.
const checkoutScript = `cd "$1"
if git rev-parse --quiet --verify HEAD >/dev/null; then
	git rev-list -1 --timestamp HEAD --
	git rev-list --count HEAD --
	printf '\0'
	git diff --quiet --no-ext-diff --no-textconv --ignore-submodules HEAD -- || printf dirty
else
	printf '\0dirty'
fi
printf '\0'
exec git ls-files -z --stage`

// ReadCheckout examines the working tree at dir. git runs sandboxed, since a
// repository's own configuration can name commands. With confined, it sees dir
// alone, even if .git points elsewhere.
func (s *Store) ReadCheckout(ctx context.Context, dir string, confined bool) (Checkout, error) {
	run := inCheckout(dir, confined)
	run.script, run.args = checkoutScript, []string{dir}
	out, err := s.gitOutput(ctx, run)
	if err != nil {
		return Checkout{}, err
	}
	head, rest, _ := strings.Cut(out, "\x00")
	dirty, files, _ := strings.Cut(rest, "\x00")
	c := Checkout{Dirty: dirty != ""}
	for entry := range strings.FieldsFuncSeq(files, func(r rune) bool { return r == 0 }) {
		if _, name, _ := strings.Cut(entry, "\t"); !strings.HasPrefix(entry, "160000 ") {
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
