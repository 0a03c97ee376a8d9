package flakefile

import (
	"fmt"
	"maps"
	"slices"
)

// kind is what an expression is, where that shows without evaluating it.
type kind string

const (
	computed  kind = "computed"
	aString   kind = "a string"
	aPath     kind = "a path"
	aBoolean  kind = "a Boolean"
	anInteger kind = "an integer"
	aList     kind = "a list"
	aSet      kind = "a set"
	aFunction kind = "a function"
)

// value is an expression, reduced to what a declaration can use.
type value struct {
	kind    kind
	text    string // of a string, path, Boolean or integer
	items   []*value
	formals []string
	attrs   map[string]*value
	dynamic bool // some name in the set is computed
}

func newSet() *value { return &value{kind: aSet, attrs: map[string]*value{}} }

func (v *value) expect(want kind) error {
	if v.kind != want {
		return fmt.Errorf("it is %s, where %s must be written out", v.kind, want)
	}
	return nil
}

// each visits a literal set's attributes in the order of their names.
func (v *value) each(visit func(name string, v *value) error) error {
	if err := v.expect(aSet); err != nil {
		return err
	}
	if v.dynamic {
		return fmt.Errorf("a name in the set is %s", computed)
	}
	for _, name := range slices.Sorted(maps.Keys(v.attrs)) {
		// In a recursive set, these change what the other attributes mean.
		if name == "true" || name == "false" || name == "__overrides" {
			return fmt.Errorf("the name %q is special to Nix", name)
		}
		if err := visit(name, v.attrs[name]); err != nil {
			return fmt.Errorf("%q: %w", name, err)
		}
	}
	return nil
}

// add defines an attribute. As in Nix, two definitions of one name are merged if both are sets.
func (v *value) add(name string, added *value) error {
	had := v.attrs[name]
	if had == nil {
		v.attrs[name] = added
		return nil
	}
	if had.kind != aSet || added.kind != aSet {
		return fmt.Errorf("%q is defined twice", name)
	}
	return had.merge(added)
}

func (v *value) merge(other *value) error {
	v.dynamic = v.dynamic || other.dynamic
	for _, name := range slices.Sorted(maps.Keys(other.attrs)) {
		if err := v.add(name, other.attrs[name]); err != nil {
			return err
		}
	}
	return nil
}
