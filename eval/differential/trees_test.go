package differential_test

import (
	"math/rand/v2"
	"strings"

	"genie/internal/testbed"
)

// generator fills a world by chance. It logs each choice, so that a failure tells its story.
type generator struct {
	*world
	*rand.Rand
	count int // of the names that it has given
	// moves are what happens upstream after the lock files are written.
	moves []func()
}

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// oddities can all be in one tree.
var oddities = []struct {
	name  string
	files testbed.Files
}{
	{"links", testbed.Files{
		"link": "-> probe", "links/up": "-> ..", "links/dangling": "-> no/where", "links/absolute": "-> /no/where",
	}},
	{"modes", testbed.Files{"bin/run": "#!/bin/sh\n", "bin/empty": "", "bin/noise": testbed.Noise(1, 70_000)}},
	{"names", testbed.Files{
		"a b": "1", "-rf": "2", `q"uo'te\`: "3", "new\nline": "4", "*?[x]": "5", ":(top)": "6", "%41#": "7", " ": "8",
	}},
	{"order", testbed.Files{"o/a/x": "1", "o/a.b": "2", "o/a-b/x": "3", "o/a0": "4"}},
	{"unicode", testbed.Files{"caf\u00e9": "composed", "cafe\u0301": "decomposed", "\U0001F600/\u202e": "\ufeff"}},
	{"latin-1", testbed.Files{"caf\xe9": "\xff\x00"}},
	{"case", testbed.Files{"Case": "1", "case": "2", "CASE/x": "3", "case~nix~case~hack~1": "4"}},
	{"long", testbed.Files{strings.Repeat("folder/", 30) + strings.Repeat("n", 200): "long", "far": "-> " +
		strings.Repeat("x/", 90)}},
	{"dots", testbed.Files{".github/x": "1", ".hg/x": "2", "...": "3", "pax_global_header": "4", "x.git/HEAD": "5"}},
	{"crlf", testbed.Files{"dos": "a\r\nb\r\n", "mixed": "a\r\nb\nc\r"}},
	{"ignored", testbed.Files{".gitignore": "*.log\nbuild/\n", "tracked.log": "1", "build/tracked": "2"}},
	{"export-ignore", under("ignore", testbed.Files{
		".gitattributes": "file export-ignore\n/dir export-ignore\nall/* export-ignore\nslash/ export-ignore\n",
		"file":           "1", "dir/x": "2", "all/x": "3", "slash/x": "4", "kept": "5", "deep/file": "6",
	})},
	{"export-subst", under("subst", testbed.Files{
		".gitattributes": "version export-subst\n", "version": "$Format:%H %h %ct %an %s$\n", "plain": "$Format:%H$",
	})},
	{"describe", under("describe", testbed.Files{
		".gitattributes": "version export-subst\n", "version": "$Format:%(describe:tags=true)$\n",
	})},
	{"eol", under("eol", testbed.Files{
		".gitattributes": "*.bat text eol=crlf\n*.sh text eol=lf\n*.txt text=auto\n",
		"a.bat":          "a\nb\n", "a.sh": "a\nb\n", "a.txt": "a\nb\n",
	})},
	{"unnormalised", under("raw", testbed.Files{".gitattributes": "a text\n", "a": "a\r\nb\r\n"})},
	{"ident", under("ident", testbed.Files{".gitattributes": "a ident\n", "a": "$Id$\n"})},
	{"encoding", under("encoding", testbed.Files{".gitattributes": "a working-tree-encoding=UTF-16LE\n", "a": "é\n"})},
	{"filter", under("filter", testbed.Files{".gitattributes": "a filter=unknown\n", "a": "clean\n"})},
}

// tree is a few oddities, and sometimes a submodule, which may have one of its own.
func (g *generator) tree(owner string) testbed.Files {
	files := testbed.Files{"probe": ""}
	var names []string
	for range g.IntN(4) {
		oddity := pick(g, oddities...)
		names = append(names, oddity.name)
		files = join(files, oddity.files)
	}
	if g.oneIn(5) {
		names = append(names, "a submodule")
		files = join(files, g.submodule(pick(g, "module", "vendor/a module"), g.tree(owner+"'s submodule")))
	}
	g.t.Logf("%s has %q", owner, names)
	return files
}
