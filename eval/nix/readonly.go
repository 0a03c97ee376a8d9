package nix

import (
	"slices"
	"strings"

	"genie/internal/lazy"
)

// ReadsOnlySafely reports whether [Evaluation.ReadOnly] either gives the usual value or fails, if there is a usual one.
// Two errors go unnoticed: a context with a path that is not in the store, and a .drv file that is no derivation.
//
// It spares Nix the writing of every derivation and source file. But pathExists of a path that was not written is
// an error only in a pure evaluation by Nix 2.34. Elsewhere it is false, and the value would be wrong unnoticed.
func (n Nix) ReadsOnlySafely(q Question) bool {
	return n.minor == strictStore && q.IsOfFlake() && q.Kind != ChecksKind
}

var storeHash = lazy.Regexp(`\b[0-9a-df-np-sv-z]{32}-`)

// LackedStore reports whether a run may have failed only because it was [Evaluation.ReadOnly].
// Such an error names a store path that Nix was not given.
func (e Evaluation) LackedStore(failure Error, stdout string) bool {
	_, inValue, _ := strings.Cut(stdout, errorMark)
	sources := e.sources()
	return slices.ContainsFunc(storeHash().FindAllString(failure.Message+"\n"+inValue, -1), func(hash string) bool {
		given := func(s Source) bool { return strings.HasPrefix(s.Hash.StorePath(), storeDir+"/"+hash) }
		return !slices.ContainsFunc(sources, given)
	})
}
