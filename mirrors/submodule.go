package mirrors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"genie/internal/fault"
)

// Limits on the submodules of one source, nested ones included. Boost has about 160.
const (
	MaxSubmodules     = 256
	MaxSubmoduleDepth = 8
)

// Submodule is an entry of .gitmodules.
type Submodule struct {
	Path string
	ID   string // the commit that is recorded at Path, if one is
	// Skipped means "update = none": git leaves it out of a checkout, but Nix from 2.20 takes it.
	Skipped bool

	url    string
	parent string // the URL of the repository that declares it
}

// SubmoduleBudget counts the submodules of one source against the limits. The zero value has counted none.
type SubmoduleBudget struct{ count int }

// Admit counts a submodule. One that the source itself declares is at depth 1.
func (b *SubmoduleBudget) Admit(depth int) error {
	b.count++
	if b.count > MaxSubmodules || depth > MaxSubmoduleDepth {
		return fault.Limit.Errorf("the source is over the limit of %d submodules, nested %d deep; "+
			"evaluate it without them", MaxSubmodules, MaxSubmoduleDepth)
	}
	return nil
}

// Remote is the repository that the submodule comes from.
func (s Submodule) Remote() (Remote, error) {
	parent := asHTTPS(s.parent, "")
	raw := s.url
	if strings.HasPrefix(raw, "./") || strings.HasPrefix(raw, "../") {
		origin, repository := splitURL(parent)
		raw = origin + path.Join(repository, raw)
	}
	parentOrigin, _ := splitURL(parent)
	r, err := ParseRemote(asHTTPS(raw, parentOrigin))
	if err != nil {
		return Remote{}, fmt.Errorf("%w; give it a public https URL in .gitmodules", err)
	}
	return r, nil
}

var urlOrigin = regexp.MustCompile(`^[a-zA-Z+]+://[^/]*`)

// splitURL parts "scheme://host" from the path.
func splitURL(raw string) (origin, rest string) {
	origin = urlOrigin.FindString(raw)
	return origin, raw[len(origin):]
}

var (
	// otherProtocol is git@host:path, ssh://git@host/path or git://host/path.
	otherProtocol = regexp.MustCompile(`^(?:git@([^/:]+):/?|(?:ssh://git@|git://)([^/:]+)/)(.*)$`)
	publicForges  = []string{"github.com", "gitlab.com", "codeberg.org", "git.sr.ht", "bitbucket.org"}
)

// asHTTPS respells a URL whose host is known to serve the same paths by https: a public forge, or
// the given origin. The commit's id settles the content, so the protocol cannot change it.
func asHTTPS(raw, knownOrigin string) string {
	match := otherProtocol.FindStringSubmatch(raw)
	if match == nil {
		return raw
	}
	host := strings.ToLower(match[1] + match[2])
	if !slices.Contains(publicForges, host) && "https://"+host != knownOrigin {
		return raw
	}
	return "https://" + host + "/" + match[3]
}

// submodulesScript prints the .gitmodules of the commit $1, an empty entry, and its folders and gitlinks.
const submodulesScript = `git rev-parse --quiet --verify "$1:.gitmodules" >/dev/null || exit 0
git config -z --no-includes --blob "$1:.gitmodules" --list
printf '\0'
git ls-tree -z -r -d "$1"`

// Submodules lists those of a commit, by path. As in Nix, each needs both an entry in .gitmodules and a gitlink.
func (m *Mirror) Submodules(ctx context.Context, c Commit) ([]Submodule, error) {
	run := m.local("read the submodules of")
	run.script = submodulesScript
	run.args = []string{c.ID}
	out, err := m.s.gitOutput(ctx, run)
	if err != nil {
		return nil, explainGitmodules(err)
	}
	config, tree := cutEntries(out)
	gitlinks := map[string]string{}
	for _, entry := range entries(tree) {
		if rest, ok := strings.CutPrefix(entry, submoduleMode+"commit "); ok {
			id, name, _ := strings.Cut(rest, "\t")
			gitlinks[name] = id
		}
	}
	declared := parseGitmodules(config, m.asked.String(), gitlinks)
	return slices.DeleteFunc(declared, func(s Submodule) bool { return s.ID == "" }), nil
}

var badGitmodules = regexp.MustCompile(`bad config line \d+ in \w+ \S*\.gitmodules|does not point to a blob`)

func explainGitmodules(err error) error {
	if failed, ok := errors.AsType[*gitError](err); ok && badGitmodules.MatchString(failed.stderr) {
		return fault.BadRequest.Errorf("%s: .gitmodules is malformed; correct it", failed.what)
	}
	return err
}

// entries splits what git prints with -z.
func entries(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == 0 })
}

// cutEntries parts two such lists that have an empty entry between them.
func cutEntries(lists string) (first, second string) {
	first, second, _ = strings.Cut("\x00"+lists, "\x00\x00")
	return first, second
}

// parseGitmodules reads the output of git config -z --list. As in Nix, the first value of
// a key counts, and of two entries with one path, the one whose name sorts last.
func parseGitmodules(config, parent string, gitlinks map[string]string) []Submodule {
	values := map[string]string{}
	for _, entry := range slices.Backward(entries(config)) {
		key, value, _ := strings.Cut(entry, "\n")
		values[key] = value
	}
	byPath := map[string]Submodule{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		section, isPath := strings.CutSuffix(key, ".path")
		name := strings.TrimPrefix(path.Clean("/"+values[key]), "/")
		if !isPath || !strings.HasPrefix(section, "submodule.") || name == "" {
			continue
		}
		byPath[name] = Submodule{
			Path:    name,
			ID:      gitlinks[name],
			Skipped: values[section+".update"] == "none",
			url:     values[section+".url"],
			parent:  parent,
		}
	}
	return slices.SortedFunc(maps.Values(byPath), func(a, b Submodule) int { return strings.Compare(a.Path, b.Path) })
}
