package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"genie/app/cli"
	"genie/app/config"
	"genie/eval"
	"genie/internal/fault"
	"genie/internal/textfile"
	"genie/threads"
)

type evalFlags struct {
	launch  string
	memory  config.Size
	timeout config.Duration
	noCache bool

	// What a launch would say.
	thread    string
	arguments eval.Arguments
	files     []string
	overrides overrideFlag
}

// besideLaunch are the flags that say nothing of the request.
var besideLaunch = []string{"request", "memory", "timeout", "no-cache", "config", "state", "json"}

func (f *evalFlags) declare(flags *pflag.FlagSet) {
	a := &f.arguments
	flags.StringVar(&f.launch, "request", "",
		"read a JSON launch from `FILE` (- for stdin) and print the report as JSON")
	flags.StringVar(&a.Apply, "apply", "", "apply the function `EXPR` to the value")
	flags.StringVar(&a.Expr, "expr", "", "evaluate `EXPR`, with pkgs, lib and <nixpkgs> at hand")
	flags.StringVarP(&a.File, "file", "f", "", "evaluate `FILE`, of SOURCE if there is one, and not as a flake")
	flags.StringVar(&a.Module, "module", "", "the file is a configuration of `KIND`: nixos, home-manager or darwin")
	flags.StringVar(&a.System, "system", "", "evaluate for `SYSTEM`, such as aarch64-darwin")
	flags.StringArrayVar(&f.files, "files", nil,
		"lay `[PATH=]FILE` (- for stdin) over SOURCE, or make it the source; repeatable")
	f.overrides.flags = flags
	flags.Var(&f.overrides, "override-input", "`NAME REF` replaces an input, or a <name>, "+
		"with a SOURCE, a ./folder of the source, or stub; repeatable")
	flags.StringSliceVar(&a.Update, "update-input", nil, "lock the input `NAME` afresh; repeatable")
	flags.StringVar(&a.Secrets, "secrets", "", "with `stub`, agenix's and sops-nix's secrets are placeholder files")
	flags.StringSliceVar(&a.Features, "extra-experimental-features", nil,
		"turn on `FEATURES` of the language, such as pipe-operators")
	flags.Int64Var(&a.Offset, "offset", 0, "start the JSON report's page of the value at byte `N`")
	flags.StringVar(&f.thread, "thread", "", "take a turn in the thread `ID`, and use its cache")
	flags.Var(&f.memory, "memory", "the memory limit (default eval.memoryMax)")
	flags.Var(&f.timeout, "timeout", "the time limit (default eval.timeout)")
	flags.BoolVar(&f.noCache, "no-cache", false, "never answer from an earlier result")
}

// overrideFlag takes two words, as Nix's does, or NAME=REF. pflag gives it the first, and leaves the second among the
// arguments.
type overrideFlag struct {
	flags *pflag.FlagSet
	refs  map[string]string
	names map[int]string // by the place of their REF among the arguments
}

func (o *overrideFlag) String() string { return "" }
func (o *overrideFlag) Type() string   { return "string" }

func (o *overrideFlag) Set(word string) error {
	if o.refs == nil {
		o.refs, o.names = map[string]string{}, map[int]string{}
	}
	if name, ref, joined := strings.Cut(word, "="); joined {
		o.refs[name] = ref
		return nil
	}
	if other, taken := o.names[o.flags.NArg()]; taken {
		return fmt.Errorf("%s lacks its REF", other)
	}
	o.names[o.flags.NArg()] = word
	return nil
}

// take returns the arguments that are no REF.
func (o *overrideFlag) take(args []string) (rest []string, err error) {
	if name, lacking := o.names[len(args)]; lacking {
		return nil, fmt.Errorf("--override-input %s lacks its REF", name)
	}
	for i, arg := range args {
		if name, isRef := o.names[i]; isRef {
			o.refs[name] = arg
		} else {
			rest = append(rest, arg)
		}
	}
	return rest, nil
}

// standsAlone reports whether the flags can do without a SOURCE.
func (f *evalFlags) standsAlone() bool {
	a := f.arguments
	return a.Expr != "" || a.File != "" || a.Module != "" || len(f.files) > 0
}

// target checks the command line's shape, and returns its one argument, or "".
func (f *evalFlags) target(flags *pflag.FlagSet, args []string) (string, error) {
	args, err := f.overrides.take(args)
	if err != nil {
		return "", err
	}
	describesRequest := len(args) > 0
	flags.Visit(func(given *pflag.Flag) {
		describesRequest = describesRequest || !slices.Contains(besideLaunch, given.Name) && given.Value.String() != ""
	})
	switch {
	case f.launch != "" && (describesRequest || f.overrides.refs != nil):
		return "", errors.New("a launch carries its own source, apply and thread; give none beside --request")
	case len(args) > 1 || len(args) == 0 && f.launch == "" && !f.standsAlone():
		return "", errors.New("give one SOURCE#ATTR, or --request FILE, --expr, --file or --files")
	case len(args) == 0:
		return "", nil
	}
	return args[0], nil
}

func (f *evalFlags) request(registry eval.Registry, target string) (req eval.Request, err error) {
	if f.launch != "" {
		req, err = readLaunch(registry, f.launch)
	} else {
		req, err = f.describe(registry, target)
	}
	if err != nil {
		return eval.Request{}, err
	}
	req.MemoryMax = f.memory.Bytes
	req.Timeout = f.timeout.Value
	req.NoCache = f.noCache
	return req, nil
}

func readLaunch(registry eval.Registry, file string) (eval.Request, error) {
	in, err := cli.OpenInput(file)
	if err != nil {
		return eval.Request{}, err
	}
	defer in.Close()
	return registry.ReadLaunch(in)
}

// describe adds to the arguments what only the owner may name: directories and files on the host.
func (f *evalFlags) describe(registry eval.Registry, target string) (req eval.Request, err error) {
	a := f.arguments
	a.Features = strings.Fields(strings.Join(a.Features, " "))
	a.Files, err = readFiles(f.files)
	if err != nil {
		return req, err
	}
	var source eval.Source
	source, a.Attr, err = f.splitTarget(registry, target)
	if err != nil {
		return req, err
	}
	if source == (eval.Source{}) && a.Expr == "" && len(a.Files) == 0 {
		source, a.File = sourceOfFile(a.File)
	}
	req, err = registry.Request(a)
	if err != nil {
		return req, err
	}
	// The owner's own words do not lower a thread's tier, but the flake is still a stranger's.
	req.Source, req.Thread, req.SenderTier = source, f.thread, threads.Trusted
	req.Changes = cmp.Or(req.Changes, &eval.Changes{})
	req.Changes.Overrides, err = parseOverrides(registry, f.overrides.refs)
	return req, err
}

// splitTarget takes a bare word as Nix would beside --expr or --file: as an attribute.
func (f *evalFlags) splitTarget(registry eval.Registry, target string) (_ eval.Source, attr string, err error) {
	if !f.standsAlone() {
		return registry.ParseTarget(target)
	}
	source, attr, hasAttr := strings.Cut(target, "#")
	looksLikeSource := strings.ContainsAny(target, "/:") && !strings.Contains(target, `"`) ||
		target == "." || target == ".."
	switch {
	case source == "":
		return eval.Source{}, attr, nil
	case hasAttr:
		return registry.ParseTarget(target)
	case looksLikeSource && f.arguments.Expr == "":
		return registry.ParseTarget(target + "#")
	}
	return eval.Source{}, target, nil
}

// sourceOfFile is for --file with no SOURCE: a file or folder on the host, or <name/path>.
func sourceOfFile(file string) (_ eval.Source, inSource string) {
	if strings.HasPrefix(file, "<") && strings.HasSuffix(file, ">") {
		name, rest, _ := strings.Cut(strings.Trim(file, "<>"), "/")
		return eval.Source{Name: name}, cmp.Or(rest, "default.nix")
	}
	if file == "" {
		return eval.Source{Dir: "."}, ""
	}
	if info, err := os.Stat(file); err == nil && info.IsDir() {
		return eval.Source{Dir: file}, "default.nix"
	}
	return eval.Source{Dir: filepath.Dir(file)}, filepath.Base(file)
}

func parseOverrides(registry eval.Registry, refs map[string]string) (map[string]eval.Override, error) {
	overrides := map[string]eval.Override{}
	for name, ref := range refs {
		override, err := registry.ParseOverride(ref)
		// ./folder is the source's own, but ../folder and /folder are the host's.
		if err != nil || strings.HasPrefix(override.Folder, "..") {
			override = eval.Override{}
			override.Source, _, err = registry.ParseTarget(ref + "#")
		}
		if err != nil {
			return nil, fmt.Errorf("--override-input %s: %w", name, err)
		}
		overrides[name] = override
	}
	return overrides, nil
}

func readFiles(words []string) (map[string]string, error) {
	files := map[string]string{}
	for _, word := range words {
		path, file, named := strings.Cut(word, "=")
		if !named {
			file = word
		}
		if !named && !filepath.IsLocal(word) {
			path = filepath.Base(word)
		}
		if _, twice := files[path]; twice || path == "-" {
			return nil, fault.BadRequest.Errorf("--files %s needs a path of its own; write PATH=%s", word, file)
		}
		text, err := readPasted(file)
		if err != nil {
			return nil, fault.BadRequest.Errorf("--files: %w", err)
		}
		files[path] = text
	}
	return files, nil
}

// readPasted stops past the limit, which the request's check then names.
func readPasted(file string) (string, error) {
	in, err := cli.OpenInput(file)
	if err != nil {
		return "", err
	}
	defer in.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(in), eval.MaxLaunchBytes))
	return string(text), err
}
