package flakeref

import (
	"cmp"
	"path"
	"strings"
)

// Differs reports whether Nix would surely lock afresh an input that flake.nix declares as r, and whose
// entry in flake.lock has this "original". It is false wherever releases of Nix disagree.
func (r Ref) Differs(original Ref) bool {
	if r.Type == "" || original.Type == "" {
		return false
	}
	if r.isLocal() && original.isLocal() {
		// Older releases made a relative path absolute, and a path in a checkout a git+file: URL.
		if r.Type != original.Type || r.isAbsolute() != original.isAbsolute() {
			return false
		}
	}
	declared, ok := r.essence()
	locked, lockedOK := original.essence()
	if !ok || !lockedOK {
		return false
	}
	if declared.NarHash == "" || locked.NarHash == "" {
		// Older releases dropped it.
		declared.NarHash, locked.NarHash = "", ""
	}
	return declared != locked
}

func (r Ref) isLocal() bool { return r.Type == "path" || strings.HasPrefix(r.URL, "file:") }

func (r Ref) isAbsolute() bool { return path.IsAbs(r.Path) || strings.HasPrefix(r.URL, "file:/") }

// essence is what every release of Nix reads from a reference, in one spelling.
// It reports false for a URL that it cannot read.
func (r Ref) essence() (Ref, bool) {
	e := Ref{
		Type: r.Type, ID: r.ID, Host: r.Host, Owner: plain(r.Owner), Repo: plain(r.Repo),
		Ref: plain(r.Ref), Rev: strings.ToLower(r.Rev), Dir: plain(r.Dir), NarHash: plain(r.NarHash),
		Submodules: r.Submodules, Shallow: r.Shallow,
	}
	if r.Type == "file" {
		e.Type = "tarball"
	}
	if r.Path != "" {
		e.Path = path.Clean(plain(r.Path))
	}
	if r.URL == "" {
		return e, true
	}
	u, err := parseLink(sshOfSCP(r.URL))
	if err != nil {
		return Ref{}, false
	}
	// Each parameter was left in the URL until some release made an attribute of it.
	e.Dir = cmp.Or(e.Dir, plain(u.query["dir"]))
	e.Rev = cmp.Or(e.Rev, strings.ToLower(u.query["rev"]))
	e.NarHash = cmp.Or(e.NarHash, plain(u.query["narHash"]))
	for _, name := range attributeParameters {
		delete(u.query, name)
	}
	u.scheme = strings.TrimPrefix(u.scheme, r.Type+"+")
	if u.scheme == "file" {
		u.authority = ""
	}
	e.URL = plain(u.String())
	return e, true
}

var attributeParameters = []string{
	"dir", "rev", "narHash", "revCount", "lastModified", "name", "unpack", "type", "url",
	"lfs", "exportIgnore", "allRefs", "verifyCommit", "keytype", "publicKey", "publicKeys",
}

// plain undoes escapes twice, since some releases escaped what was escaped already.
func plain(text string) string { return unescape(unescape(text)) }
