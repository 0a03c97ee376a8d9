package inputs

import (
	"archive/tar"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"genie/internal/waiting"
	"genie/mirrors"
	"genie/quotas/cgroup"
	"genie/sandbox"
)

// Limits on a comparison of two commits. Past any of them, the newer one is exported whole.
const (
	maxListingBytes  = 8 << 20 // some 50,000 changes
	comparisonMemory = 512 << 20
	comparisonTime   = time.Minute
)

// comparison asks git, in a sandbox with no network, how two commits of a mirror differ.
type comparison struct {
	runner   *sandbox.Runner
	mirror   string // its folder, which the caller holds
	from, to string
	style    mirrors.Style // Raw or Archive
}

// gitChange is one record of git diff-tree. An entry that changes its kind between folder and other has two.
type gitChange struct{ path, oldMode, newMode, id string }

// Some of the modes in a record.
const (
	absentMode = "000000"
	folderMode = "040000"
	linkMode   = "120000"
)

const attributesFile = ".gitattributes"

// changes lists the entries that differ. Folders are among them only if they come or go. So are the files
// of attributes that apply to the style, since git needs them to convert the others; those must be as they were.
func (c comparison) changes(ctx context.Context) ([]gitChange, error) {
	const script = `exec git diff-tree -r -t -z --no-renames --ignore-submodules=none --end-of-options "$1" "$2"`
	changes, err := c.list(ctx, script, c.from, c.to)
	if err != nil {
		return nil, err
	}
	changes = slices.DeleteFunc(changes, func(ch gitChange) bool {
		return ch.oldMode == folderMode && ch.newMode == folderMode
	})
	if c.style == mirrors.Raw {
		return changes, nil
	}
	if slices.ContainsFunc(changes, func(ch gitChange) bool { return path.Base(ch.path) == attributesFile }) {
		return nil, errNoShortcut
	}
	attributes, err := c.list(ctx, attributesScript, c.to)
	for _, a := range attributes {
		if a.newMode == linkMode {
			return nil, errNoShortcut // git may obey a link's target, but does not search it
		}
		a.oldMode = a.newMode
		changes = append(changes, a)
	}
	return changes, err
}

// attributesScript lists the files of attributes in the commit $1, as if they were new.
const attributesScript = `empty=$(git hash-object -t tree /dev/null)
exec git diff-tree -r -z "$empty" "$1" -- ':(glob)**/.gitattributes'`

func (c comparison) list(ctx context.Context, script string, args ...string) (changes []gitChange, err error) {
	var out []byte
	err = c.run(ctx, script, args, nil, func(r io.Reader) (err error) {
		out, err = io.ReadAll(io.LimitReader(r, maxListingBytes))
		if len(out) == maxListingBytes {
			return errNoShortcut
		}
		return err
	})
	if err != nil || len(out) == 0 {
		return nil, err
	}
	// Each is ":oldmode newmode oldid newid status", and then the path.
	for record := range slices.Chunk(strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), 2) {
		fields := strings.Fields(strings.TrimPrefix(record[0], ":"))
		if len(record) != 2 || len(fields) != 5 {
			return nil, fmt.Errorf("git listed a change as %.200q", record)
		}
		changes = append(changes, gitChange{path: record[1], oldMode: fields[0], newMode: fields[1], id: fields[3]})
	}
	return changes, nil
}

// exportScript archives the commit that its input describes. It fails if attributes leave out
// files or fill them in, since then a file that git calls unchanged need not be.
const exportScript = `git fast-import --quiet
git grep -q -F -e export-ignore -e export-subst part -- ':(glob)**/.gitattributes' && exit 1
[ $? = 1 ]
exec git archive --format=tar part`

// noAttributes outranks every .gitattributes in a commit.
const noAttributes = "* -export-ignore -export-subst -text -eol -ident -filter -working-tree-encoding\n"

// export streams a commit that has just these entries.
func (c comparison) export(ctx context.Context, entries []gitChange, read func(*tar.Reader) error) error {
	var commit strings.Builder
	commit.WriteString("commit refs/heads/part\ncommitter <> 0 +0000\ndata 0\n")
	for _, e := range entries {
		if e.newMode != absentMode && e.newMode != folderMode {
			fmt.Fprintf(&commit, "M %s %s \"%s\"\n", e.newMode, e.id, pathEscapes.Replace(e.path))
		}
	}
	input := strings.NewReader(commit.String())
	return c.run(ctx, exportScript, nil, input, func(r io.Reader) error { return read(tar.NewReader(r)) })
}

var pathEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// run gives a script's output to read. The script's repository is empty but for the mirror's objects.
func (c comparison) run(
	ctx context.Context, script string, args []string, input io.Reader, read func(io.Reader) error,
) error {
	git, err := mirrors.Git(ctx, c.runner)
	if err != nil {
		return err
	}
	mirror := c.runner.Show(c.mirror, "/mirror")
	stream, sink := io.Pipe()
	spec := sandbox.Spec{
		Argv: append([]string{"/bin/sh", "-ec", "git init -q --bare\n" + script, "git"}, args...),
		Env: []string{
			"GIT_CONFIG_NOSYSTEM=1", "GIT_TEMPLATE_DIR=", "GIT_DIR=view",
			"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strconv.Quote(mirror.Target+"/objects"),
		},
		Programs: []sandbox.Program{git},
		Mounts:   []sandbox.Mount{mirror},
		Limits:   cgroup.Limits{MemoryBytes: comparisonMemory, Processes: 16, CPUs: 1},
		Timeout:  comparisonTime,
		Stdin:    input,
		Stdout:   sink,
	}
	if c.style == mirrors.Raw {
		spec.Files = []sandbox.File{{Path: sandbox.Home + "/view/info/attributes", Data: []byte(noAttributes)}}
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stream.Close()
	defer cancel()
	running.Go(func() {
		sink.CloseWithError(waiting.Locally(ctx, func(ctx context.Context) error {
			outcome, err := c.runner.Run(ctx, spec)
			if err == nil && (outcome.Exit != 0 || outcome.TimedOut) {
				return errNoShortcut
			}
			return err
		}))
	})
	if err := read(stream); err != nil {
		return err
	}
	// Only git's exit says that the output was whole.
	_, err = io.Copy(io.Discard, stream)
	return err
}
