package mirrors

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"genie/internal/fault"
	"genie/sandbox"
)

// placeholdersScript prints the lines that may hold a placeholder, from the export-subst files of the commit $1.
// Attributes are read from an index only in a repository that has a working tree, so it is given an empty one.
const placeholdersScript = `git grep -q -F export-subst "$1" -- ':(glob)**/.gitattributes' || { [ $? = 1 ]; exit; }
unset GIT_DIR
git init -q work
cd work
git read-tree "$1"
git grep --cached --all-match -h -a -F -e '$Format:' -e '%' -e '$' -- ':(attr:export-subst)' || [ $? = 1 ]`

var (
	formatString = regexp.MustCompile(`\$Format:[^$]*\$`)
	// These placeholders depend on more than the commit: the refs that point at it; its tags and ancestors,
	// the number of objects (which sets the length of a short id) and the default branch's .mailmap; the time.
	usesRefs    = regexp.MustCompile(`%[-+ ]?([dD]|\(decorate)`)
	usesHistory = regexp.MustCompile(`%[-+ ]?([htp]|[ac][NEL]|\(describe)`)
	usesClock   = regexp.MustCompile(`%[-+ ]?[ac][rh]`)
)

type commitFormats struct{ id, text string }

// maxListed is the most files and folders that a prepared tree may have.
const maxListed = 500_000

// hasAttributes also refuses a commit that is too large to search. A few objects can name billions of files.
func (m *Mirror) hasAttributes(ctx context.Context, c Commit) (found bool, err error) {
	run := m.inView("list", `exec git ls-tree -r -t --name-only "$1"`, c.ID)
	err = m.s.gitStream(ctx, run, func(stream io.Reader) error {
		names := bufio.NewScanner(stream)
		for n := 0; names.Scan(); n++ {
			if n == maxListed {
				return fault.Limit.Errorf("the source has more than the limit of %s files and folders",
					humanize.Comma(maxListed))
			}
			found = found || bytes.Contains(names.Bytes(), []byte(".gitattributes"))
		}
		if errors.Is(names.Err(), bufio.ErrTooLong) {
			return fault.Limit.Errorf("the source has a path that is far over the limit")
		}
		return names.Err()
	})
	return found, err
}

// placeholders returns the format strings in a commit's export-subst files, joined.
func (m *Mirror) placeholders(ctx context.Context, c Commit) (string, error) {
	if m.formats.id == c.ID {
		return m.formats.text, nil
	}
	found, err := m.hasAttributes(ctx, c)
	if err != nil {
		return "", explainBadPath(err)
	}
	if !found {
		m.formats = commitFormats{id: c.ID}
		return "", nil
	}
	out, err := m.s.gitOutput(ctx, m.inView("read the attributes of", placeholdersScript, c.ID))
	if err != nil {
		return "", explainBadPath(err)
	}
	formats := strings.ReplaceAll(strings.Join(formatString.FindAllString(out, -1), ""), "%%", "")
	m.formats = commitFormats{id: c.ID, text: formats}
	return formats, nil
}

// ArchiveCanChange reports whether a commit's [Archive] may differ later, as when it names the nearest tag.
func (m *Mirror) ArchiveCanChange(ctx context.Context, c Commit) (bool, error) {
	formats, err := m.placeholders(ctx, c)
	return usesRefs.MatchString(formats) || usesHistory.MatchString(formats) || usesClock.MatchString(formats), err
}

// forgeView returns the files that make [viewDir] fill a commit's placeholders as the forge would now.
func (m *Mirror) forgeView(ctx context.Context, c Commit) ([]sandbox.File, error) {
	formats, err := m.placeholders(ctx, c)
	if err != nil {
		return nil, err
	}
	view := forgeState{refs: map[string]string{}}
	if usesHistory.MatchString(formats) {
		err = m.addHistory(ctx, c, &view)
	}
	if err == nil && usesRefs.MatchString(formats) {
		err = m.addRefsAt(ctx, c, &view)
	}
	if err != nil {
		return nil, fmt.Errorf("an export-subst file has %.80q, which needs more than the commit: %w", formats, err)
	}
	return view.files(), nil
}

// forgeState is what placeholders see of a repository.
type forgeState struct {
	refs    map[string]string
	objects uint64
}

// addHistory brings every branch and tag up to date, and the commit's ancestors if it is on none.
func (m *Mirror) addHistory(ctx context.Context, c Commit, view *forgeState) error {
	err := m.writing(ctx, func() error {
		_, err := m.refresh(ctx)
		return err
	})
	if err != nil {
		return err
	}
	if _, err := m.Commit(ctx, c.ID, true); err != nil {
		return err
	}
	view.refs, err = readRefs(m.lease.Path())
	if err != nil {
		return err
	}
	keepMirrored(view.refs)
	// git would count the objects in the packs, which include whatever else has been fetched.
	run := m.local("count the objects of")
	run.args = []string{"rev-list", "--objects", "--count", "--branches", "--tags", c.ID}
	count, err := m.s.gitOutput(ctx, run)
	if err != nil {
		return err
	}
	view.objects, err = strconv.ParseUint(strings.TrimSpace(count), 10, 64)
	return err
}

// addRefsAt adds upstream's refs that point at the commit, pull requests included, and its default branch.
func (m *Mirror) addRefsAt(ctx context.Context, c Commit, view *forgeState) error {
	theirs, err := m.advertised(ctx, []string{"--symref"})
	if err != nil {
		return err
	}
	for name, id := range theirs {
		name = strings.TrimSuffix(name, peeledSuffix)
		// An annotated tag's own object is kept if it is there, since describe prefers such tags.
		if id == c.ID && view.refs[name] == "" {
			view.refs[name] = id
		}
	}
	view.refs[defaultBranch] = theirs[defaultBranch]
	return nil
}

// minShortID is the length of a short id in a repository of fewer than 2^14 objects.
const minShortID = 7

func (v forgeState) files() []sandbox.File {
	// As git reckons: enough bits that a collision among so many objects is unlikely.
	shortID := max(minShortID, (bits.Len64(v.objects)+1)/2)
	files := []sandbox.File{
		viewFile("packed-refs", packedRefs(v.refs)),
		{Path: sandbox.Home + "/.config/git/config", Data: fmt.Appendf(nil, "[core]\n\tabbrev = %d\n", shortID)},
	}
	if branch := v.refs[defaultBranch]; strings.HasPrefix(branch, "refs/") {
		files = append(files, viewFile("HEAD", "ref: "+branch+"\n"))
	}
	return files
}
