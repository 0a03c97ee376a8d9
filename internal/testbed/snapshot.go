package testbed

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Snapshot points ref at a new commit of exactly these files, and returns its id. No attribute converts or ignores
// any of them, and a content "=> ID" is a submodule at that commit. The author's time is a day before the given one.
func (r Repo) Snapshot(ref string, time int64, files Files, parents ...string) string {
	r.tb.Helper()
	var script strings.Builder
	fmt.Fprintf(&script, "commit %s\nmark :1\n", ref)
	fmt.Fprintf(&script, "author test <test@example.invalid> %d -0800\n", time-24*60*60)
	fmt.Fprintf(&script, "committer test <test@example.invalid> %d +0530\ndata 7\nchange\n", time)
	verb := "from"
	for _, parent := range parents {
		fmt.Fprintln(&script, verb, parent)
		verb = "merge"
	}
	script.WriteString("deleteall\n")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, mode := files[name], "100644"
		if id, ok := strings.CutPrefix(content, "=> "); ok {
			fmt.Fprintf(&script, "M 160000 %s %s\n", id, octal(name))
			continue
		}
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			content, mode = target, "120000"
		} else if strings.HasPrefix(content, "#!") {
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", mode, octal(name), len(content), content)
	}
	return r.Feed(script.String()+"\nget-mark :1\n", "fast-import", "--quiet", "--force")
}

// octal quotes a path for git, whatever bytes it has.
func octal(name string) string {
	var quoted strings.Builder
	for _, b := range []byte(name) {
		fmt.Fprintf(&quoted, `\%03o`, b)
	}
	return `"` + quoted.String() + `"`
}
