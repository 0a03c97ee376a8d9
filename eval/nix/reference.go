package nix

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"genie/sandbox"
)

// target names prepared trees to Nix, with the options, settings and files that the names depend on.
type target struct {
	flake   string // a reference to the source, if it is a flake
	source  string // otherwise its store path, and the folder in it
	subdir  string
	helpers Helpers

	options  []string
	settings string
	files    []sandbox.File
	registry []registryEntry
}

// installable are the arguments that name an attribute.
func (t target) installable(q Question, attr string) []string {
	if q.IsOfFlake() {
		return []string{t.flake + "#" + escape(attr)}
	}
	return t.outside(q, attr)
}

// flakeTarget gives Nix each pin as an override. So Nix itself works out the lock file
// that it would not write, follows and all, and has nothing left to fetch.
func (n Nix) flakeTarget(e Evaluation) target {
	t := target{flake: pathReference(e.Root.Hash, e.Self), options: []string{"--no-write-lock-file"}}
	// A path: URL, where it can say all that the flake knows of itself, leaves Nix its own registry.
	subdirNeedsEntry := e.Self.Subdir != "" && n.minor < Recommended
	if subdirNeedsEntry || e.Self.isGit() {
		t.flake = t.registerPin(n, "source", Pin{Name: "self", Tree: e.Root.Archive, Self: e.Self})
	}
	for i, pin := range e.Pins {
		ref := t.registerPin(n, "input-"+strconv.Itoa(i), pin)
		t.options = append(t.options, "--override-input", pin.Name, ref)
	}
	if n.KeepsLockedInputs() {
		for _, name := range e.Updated {
			t.options = append(t.options, "--update-input", name)
		}
	}
	if e.Lock != nil {
		const file = "reference.lock"
		t.addFile(file, e.Lock)
		t.options = append(t.options, "--reference-lock-file", file)
	}
	return t
}

// addFile puts a file in the working directory.
func (t *target) addFile(name string, data []byte) {
	t.files = append(t.files, sandbox.File{Path: sandbox.Home + "/" + name, Data: data})
}

// registerPin is [target.register] for a prepared tree.
func (t *target) registerPin(n Nix, id string, pin Pin) string {
	entry := n.lockedEntry(pin)
	if entry.Final && pin.Self.isDirty() {
		entry.URL = t.addWorktree(pin.Tree.Hash)
	}
	return t.register(id, entry)
}

// register gives a tree a name in the registry, and returns the reference to it.
func (t *target) register(id string, to lockedEntry) string {
	t.registry = append(t.registry, registryEntry{From: indirect{Type: "indirect", ID: id}, To: to})
	if to.Dir != "" {
		return "flake:" + id + "?dir=" + escape(to.Dir)
	}
	return "flake:" + id
}

// addRegistry puts the names, if there are any, in place of Nix's global registry.
func (t *target) addRegistry() error {
	if len(t.registry) == 0 {
		return nil
	}
	entries, err := json.Marshal(t.registry)
	if err != nil {
		return err
	}
	const file = "registry.json"
	t.addFile(file, fmt.Appendf(nil, `{"version":2,"flakes":%s}`, entries))
	t.settings += "flake-registry = /proc/self/cwd/" + file + "\n"
	return nil
}

func (s Self) isGit() bool { return s.Git || s.DirtyRev != "" }

func (s Self) isDirty() bool { return s.isGit() && s.Rev == "" }

// Fingerprint is the name under which Nix's fetcher cache knows a flake's or a pin's tree.
func (s Self) Fingerprint(h Hash) string {
	if s.isDirty() {
		return worktreeFingerprint(h, s.Submodules)
	}
	if s.isGit() {
		return Input{Type: "git", Rev: s.Rev, Submodules: s.Submodules}.Fingerprint(h)
	}
	return fmt.Sprintf("path:%x:", h[:])
}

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

type registryEntry struct {
	From indirect    `json:"from"`
	To   lockedEntry `json:"to"`
}

type indirect struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

// lockedEntry is a locked input, as a flake registry spells it.
type lockedEntry struct {
	Type          string `json:"type"`
	Path          string `json:"path,omitempty"`
	URL           string `json:"url,omitempty"`
	Dir           string `json:"dir,omitempty"`
	NarHash       Hash   `json:"narHash,omitzero"`
	LastModified  *int64 `json:"lastModified,omitempty"`
	Ref           string `json:"ref,omitempty"`
	Rev           string `json:"rev,omitempty"`
	RevCount      int64  `json:"revCount,omitempty"`
	DirtyRev      string `json:"dirtyRev,omitempty"`
	DirtyShortRev string `json:"dirtyShortRev,omitempty"`
	Shallow       bool   `json:"shallow,omitempty"`
	Submodules    *bool  `json:"submodules,omitempty"`
	LFS           *bool  `json:"lfs,omitempty"`
	Final         bool   `json:"__final,omitempty"`
}

func (n Nix) lockedEntry(pin Pin) lockedEntry {
	h, self := pin.Tree.Hash, pin.Self
	entry := lockedEntry{
		Dir: self.Subdir, NarHash: h, Rev: self.Rev, RevCount: self.RevCount, Final: n.minor >= finalInputs,
	}
	if !self.Undated {
		entry.LastModified = &self.LastModified
	}
	if !self.isGit() {
		entry.Type = "path"
		entry.Path = h.StorePath()
		return entry
	}
	// Nix finds the tree in the store by its hash, and only shows the URL in errors.
	entry.Type = "git"
	entry.URL = preparedURL(pin.Name)
	if self.Rev != "" {
		entry.Ref = "HEAD"                 // Nix wants one beside a rev
		entry.Shallow = self.RevCount == 0 // or an old Nix would go and count
	}
	// If inputs.self changed an attribute, even from absent to false, Nix would fetch the tree again.
	entry.Submodules = &self.Submodules
	if n.HasSelfInputs() {
		entry.LFS = new(false)
	}
	if self.DirtyRev != "" && n.minor >= dirtyRevs {
		entry.DirtyRev = self.DirtyRev + "-dirty"
		entry.DirtyShortRev = self.DirtyRev[:7] + "-dirty"
	}
	return entry
}

func preparedURL(name string) string {
	return "prepared:///" + strings.ReplaceAll(escape(name), "%2F", "/")
}

// Refers reports whether a «reference», as a newer Nix shows it before a file's path, is to a prepared tree.
func Refers(shown, name, rev string, h Hash) bool {
	address, query, _ := strings.Cut(strings.TrimSuffix(shown, "»"), "?")
	if strings.HasSuffix(address, preparedURL(name)) || strings.HasSuffix(address, worktreeURL(h)) {
		return true
	}
	parameters, _ := url.ParseQuery(query) // what can be read is enough
	if hash := parameters.Get("narHash"); hash != "" {
		return hash == h.String()
	}
	return rev != "" && strings.Contains(shown, rev)
}
