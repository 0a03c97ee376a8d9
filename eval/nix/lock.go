package nix

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"genie/internal/flakelock"
	"genie/internal/flakeref"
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

// InputOf has those of a reference's attributes that say which tree it is.
func InputOf(ref flakeref.Ref) Input {
	return Input{
		Type: ref.Type, NarHash: ref.NarHash, Rev: ref.Rev, Host: ref.Host, Owner: ref.Owner, Repo: ref.Repo,
		URL: ref.URL, Path: ref.Path, Submodules: ref.Submodules, LFS: ref.LFS, ExportIgnore: ref.ExportIgnore,
	}
}

// ParseLock lists the distinct inputs that a lock file's root can reach, nearest first.
func ParseLock(data []byte) ([]Input, error) {
	root, err := flakelock.Parse(data)
	if err != nil {
		return nil, err
	}
	var inputs []Input
	distinct := map[Input]bool{}
	for _, node := range root.Below(map[*flakelock.Node]bool{}) {
		in := InputOf(node.Locked)
		if in == (Input{}) || distinct[in] {
			continue
		}
		distinct[in] = true
		if len(distinct) > MaxInputs {
			return nil, ErrTooManyInputs
		}
		in.Name = node.Name
		inputs = append(inputs, in)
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
