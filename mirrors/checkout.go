package mirrors

import (
	"context"
	"strings"

	"genie/sandbox"
)

// Checkout is what git says of a working tree.
type Checkout struct {
	Head  Commit // zero before the first commit
	Dirty bool
	Files []string // the tracked ones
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
exec git ls-files -z`

// ReadCheckout examines the working tree at dir. git runs sandboxed, since a
// repository's own configuration can name commands. With confined, it sees dir
// alone, even if .git points elsewhere.
func (s *Store) ReadCheckout(ctx context.Context, dir string, confined bool) (Checkout, error) {
	run := gitRun{what: "read the checkout " + dir, script: checkoutScript, args: []string{dir}}
	if run.mounts = []sandbox.Mount{{Source: dir, Target: dir}}; !confined {
		run.mounts = repositoryMounts(dir)
	}
	out, err := s.gitOutput(ctx, run)
	if err != nil {
		return Checkout{}, err
	}
	head, rest, _ := strings.Cut(out, "\x00")
	dirty, files, _ := strings.Cut(rest, "\x00")
	c := Checkout{Dirty: dirty != "", Files: strings.FieldsFunc(files, func(r rune) bool { return r == 0 })}
	if head != "" {
		c.Head, err = parseCommit(head)
	}
	return c, err
}
