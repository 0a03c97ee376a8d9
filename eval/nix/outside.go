package nix

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

// module is a module system whose configurations can be evaluated without a flake.
type module struct {
	file   string   // the usual name of a configuration
	whole  string   // the attribute that evaluates all of one
	names  []string // those in the registry that it is sure to need
	system string
}

var modules = map[string]module{
	"nixos": {file: "configuration.nix", whole: "config.system.build.toplevel.drvPath", names: []string{"nixpkgs"}},
	"home-manager": {
		file: "home.nix", whole: "config.home.activationPackage.drvPath", names: []string{"nixpkgs", "home-manager"},
	},
	"darwin": {
		file: "darwin-configuration.nix", whole: "config.system.build.toplevel.drvPath",
		names: []string{"nixpkgs", "nix-darwin"}, system: "aarch64-darwin",
	},
}

// UsualFile is the name that a configuration of the question's module system usually has.
func (q Question) UsualFile() string { return modules[q.Module].file }

// Needs are the names in the registry that the question is sure to look up.
func (q Question) Needs() []string { return modules[q.Module].names }

func (q Question) system() string { return cmp.Or(q.System, modules[q.Module].system) }

var systemPattern = regexp.MustCompile(`^[a-z0-9_]{1,32}-[a-z0-9_]{1,32}$`)

func (q Question) checkOutside() error {
	_, known := modules[q.Module]
	switch {
	case q.Module != "" && !known:
		return fmt.Errorf("module is %.40q; it must be nixos, home-manager or darwin", q.Module)
	case q.Expr != "" && (q.File != "" || q.Module != ""):
		return errors.New("give expr, or file and module, not both; a module that was pasted goes in files")
	case q.System != "" && !systemPattern.MatchString(q.System):
		return fmt.Errorf("system is %.80q; it must be like x86_64-linux or aarch64-darwin", q.System)
	}
	return checkExpression("the expression", q.Expr)
}

// Entry is a file or a symbolic link in a tree that is made from text.
type Entry struct {
	Path   string
	Text   string // a link's is its target
	IsLink bool
}

// Helpers is the tree of [HelperEntries], once it is prepared.
type Helpers struct {
	Tree      Hash
	Unfetched []string
	Bound     []string // for an expression, from [Helpers.Unbound]
}

//go:embed helpers
var helperFiles embed.FS

// unfetchedDir is on the search path, and has a link for each name that has not been fetched.
const unfetchedDir = "unfetched"

// channelNames are what <…> calls a name in the registry, besides that name.
var channelNames = map[string]string{"nix-darwin": "darwin"}

// RegistryName is the name in the registry of what <…> may call otherwise.
func RegistryName(spelled string) string {
	for name, other := range channelNames {
		if other == spelled {
			return name
		}
	}
	return spelled
}

func spellings(name string) []string {
	if other, ok := channelNames[name]; ok {
		return []string{name, other}
	}
	return []string{name}
}

// HelperEntries are the files that a question outside a flake needs.
//
// A lookup of an unfetched name meets a link to a name that is too long. That error, unlike
// "not found", passes through tryEval, and has the link's path in it for [Helpers.Wanted].
func HelperEntries(unfetched []string) ([]Entry, error) {
	files, err := fs.Glob(helperFiles, "helpers/*")
	if err != nil {
		return nil, err
	}
	// The folder must exist even with no link in it, or Nix warns.
	entries := []Entry{{Path: unfetchedDir + "/.keep"}}
	for _, file := range files {
		text, err := helperFiles.ReadFile(file)
		if err != nil {
			return nil, err
		}
		entries = append(entries, Entry{Path: path.Base(file), Text: string(text)})
	}
	for _, name := range unfetched {
		for _, spelled := range spellings(name) {
			tooLong := name + strings.Repeat("~", 256)
			entries = append(entries, Entry{Path: unfetchedDir + "/" + spelled, Text: tooLong, IsLink: true})
		}
	}
	return entries, nil
}

// Wanted returns the unfetched name that Nix's output shows to have been looked up, or "".
// An expression that forges this gets only what it could have had by asking.
func (h Helpers) Wanted(output string) string {
	for _, name := range h.Unfetched {
		for _, spelled := range spellings(name) {
			link := h.Tree.StorePath() + "/" + unfetchedDir + "/" + spelled
			if strings.Contains(output, link+"~") || strings.Contains(output, link+"/") {
				return name
			}
		}
	}
	return ""
}

// restricted leaves an impure evaluation the search path and the network, and no other file or variable.
const restricted = `restrict-eval = true
allowed-uris = https:// http:// git+https:// git+http:// github: gitlab: sourcehut: flake:
`

// outsideTarget puts each pin on the search path and, for getFlake, in the registry.
func (n Nix) outsideTarget(e Evaluation) target {
	t := target{helpers: e.Helpers, settings: restricted, options: []string{"--impure"}}
	helpers := e.Helpers.Tree.StorePath()
	search := func(entry string) { t.options = append(t.options, "-I", entry) }
	for _, pin := range e.Pins {
		for _, spelled := range spellings(pin.Name) {
			search(spelled + "=" + path.Join(pin.Tree.Hash.StorePath(), pin.Self.Subdir))
		}
		t.registerPin(n, pin.Name, pin)
	}
	unfetched := helpers + "/" + unfetchedDir
	search(unfetched)
	for _, name := range e.Helpers.Unfetched {
		search(name + "=" + unfetched) // never reached, but builtins.nixPath shows it
		t.register(name, lockedEntry{Type: "path", Path: unfetched + "/" + name + "/flake"})
	}
	// Restricted mode reads only what is on the search path.
	search("genie-helpers=" + helpers)
	for _, pin := range e.Pins {
		if pin.Self.Subdir != "" {
			search("genie-tree=" + pin.Tree.Hash.StorePath())
		}
	}
	if e.Root.Dir != "" {
		t.source, t.subdir = e.Root.Hash.StorePath(), e.Self.Subdir
		search("genie-source=" + t.source)
	}
	return t
}

// outside are the arguments that name an attribute of an expression, a file or a configuration.
func (t target) outside(q Question, attr string) []string {
	file := path.Join("/", t.subdir, q.File)
	var args []string
	switch {
	case q.Module != "":
		evaluate := t.helpers.Tree.StorePath() + "/" + q.Module + ".nix"
		args = []string{"--expr", fmt.Sprintf("import %s (%s + %s)", evaluate, t.source, quote(file))}
	case q.File != "":
		args = []string{"--file", t.source + file}
	default:
		args = []string{"--expr", t.helpers.scope() + q.Expr}
	}
	if attr == "" {
		return args
	}
	if strings.HasPrefix(attr, "-") {
		attr = `""` + attr // the same name, and no option
	}
	return append(args, attr)
}

var stringEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\r", `\r`)

// quote makes a Nix string.
func quote(text string) string { return `"` + stringEscapes.Replace(text) + `"` }
