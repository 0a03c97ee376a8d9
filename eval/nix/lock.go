package nix

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
)

// Limits on a lock file. The largest public ones have thousands of nodes, but few distinct sources.
const (
	MaxLockBytes = 8 << 20
	MaxInputs    = 500
)

// ErrTooManyInputs is a lock file past [MaxInputs].
var ErrTooManyInputs = fmt.Errorf("it locks more than the limit of %d distinct inputs", MaxInputs)

// Input is the "locked" part of a node in flake.lock. A stranger wrote every field.
type Input struct {
	Name string `json:"-"` // the node's

	Type    string `json:"type"`
	NarHash string `json:"narHash"`
	Rev     string `json:"rev"`
	Host    string `json:"host"`
	Owner   string `json:"owner"`
	Repo    string `json:"repo"`
	URL     string `json:"url"`
	Path    string `json:"path"`

	Submodules   bool `json:"submodules"`
	LFS          bool `json:"lfs"`
	ExportIgnore bool `json:"exportIgnore"`
}

type lockNode struct {
	// Each is a node's name, or a "follows" path to a node that is reached some other way.
	Inputs map[string]json.RawMessage `json:"inputs"`
	Locked *Input                     `json:"locked"`
}

// children are the nodes that n names directly, in the order of its inputs' names.
func (n lockNode) children() (names []string) {
	for _, input := range slices.Sorted(maps.Keys(n.Inputs)) {
		var name string
		if err := json.Unmarshal(n.Inputs[input], &name); err == nil {
			names = append(names, name)
		}
	}
	return names
}

// ParseLock lists the distinct inputs that a lock file's root can reach, nearest first.
func ParseLock(data []byte) ([]Input, error) {
	var lock struct {
		Root  string              `json:"root"`
		Nodes map[string]lockNode `json:"nodes"`
	}
	if err := json.Unmarshal(data, &lock); err != nil {
		return nil, err
	}
	if _, ok := lock.Nodes[lock.Root]; !ok {
		return nil, errors.New("it has no root node")
	}
	var inputs []Input
	distinct := map[Input]bool{}
	queue := []string{lock.Root}
	for len(queue) > 0 {
		name := queue[0]
		node := lock.Nodes[name]
		delete(lock.Nodes, name) // so that a cycle ends
		queue = append(queue[1:], node.children()...)
		if node.Locked == nil || name == lock.Root || distinct[*node.Locked] {
			continue
		}
		distinct[*node.Locked] = true
		if len(distinct) > MaxInputs {
			return nil, ErrTooManyInputs
		}
		node.Locked.Name = name
		inputs = append(inputs, *node.Locked)
	}
	return inputs, nil
}

var forges = map[string]string{"github": "github.com", "gitlab": "gitlab.com", "sourcehut": "git.sr.ht"}

// IsForge reports whether Nix gets this type of input as a forge's tarball of a commit.
func (in Input) IsForge() bool { return forges[in.Type] != "" }

// GitURL is the repository of a git or forge input. It has not been checked.
func (in Input) GitURL() string {
	if !in.IsForge() {
		// Nix leaves its own parameters, such as dir, in the URL.
		location, _, _ := strings.Cut(in.URL, "?")
		return location
	}
	owner := in.Owner
	if in.Type == "gitlab" {
		// A subgroup is written group%2Fsubgroup.
		if decoded, err := url.PathUnescape(owner); err == nil {
			owner = decoded
		}
	}
	return "https://" + cmp.Or(in.Host, forges[in.Type]) + "/" + owner + "/" + in.Repo
}

// Fingerprint is the name under which Nix's fetcher cache knows the input's tree.
func (in Input) Fingerprint(h Hash) string {
	switch {
	case in.Type == "tarball":
		return h.String()
	case in.IsForge():
		return in.Rev
	}
	fingerprint := in.Rev
	if in.Submodules {
		fingerprint += ";s"
	}
	if in.ExportIgnore {
		fingerprint += ";e"
	}
	return fingerprint
}
