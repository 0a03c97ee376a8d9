package nix

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"genie/sandbox"
)

// reference names a prepared tree to Nix as a flake, with any settings and files that the name depends on.
type reference struct {
	text     string
	settings string
	files    []sandbox.File
}

// refer uses a path: URL where that can say all that the flake knows of itself. A registry
// entry can always, but it displaces the registry that unlocked inputs may need.
func (n Nix) refer(h Hash, self Self) (reference, error) {
	subdirNeedsEntry := self.Subdir != "" && n.minor < Recommended
	if !subdirNeedsEntry && !n.showsDirtyRev(self) {
		return reference{text: pathReference(h, self)}, nil
	}
	entry, err := json.Marshal(n.registryEntry(h, self))
	if err != nil {
		return reference{}, err
	}
	const file = "source.json" // in the working directory
	registry := fmt.Appendf(nil, `{"version":2,"flakes":[{"from":{"type":"indirect","id":"source"},"to":%s}]}`, entry)
	return reference{
		text:     "flake:source",
		settings: "flake-registry = /proc/self/cwd/" + file + "\n",
		files:    []sandbox.File{{Path: sandbox.Home + "/" + file, Data: registry}},
	}, nil
}

func (n Nix) showsDirtyRev(self Self) bool { return self.DirtyRev != "" && n.minor >= dirtyRevs }

// escape leaves Nix nothing to read as syntax.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func pathReference(h Hash, self Self) string {
	ref := fmt.Sprintf("path:%s?narHash=%s&lastModified=%d", h.StorePath(), escape(h.String()), self.LastModified)
	if self.Rev != "" {
		ref += "&rev=" + self.Rev
	}
	if self.RevCount != 0 {
		ref += "&revCount=" + strconv.FormatInt(self.RevCount, 10)
	}
	if self.Subdir != "" {
		ref += "&dir=" + escape(self.Subdir)
	}
	return ref
}

// registryEntry is a locked input, as a flake registry spells it.
type registryEntry struct {
	Type          string `json:"type"`
	Path          string `json:"path,omitempty"`
	URL           string `json:"url,omitempty"`
	Dir           string `json:"dir,omitempty"`
	NarHash       Hash   `json:"narHash"`
	LastModified  int64  `json:"lastModified"`
	Rev           string `json:"rev,omitempty"`
	RevCount      int64  `json:"revCount,omitempty"`
	DirtyRev      string `json:"dirtyRev,omitempty"`
	DirtyShortRev string `json:"dirtyShortRev,omitempty"`
	Final         bool   `json:"__final,omitempty"`
}

func (n Nix) registryEntry(h Hash, self Self) registryEntry {
	entry := registryEntry{
		Dir: self.Subdir, NarHash: h, LastModified: self.LastModified, Rev: self.Rev, RevCount: self.RevCount,
	}
	if !n.showsDirtyRev(self) {
		entry.Type = "path"
		entry.Path = h.StorePath()
		return entry
	}
	// Only a git input has a dirtyRev. Nix finds the tree in the store by its hash, and never asks the URL.
	entry.Type = "git"
	entry.URL = "https://checkout.invalid/source"
	entry.Final = n.minor >= finalInputs
	entry.DirtyRev = self.DirtyRev + "-dirty"
	entry.DirtyShortRev = self.DirtyRev[:7] + "-dirty"
	return entry
}
