package mirrors

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// ignoredFoldersScript prints the path, the attribute and its state for each folder of the commit $1.
// Like Nix it asks without a slash, so no pattern that ends in one matches.
const ignoredFoldersScript = `unset GIT_DIR
git init -q work
cd work
git read-tree "$1"
git ls-tree -r -d -z --name-only "$1" | git check-attr --cached -z --stdin export-ignore`

// ignoredFolders returns attributes that leave out of an archive just those folders that Nix would.
func (m *Mirror) ignoredFolders(ctx context.Context, c Commit) (string, error) {
	found, err := m.hasAttributes(ctx, c)
	if err != nil || !found {
		return "", explainBadPath(err)
	}
	out, err := m.s.gitOutput(ctx, m.inView("read the attributes of", ignoredFoldersScript, c.ID))
	if err != nil {
		return "", explainBadPath(err)
	}
	var attributes strings.Builder
	attributes.WriteString("*/ -export-ignore\n")
	for fields := range slices.Chunk(entries(out), 3) {
		if fields[len(fields)-1] == "set" {
			fmt.Fprintf(&attributes, "%s export-ignore\n", literalPattern(fields[0]))
		}
	}
	return attributes.String(), nil
}

// patternEscapes protect a name from git's wildcards, inside the quotes that protect it from the file's syntax.
var patternEscapes = strings.NewReplacer(
	`\`, `\\\\`, "*", `\\*`, "?", `\\?`, "[", `\\[`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// literalPattern matches one path in a file of attributes.
func literalPattern(path string) string { return `"/` + patternEscapes.Replace(path) + `"` }
