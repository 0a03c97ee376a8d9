package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"genie/app/cli"
	"genie/app/config"
	"genie/eval"
	"genie/internal/fault"
	"genie/threads"
)

type evalFlags struct {
	launch  string
	memory  config.Size
	timeout config.Duration
	noCache bool

	// What a launch would say.
	thread    string
	sender    string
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
	flags.StringVarP(&a.File, "file", "f", "",
		"evaluate `FILE` (- for stdin), of SOURCE if there is one, and not as a flake")
	flags.StringVar(&a.Module, "module", "", "the file is a configuration of `KIND`: nixos, home-manager or darwin")
	flags.StringVar(&a.System, "system", "", "evaluate for `SYSTEM`, such as aarch64-darwin")
	flags.StringArrayVar(&f.files, "files", nil,
		"put `[PATH=]FILE` (- for stdin) in SOURCE, or in an empty source; repeatable")
	f.overrides.flags = flags
	flags.Var(&f.overrides, "override-input",
		"replace an input or a <name>, as `NAME REF` or NAME=REF; repeatable")
	flags.StringSliceVar(&a.Update, "update-input", nil, "lock the input `NAME` afresh; repeatable")
	flags.StringVar(&a.Secrets, "secrets", "", "with `stub`, agenix's and sops-nix's secrets are placeholder files")
	flags.StringSliceVar(&a.Features, "extra-experimental-features", nil,
		"turn on `FEATURES` of the language, such as pipe-operators")
	flags.StringVar(&a.Ask, "ask", "",
		"ask for `WHAT` in place of the value: outputs, option, or configurations to evaluate each of them")
	flags.StringVar(&a.Option, "option", "", "with --ask option, the option's `NAME`")
	flags.IntVar(&a.Depth, "depth", 0, "show only `N` levels of the value")
	flags.StringVar(&a.Format, "format", "", "print the value as `FORMAT`: nix or json")
	flags.BoolVar(&a.Trace, "show-trace", false, "show every frame of a failure")
	flags.Int64Var(&a.Offset, "offset", 0, "print the report as JSON, with a page of the value from byte `N`")
	flags.StringVar(&f.thread, "thread", "", "take a turn in the thread `ID`, and use its cache")
	flags.StringVar(&f.sender, "sender", "", "take turns with other senders as `NAME` (default the thread)")
	flags.Var(&f.memory, "memory", "the memory limit (default eval.memoryMax)")
	flags.Var(&f.timeout, "timeout", "the time limit (default eval.timeout)")
	flags.BoolVar(&f.noCache, "no-cache", false, "never answer from an earlier result")
}

// declareWithout declares eval's flags for a command that is its own question, apart from those that are named.
func (f *evalFlags) declareWithout(flags *pflag.FlagSet, names ...string) {
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	f.declare(all)
	f.overrides.flags = flags
	names = append(names, "request", "ask", "option", "format", "offset")
	all.VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(names, flag.Name) {
			flags.AddFlag(flag)
		}
	})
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
	return f.oneTarget(flags, args)
}

// oneTarget is [evalFlags.target] for arguments that the overrides have been taken out of.
func (f *evalFlags) oneTarget(flags *pflag.FlagSet, args []string) (string, error) {
	describesRequest := len(args) > 0
	flags.Visit(func(given *pflag.Flag) {
		describesRequest = describesRequest || !slices.Contains(besideLaunch, given.Name) && given.Value.String() != ""
	})
	switch {
	case f.launch != "" && describesRequest:
		return "", errors.New("a launch carries its own source, apply and thread; give none beside --request")
	case len(args) > 1:
		return "", fmt.Errorf("give one SOURCE#ATTR, as one word; there are %d", len(args))
	case len(args) == 0 && f.launch == "" && !f.standsAlone():
		return "", errors.New("give one SOURCE#ATTR, or --request FILE, --expr, --file or --files" + f.overrides.hint())
	case len(args) == 0:
		return "", nil
	case f.arguments.Module != "" && f.arguments.File == "" && isNixFile(args[0]):
		return "", fmt.Errorf("%.200q would be taken for an attribute or a source; put --file before it", args[0])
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
	words := f.files
	if a.File == stdinWord {
		a.File = stdinFile
		words = append(slices.Clone(words), stdinFile+"="+stdinWord)
	}
	a.Files, err = readFiles(words)
	if err != nil {
		return req, err
	}
	var source eval.Source
	source, a.Attr, err = f.splitTarget(registry, target)
	if err != nil {
		return req, err
	}
	namesNoSource := source == eval.Source{} && len(a.Files) == 0
	if namesNoSource && a.Expr == "" {
		source, a.File = sourceOfFile(a.File)
	}
	// An expression and a <name> have no folders of the user's own.
	overrides, err := f.overrides.parse(registry, namesNoSource && source.Dir == "")
	if err != nil {
		return req, err
	}
	if override, ok := overrides[source.Name]; ok && namesNoSource {
		if override.Stub {
			return req, fault.BadRequest.Errorf("a stub has no files, so --file cannot read <%s>", source.Name)
		}
		source = override.Source
	}
	req, err = registry.Request(a)
	if err != nil {
		return req, err
	}
	// The owner's own words do not lower a thread's tier, but the flake is still a stranger's.
	req.Source, req.Thread, req.SenderTier = source, f.thread, threads.Trusted
	req.Sender = f.sender
	req.Changes = cmp.Or(req.Changes, &eval.Changes{})
	req.Changes.Overrides = overrides
	return req, nil
}

// splitTarget takes a bare word as Nix would beside --expr or --file: as an attribute.
func (f *evalFlags) splitTarget(registry eval.Registry, target string) (_ eval.Source, attr string, err error) {
	if !f.standsAlone() {
		asksForMore := f.arguments.Ask != "" && !strings.EqualFold(f.arguments.Ask, string(eval.AskValue))
		if asksForMore && !strings.Contains(target, "#") {
			target += "#"
		}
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
