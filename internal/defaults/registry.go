package defaults

// Registry has the names that a request or an unlocked input may use, each with its flake reference.
func Registry() map[string]string {
	return map[string]string{
		"nixpkgs":      "github:NixOS/nixpkgs/nixos-unstable",
		"home-manager": "github:nix-community/home-manager",
		"nix-darwin":   "github:nix-darwin/nix-darwin",
	}
}
