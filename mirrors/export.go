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

// The ways in which Nix sees a commit.
const (
	// Archive obeys .gitattributes (export-ignore, export-subst, eol), as forges' tarballs do.
	Archive Style = "archive"
	// Raw is the blobs as they are stored.
	Raw Style = "raw"
	// Trimmed is Raw without what is marked export-ignore, as a git reference with exportIgnore has it.
	Trimmed Style = "trimmed"
	// CheckedOut obeys .gitattributes as git checkout does (eol, ident). Nix before 2.20 takes submodules so.
	CheckedOut Style = "checked-out"
)

// overriddenAttributes outrank every .gitattributes in the tree.
var overriddenAttributes = map[Style]string{
	Raw:        "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n",
	Trimmed:    "* -export-subst -text -eol -ident -filter -working-tree-encoding\n",
	CheckedOut: "* -export-ignore -export-subst\n",
}

var badPath = regexp.MustCompile(`(?i)invalid path`)

// Export streams a commit's files to read, which must not trust their names. For an [Archive]
// it first fetches whatever the placeholders in export-subst files need.
func (m *Mirror) Export(ctx context.Context, c Commit, style Style, read func(*tar.Reader) error) error {
	files, err := m.styleView(ctx, c, style)
	if err != nil {
		return err
	}
	run := m.inView("export", `exec git archive --format=tar --end-of-options "$1"`, c.ID)
	run.files = files
	return m.s.export(ctx, run, read)
}

// styleView returns the files that make git archive in [viewDir] give the style.
func (m *Mirror) styleView(ctx context.Context, c Commit, style Style) ([]sandbox.File, error) {
	if style == Archive {
		return m.forgeView(ctx, c)
	}
	attributes := overriddenAttributes[style]
	if style == Trimmed {
		folders, err := m.ignoredFolders(ctx, c)
		if err != nil {
			return nil, err
		}
		attributes += folders
	}
	return []sandbox.File{viewFile("info/attributes", attributes)}, nil
}

// viewDir is a repository that lives for one run. It has the mirror's objects but not its refs or
// its list of shallow commits, which would otherwise show in an archive.
const viewDir = "view"

func viewFile(name, text string) sandbox.File {
	return sandbox.File{Path: sandbox.Home + "/" + viewDir + "/" + name, Data: []byte(text)}
}

// inView starts a run of a script in [viewDir].
func (m *Mirror) inView(what, script string, args ...string) gitRun {
	run := m.local(what)
	run.env = []string{"GIT_DIR=" + viewDir, m.borrowed()}
	run.script = "git init -q --bare\n" + script
	run.args = args
	return run
}

func (s *Store) export(ctx context.Context, run gitRun, read func(*tar.Reader) error) error {
	return explainBadPath(s.gitStream(ctx, run, func(stream io.Reader) error { return read(tar.NewReader(stream)) }))
}

func explainBadPath(err error) error {
	if gitSaid(err, badPath) {
		return fault.BadRequest.Errorf("the commit has a file name that git forbids: %w", err)
	}
	return err
}
