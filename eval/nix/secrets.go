package nix

import (
	_ "embed"
	"fmt"
	"strings"
)

//go:embed secrets.nix
var stubSecrets string

// NothingStubbed is traced if the attribute did not lead through a configuration.
const NothingStubbed = "secrets: stub found no configuration"

// withSecretsStubbed has Nix select no more than a flake's output, and leaves the rest of the attribute to
// a function. Only there can the configuration be extended before anything in it is evaluated.
func (q Question) withSecretsStubbed() (attr, apply string) {
	names := splitAttr(q.Attr)
	if q.IsOfFlake() {
		// A leading dot stays: it tells Nix not to look in packages first.
		rest, anchored := strings.CutPrefix(q.Attr, ".")
		names = splitAttr(rest)
		if anchored {
			attr = "."
		}
		if len(names) > 0 {
			attr += `"` + names[0] + `"`
			names = names[1:]
		}
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = quote(name)
	}
	each := len(names) == 0 && strings.HasSuffix(attr, `Configurations"`)
	stub := fmt.Sprintf("(%s) { path = [ %s ]; each = %t; ofFlake = %t; unchanged = %s; }",
		stubSecrets, strings.Join(quoted, " "), each, q.IsOfFlake(), quote(NothingStubbed))
	if q.Apply == "" {
		return attr, stub
	}
	return attr, fmt.Sprintf("(f: g: x: f (g x)) (%s\n) (%s)", q.Apply, stub)
}

// splitAttr reads an attribute path as Nix's command line does, where quotes only keep dots in a name.
func splitAttr(attr string) []string {
	var names []string
	var name strings.Builder
	quoted := false
	for _, r := range attr {
		switch {
		case r == '"':
			quoted = !quoted
		case r == '.' && !quoted:
			names = append(names, name.String())
			name.Reset()
		default:
			name.WriteRune(r)
		}
	}
	if name.Len() > 0 {
		names = append(names, name.String())
	}
	return names
}
