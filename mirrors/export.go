package mirrors

import (
	"archive/tar"
	"context"
	"io"
	"regexp"

	"genie/internal/fault"
	"genie/sandbox"
)

// Style is how a commit becomes files.
type Style string

// The two ways in which Nix sees a commit.
const (
	// Archive obeys .gitattributes (export-ignore, export-subst, eol), as forges' tarballs do.
	Archive Style = "archive"
	// Raw is the blobs as they are stored.
	Raw Style = "raw"
)

// rawAttributes outranks every .gitattributes in the tree.
const rawAttributes = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"

var badPath = regexp.MustCompile(`(?i)invalid path`)

// Export streams a commit's files to read, which must not trust their names.
func (m *Mirror) Export(ctx context.Context, c Commit, style Style, read func(*tar.Reader) error) error {
	run := m.local("export")
	run.args = []string{"archive", "--format=tar", "--end-of-options", c.ID}
	if style == Raw {
		run.files = []sandbox.File{{Path: sandbox.Home + "/raw/info/attributes", Data: []byte(rawAttributes)}}
		run.script = `git init -q --bare "$GIT_DIR"; exec git "$@"`
		run.env = []string{"GIT_DIR=raw", m.borrowed()}
	}
	return m.s.export(ctx, run, read)
}

func (s *Store) export(ctx context.Context, run gitRun, read func(*tar.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, sink := io.Pipe()
	run.stdout = sink
	exited := make(chan error, 1)
	go func() {
		err := s.git(ctx, run)
		sink.CloseWithError(err)
		exited <- err
	}()
	err := read(tar.NewReader(stream))
	if err == nil {
		// Only git's exit says that the archive was whole.
		_, err = io.Copy(io.Discard, stream)
	}
	cancel()
	stream.CloseWithError(err)
	<-exited //nolint:errcheck // the stream has carried it
	if gitSaid(err, badPath) {
		return fault.BadRequest.Errorf("the commit has a file name that git forbids: %w", err)
	}
	return err
}
