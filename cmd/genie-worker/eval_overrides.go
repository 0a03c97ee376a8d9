package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"genie/eval"
	"genie/internal/fault"
)

// overrideFlag takes two words, as Nix's does, or NAME=REF. pflag gives it the first, and leaves the second among the
// arguments.
type overrideFlag struct {
	flags *pflag.FlagSet
	given []override // in order, since the last for a name wins
}

type override struct {
	name, ref string
	argument  int // the place of REF among the arguments, or joined
}

// joined is the place of a REF that came in one word with its NAME.
const joined = -1

func (o *overrideFlag) Type() string { return "string" }

func (o *overrideFlag) String() string {
	var names []string
	for _, given := range o.given {
		names = append(names, given.name)
	}
	return strings.Join(names, ",")
}

func (o *overrideFlag) Set(word string) error {
	if name, ref, ok := strings.Cut(word, "="); ok {
		o.given = append(o.given, override{name: name, ref: ref, argument: joined})
		return nil
	}
	if i := o.awaiting(o.flags.NArg()); i >= 0 {
		return fmt.Errorf("%s lacks its REF", o.given[i].name)
	}
	o.given = append(o.given, override{name: word, argument: o.flags.NArg()})
	return nil
}

// awaiting is the index of the override whose REF is that argument, or -1.
func (o *overrideFlag) awaiting(argument int) int {
	return slices.IndexFunc(o.given, func(given override) bool { return given.argument == argument })
}

// take returns the arguments that are no REF.
func (o *overrideFlag) take(args []string) (rest []string, err error) {
	for place, arg := range args {
		if i := o.awaiting(place); i >= 0 {
			o.given[i].ref = arg
		} else {
			rest = append(rest, arg)
		}
	}
	for _, given := range o.given {
		if given.ref == "" {
			return nil, fmt.Errorf("--override-input %s lacks its REF", given.name)
		}
	}
	return rest, nil
}

// hint tells where a SOURCE#ATTR went, if it was taken in place of a REF that was left out.
func (o *overrideFlag) hint() string {
	for _, given := range o.given {
		if given.argument != joined && strings.Contains(given.ref, "#") {
			return fmt.Sprintf("; --override-input %s took the next word for its REF", given.name)
		}
	}
	return ""
}

// parse takes ../folder and /folder as the host's. So is ./folder with allOnHost, and otherwise it is the source's.
func (o *overrideFlag) parse(registry eval.Registry, allOnHost bool) (map[string]eval.Override, error) {
	overrides := map[string]eval.Override{}
	for _, given := range o.given {
		parsed, err := registry.ParseOverride(given.ref)
		first, _, _ := strings.Cut(parsed.Folder, "/")
		if err != nil || first == ".." || allOnHost && parsed.Folder != "" {
			parsed = eval.Override{}
			parsed.Source, _, err = registry.ParseTarget(given.ref + "#")
		}
		if err != nil {
			return nil, fault.BadRequest.Errorf("--override-input %s: %w", given.name, err)
		}
		overrides[given.name] = parsed
	}
	return overrides, nil
}
