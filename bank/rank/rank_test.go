package rank

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"genie/internal/testbed"
)

// even is the score at which recall falls silent by default.
const even = 0.5

type shelved struct{ title, body string }

// shelf is a small bank. A test names an entry by the first word of its title.
var shelf = []shelved{
	{"callPackage fills in arguments", "A function is called without a required argument. Pass it to callPackage."},
	{"direnv loads a shell", "Write use flake in .envrc, then run direnv allow. It worked once the prompt changes."},
	{"Recursion in an overlay", "error: infinite recursion encountered. Take the package from prev, not final."},
	{"Garbage collection", "The store fills the disk. nix-collect-garbage -d is a good recipe to free space."},
	{"Unfree packages", "Package has an unfree license, refusing to evaluate. Set nixpkgs.config.allowUnfree."},
	{"Shells", "A dev shell has the tools of one project."},
	{"Dirty trees", "warning: Git tree is dirty means that the flake has uncommitted changes. It is harmless."},
	{"Home Manager will not replace a file", "Existing file is in the way. Set home-manager.backupFileExtension."},
	{"PipeWire", "No sound after installing. Enable services.pipewire with its pulse emulation, and rtkit."},
	{"Mismatch of a hash", "hash mismatch in fixed-output derivation. Copy the hash after got: into fetchFromGitHub."},
	{"Links out of the store", "config.lib.file.mkOutOfStoreSymlink points a dotfile at a checkout, so edits show."},
}

func newIndex(tb testing.TB, entries []shelved) Index {
	tb.Helper()
	db, err := sql.Open("sqlite3", ":memory:")
	testbed.Check(tb, err)
	tb.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(tb.Context(), Schema)
	testbed.Check(tb, err)
	for row, e := range entries {
		_, err = db.ExecContext(tb.Context(), "INSERT INTO search (docid, title, body) VALUES (?, ?, ?)",
			row, strings.Join(Words(e.title), " "), strings.Join(Words(e.body), " "))
		testbed.Check(tb, err)
	}
	return Index{db}
}

// crowd is the shelf among many entries that have the everyday words of its questions, and none of their subjects.
func crowd(entries int) []shelved {
	all := slices.Clone(shelf)
	for n := range entries - len(shelf) {
		all = append(all, shelved{
			title: fmt.Sprintf("Tool%d fails", n),
			body:  fmt.Sprintf("The package tool%d gives an error in a flake if it is called. Set opt%d.", n, n%50),
		})
	}
	return all
}

// buildLog is lines such as surround a question in a paste.
func buildLog() string {
	var log strings.Builder
	for n := range 200 {
		fmt.Fprintf(&log, "copying path '/nix/store/%032d-libtide-%d' from 'https://cache.example.org'...\n", n, n)
		fmt.Fprintf(&log, "tide> [%d/900] Compiling C object src/libtide.a.p/part%d.c.o\n", n, n)
	}
	return log.String()
}

const trace = `warning: Git tree '/home/me/system' is dirty
error:
       … while calling the 'head' builtin
         at /nix/store/0c0kq2p1b7mzn4x9r5s8vw3yd6fghjla-source/lib/attrsets.nix:1575:11:
         1574|         || pred here (elemAt values 1) (head values) then
         1575|           head values
             |           ^
       … while evaluating the attribute 'value'
       (stack trace truncated; use '--show-trace' to show the full trace)
`

func TestQuestionsFindTheirEntryOrNothing(t *testing.T) {
	numbered := func(from int) (words string) {
		for n := range 400 {
			words += fmt.Sprintf(" w%d", from+n)
		}
		return words + " "
	}
	latin := strings.Repeat("lorem ipsum dolor amet consectetur adipiscing elit tempor ", 99)
	cases := []struct{ name, query, want string }{
		{"off the subject", "what is a good recipe for banana bread", ""},
		{"thanks", "thanks, that worked!", ""},
		{"only filler", "is it?", ""},
		{"only marks", `* " - ( ^`, ""},
		{"another Nix subject", "how do I get my printer to work on NixOS with flakes?", ""},
		{"another error in the same trace", trace + "error: The option `services.zfs.trim' was accessed", ""},
		{"a log with no question", buildLog(), ""},

		{"a keyword", "envrc", "direnv"},
		{"letter case and line ends", "\ufeffINFINITE Recursion\r\n", "Recursion"},
		{"colours", "\x1b[31;1merror:\x1b[0m \x1b[35;1minfinite\x1b[0m \x1b[35;1mrecursion\x1b[0m", "Recursion"},
		{"a name in two words", "call package", "callPackage"},
		{"a name in five", "how do I use mk out of store symlink", "Links"},
		{"two words as one", "homemanager", "Home"},
		{"the same, where the lexicon has both", "devshell", "Shells"},
		{"three words as one", "what does nixcollectgarbage do", "Garbage"},
		{"swapped letters", "direvn", "direnv"},
		{"a dropped letter", "pipewre", "PipeWire"},
		{"a doubled letter", "hash missmatch", "Mismatch"},
		{"a wrong letter in a name", "fetchFromGitHab", "Mismatch"},
		{"synonyms", "it refuses to install proprietary software over its licence", "Unfree"},
		{"a subject in other words", "my speakers are silent", "PipeWire"},
		{"an error below a trace", trace + "error: infinite recursion encountered", "Recursion"},
		{"a routine line that is the question", "warning: Git tree '/home/me/system' is dirty", "Dirty"},
		{"one with a question", "$ nix build\nwarning: Git tree '/a' is dirty\n\nhow do I get rid of it?", "Dirty"},
		{"words like a frame's", "... in the overlay I get infinite recursion\nany idea?\nthanks", "Recursion"},
		{"an escape with no end", "x\n\x1b]0;title\nmy overlay gives infinite recursion\nwhy?", "Recursion"},
		{"a long word", strings.Repeat("Y", 60_000) + " envrc", "direnv"},
		{"a question amid a log", buildLog() + "why won't direnv load?\n" + buildLog(), "direnv"},
		{"a misspelt one", buildLog() + "why won't direvn load my shell?\n" + buildLog(), "direnv"},
		{"an error amid a log", buildLog() + "error: infinite recursion encountered\n" + buildLog(), "Recursion"},
		{"a question amid one line", numbered(0) + "infinite recursion in an overlay" + numbered(400), "Recursion"},
		{"a question amid other words", latin + "infinite recursion in an overlay " + latin, "Recursion"},
	}
	for _, size := range []int{len(shelf), 3000} {
		entries := crowd(size)
		x := newIndex(t, entries)
		for _, c := range cases {
			t.Run(fmt.Sprint(c.name, " of ", size), func(t *testing.T) {
				hits, err := x.Search(t.Context(), c.query, 5)
				testbed.Check(t, err)
				got := ""
				if len(hits) > 0 && hits[0].Score >= even {
					got, _, _ = strings.Cut(entries[hits[0].Row].title, " ")
				}
				if got != c.want {
					t.Errorf("got %q, want %q: %v", got, c.want, hits[:min(len(hits), 3)])
				}
			})
		}
	}
}

func TestATitleWinsAmongMoreMatchesThanAreRead(t *testing.T) {
	entries := append([]shelved{{"Overlays", "One is a function of two arguments."}}, crowd(2000)[len(shelf):]...)
	for n := range 200 {
		entries = append(entries, shelved{fmt.Sprint("Tool", n), "It can be put in an overlay."})
	}
	hits, err := newIndex(t, entries).Search(t.Context(), "overlay", 1)
	if err != nil || hits[0].Row != 0 {
		t.Errorf("%v, %v", hits, err)
	}
}

func TestAnEmptyIndexHasNoHits(t *testing.T) {
	if hits, err := newIndex(t, nil).Search(t.Context(), "why does direnv fail?", 5); len(hits) > 0 || err != nil {
		t.Errorf("%v, %v", hits, err)
	}
}

func TestTheWordListsHaveOnlyWordsThatAQuestionCanHave(t *testing.T) {
	var all []string
	for _, list := range []string{fillerList, everydayList, alikeList} {
		all = append(all, slices.Concat(lines(list)...)...)
	}
	for _, line := range lines(subjectsList) {
		if !strings.HasSuffix(line[0], ":") || len(line) < 2 {
			t.Errorf("%q is not a label and its words", line)
		}
		all = append(all, line[1:]...)
	}
	for _, written := range all {
		if strings.Join(Words(written), "+") != written {
			t.Errorf("%q is not words in lower case, joined by +", written)
		}
	}
}

// Whatever is asked, SQLite takes none of it for syntax, and the scores are in range, in order and the same again.
func FuzzSearch(f *testing.F) {
	for _, query := range []string{
		"", `"`, `a" OR "b`, "x NEAR/2 y NOT z AND", "title:x ^y z* -w (", "\x00\xff İ ǅ ٣ Kelvin", trace,
		strings.Repeat("é", 9000), "\x1b]8;;\x07 direvn",
	} {
		f.Add(query)
	}
	x := newIndex(f, shelf)
	f.Fuzz(func(t *testing.T, query string) {
		hits, err := x.Search(t.Context(), query, 5)
		testbed.Check(t, err)
		for i, h := range hits {
			if !(h.Score > 0 && h.Score <= 1) || (i > 0 && h.Score > hits[i-1].Score) {
				t.Errorf("%q gives %v", query, hits)
			}
		}
		again, err := x.Search(t.Context(), query, 5)
		if err != nil || !slices.Equal(hits, again) {
			t.Errorf("%q gives %v, and then %v, %v", query, hits, again, err)
		}
	})
}
