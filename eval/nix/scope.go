package nix

import (
	"slices"
	"strings"
)

// atHand are the variables that a bare expression may use without binding them.
var atHand = []string{"pkgs", "lib"}

// Unbound returns a variable that is at hand, and that Nix's output shows to be undefined, or "".
//
// Only Nix knows whether an expression needs one. To bind one unasked would override the
// expression's own with, and to offer it in a with would hide every other undefined variable.
func (h Helpers) Unbound(output string) string {
	for _, name := range atHand {
		if !slices.Contains(h.Bound, name) && strings.Contains(output, "undefined variable '"+name+"'") {
			return name
		}
	}
	return ""
}

// inScope puts the variables that are to be bound on a line of their own, before the expression.
func (t target) inScope(expr string) string {
	if len(t.bound) == 0 {
		return expr
	}
	return "let inherit (import " + t.helpers + "/scope.nix) " + strings.Join(t.bound, " ") + "; in\n" + expr
}
