package nix

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"genie/internal/lazy"
	"genie/sandbox"
)

// maxKeptQuestions is how many questions one Nix answers before it ends.
const maxKeptQuestions = 10_000

// Kept names a Nix that stays to answer many questions about one value: a flake's outputs, a file or a configuration.
// It is `nix eval` with a function that waits for each question, and traces its answer for [Replies].
type Kept struct {
	inbox Hash   // of a store path that no flake can guess
	mark  string // starts each reply, and is out of every question's sight
}

// NewKept returns names that have not been used before.
func NewKept() Kept {
	k := Kept{mark: rand.Text()}
	_, _ = rand.Read(k.inbox[:]) // it never fails
	return k
}

// Inbox is the folder in which Nix finds its questions.
func (k Kept) Inbox() string { return k.inbox.StorePath() }

func (k Kept) inboxName() string { return path.Base(k.Inbox()) }

// Whole is the question whose value a kept Nix holds in order to answer this one.
func (q Question) Whole() Question {
	whole := Question{Kind: ValueKind, File: q.File, Module: q.Module, System: q.System}
	if q.IsOfFlake() {
		whole.Attr = allOutputs
	}
	return whole
}

// arguments are Nix's, up to its options, for a question that is [Question.Whole].
func (k Kept) arguments(whole Question, t target) []string {
	serve := fmt.Sprintf("%s { inbox = %s; mark = %s; most = %d; ofFlake = %t; }",
		function("kept"), quote(k.inbox.String()), quote(k.mark), maxKeptQuestions, whole.IsOfFlake())
	return slices.Concat([]string{"eval"}, t.installable(whole, whole.Attr), []string{"--apply", serve})
}

// keptQuestion is what functions/kept.nix reads.
type keptQuestion struct {
	Paths [][]string `json:"paths"` // where the attribute may be
	Apply bool       `json:"apply"`
	JSON  bool       `json:"json"`
}

// ForKept returns the files that put a question to a kept Nix, or false if only a new one is sure to answer it rightly.
func (n Nix) ForKept(q Question, h Helpers) ([]sandbox.File, bool) {
	if n.IsOld() || q.Kind == ChecksKind || q.Expr != "" || q.Focus != "" || !standsAnywhere(q.Apply) {
		return nil, false
	}
	attr, before, after := q.around(h)
	paths, known := q.placesOf(attr)
	if !known {
		return nil, false
	}
	apply := before + q.Apply + after
	data, err := json.Marshal(keptQuestion{Paths: paths, Apply: apply != "", JSON: q.PrintsJSON()})
	if err != nil {
		return nil, false
	}
	return []sandbox.File{{Path: "json", Data: data}, {Path: "nix", Data: []byte(apply)}}, true
}

// hostSystems are Nix's names for Go's architectures.
var hostSystems = map[string]string{"amd64": "x86_64-linux", "arm64": "aarch64-linux"}

var listIndex = lazy.Regexp(`^\+?[0-9]+$`)

// placesOf lists the paths at which Nix looks for an attribute, in its order.
func (q Question) placesOf(attr string) (_ [][]string, known bool) {
	names := func(attr string) []string { return append([]string{}, SplitAttr(attr)...) } // never null in JSON
	if !q.IsOfFlake() {
		special := func(name string) bool { return name == "" || listIndex().MatchString(name) }
		return [][]string{names(attr)}, !slices.ContainsFunc(names(attr), special)
	}
	if rest, anchored := strings.CutPrefix(attr, "."); anchored {
		return [][]string{names(rest)}, true
	}
	system := cmp.Or(q.System, hostSystems[runtime.GOARCH])
	ofSystem := "." + system + "." + attr
	places := [][]string{names("packages" + ofSystem), names("legacyPackages" + ofSystem), names(attr)}
	return places, attr != "" && system != ""
}

var (
	// These tell where or when the code runs, or change what later code may read.
	notAnywhere = lazy.Regexp(`Pos\b|currentTime|storeDir|/nix/store|storePath|toFile|filterSource|builtins\.path\b|` +
		`getFlake|fetch(Tree|Tarball|Git|Mercurial|Closure|url)`)
	pathLiteral = lazy.Regexp(`(^|[^/])/[-+._$[:alnum:]]`)
	// Without these, each quote starts or ends a string of plain text.
	hardToRead  = lazy.Regexp(`#|''|/\*|\\|\$\{`)
	plainString = lazy.Regexp(`"[^"]*"`)
)

// standsAnywhere reports whether a function means the same in a file of a kept Nix as on the command line of a new one.
func standsAnywhere(code string) bool {
	if notAnywhere().MatchString(code) {
		return false
	}
	if !hardToRead().MatchString(code) {
		code = plainString().ReplaceAllString(code, `""`)
	}
	return !pathLiteral().MatchString(code)
}
