package eval

import (
	"context"
	"encoding/json"
	"fmt"

	"genie/internal/flakeref"
	"genie/internal/textfile"
)

// nixRegistry is where Nix looks up an input that is only a name.
const nixRegistry = "https://channels.nixos.org/flake-registry.json"

// maxRegistryBytes is a hundred times its size.
const maxRegistryBytes = 1 << 20

// lookUpGlobally finds a name that eval.registry lacks, as Nix would.
func (j *job) lookUpGlobally(ctx context.Context, name flakeref.Ref) (flakeref.Ref, error) {
	file, _, err := j.inputs.Latest(ctx, j.globalRegistry, false)
	if err != nil {
		return flakeref.Ref{}, fmt.Errorf("%.100q is not in eval.registry, and Nix's registry: %w", name.ID, err)
	}
	defer file.Release()
	data, err := textfile.ReadFile(file.Dir(), maxRegistryBytes)
	if err != nil {
		return flakeref.Ref{}, fmt.Errorf("%s: %w", j.globalRegistry, err)
	}
	var registry struct {
		Flakes []struct {
			From  flakeref.Ref `json:"from"`
			To    flakeref.Ref `json:"to"`
			Exact bool         `json:"exact"`
		} `json:"flakes"`
	}
	if err := json.Unmarshal(data, &registry); err != nil {
		return flakeref.Ref{}, fmt.Errorf("%s: %w", j.globalRegistry, err)
	}
	for _, entry := range registry.Flakes {
		sameRevision := entry.From.Ref == name.Ref && entry.From.Rev == name.Rev
		anyRevision := !entry.Exact && entry.From.Ref == "" && entry.From.Rev == ""
		if entry.From.ID != name.ID || !sameRevision && !anyRevision {
			continue
		}
		if !sameRevision {
			entry.To.Ref, entry.To.Rev = name.Ref, name.Rev
		}
		if entry.To.Dir == "" {
			entry.To.Dir = name.Dir
		}
		return entry.To, nil
	}
	return flakeref.Ref{}, unsupportedError("has no url, or names what is in no registry")
}
