package nix

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// languageFeatures only change what an expression may say or means. Each has the first Nix 2 that knows it.
var languageFeatures = map[string]int{
	"pipe-operators":        24,
	"parse-toml-timestamps": 17,
	"no-url-literals":       oldest,
	"ca-derivations":        oldest,
	"blake3-hashes":         27,
}

// alwaysOn need no asking for.
var alwaysOn = []string{"nix-command", "flakes", "fetch-tree"}

// otherSpellings are Lix's.
var otherSpellings = map[string]string{"pipe-operator": "pipe-operators"}

// Feature returns Nix's name for an experimental feature, or "" for one that is always on.
// It refuses one that could grant an evaluation anything, or that this Nix lacks.
func (n Nix) Feature(name string) (string, error) {
	if slices.Contains(alwaysOn, name) {
		return "", nil
	}
	if spelled, ok := otherSpellings[name]; ok {
		name = spelled
	}
	since, ok := languageFeatures[name]
	if !ok {
		return "", fmt.Errorf("the feature %.60q cannot be turned on; those that can are %s",
			name, strings.Join(slices.Sorted(maps.Keys(languageFeatures)), ", "))
	}
	if n.minor < since {
		return "", fmt.Errorf("the feature %s needs Nix 2.%d, and this is %s; install Nix 2.%d or later",
			name, since, n.Version, max(since, Recommended))
	}
	return name, nil
}
