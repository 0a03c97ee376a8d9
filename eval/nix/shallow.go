package nix

// shallowUncounted is the minor version from which a shallow checkout again has no revCount.
const shallowUncounted = 30

// CountsShallowCommits reports whether this Nix gives a shallow checkout a revCount, of the commits that it has.
func (n Nix) CountsShallowCommits() bool { return n.minor >= rawGitTrees && n.minor < shallowUncounted }
