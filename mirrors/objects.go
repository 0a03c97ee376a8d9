package mirrors

import (
	"context"
	"io"
)

const objectsScript = `git rev-list --objects --no-object-names --no-walk --end-of-options "$1" >"$HOME/objects"
git rev-list --objects --count --no-walk --end-of-options "$1"
exec git cat-file --batch --buffer <"$HOME/objects"`

// Objects streams a commit and all that its tree holds, without its parents: a line with their
// number, and then each object as git cat-file --batch prints it.
func (m *Mirror) Objects(ctx context.Context, c Commit, read func(io.Reader) error) error {
	run := m.local("read the objects of")
	run.script, run.args = objectsScript, []string{c.ID}
	return m.s.gitStream(ctx, run, read)
}
